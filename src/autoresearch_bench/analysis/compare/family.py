"""Tests every pair of rows in a report as one family, so that the report as a whole keeps its error rate.

The leader is picked after looking, so any pair could be the one that is reported. Verdicts, the opening
sentences and the intervals of leads all come from these tests.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from autoresearch_bench.analysis.compare.looks import Look
from autoresearch_bench.analysis.compare.ranking import Pair, Ranking
from autoresearch_bench.analysis.compare.report import Verdict
from autoresearch_bench.stats import LEVEL, Stratum, rounded, sequential, significance

RIVALS_WEIGHT = 1 / 3
"""That of a pair in which neither row is the other's baseline. There are many, and they matter less."""

_OPPOSITE: dict[Verdict, Verdict] = {"better": "worse", "worse": "better"}


@dataclass(frozen=True)
class PairTest:
    """The test of `pair.row` against `pair.other`, after the correction."""

    pair: Pair
    look: Look
    share: float
    """The pair's share of the family's weight."""
    level: float
    """What its p-value is held to, and the level of its intervals."""
    p_adjusted: float
    verdict: Verdict

    @property
    def seeds_needed(self) -> int | None:
        """The seeds for each side, if there are too few for even the clearest result to pass."""
        sizes, allowance = significance.sizes_of(self.pair.strata), self.look.allowance
        if allowance is None or significance.smallest_p_value(sizes) <= self.level:
            return None
        return allowance.minimum_seeds(len(sizes), self.share)

    def reversed(self) -> "PairTest":
        tested = self.look.tested and self.look.tested.reversed()
        verdict = _OPPOSITE.get(self.verdict, self.verdict)
        return replace(
            self, pair=self.pair.reversed(), look=replace(self.look, tested=tested), verdict=verdict
        )


class Family:
    """The tests of all the pairs in these rankings, under Holm's weighted correction."""

    def __init__(self, rankings: Sequence[Ranking], look_at: Callable[[Pair], Look]) -> None:
        self._weights = weights = pair_weights(rankings)
        self._looks = looks = {pair: look_at(pair) for pair in weights}
        self._total = sum(weights.values())
        # A test with too few seeds to pass even alone cannot err, so it need not burden the others.
        able = [pair for pair, look in looks.items() if _smallest_p_value(look.tested or pair) <= look.level]
        p_values = np.array([_p_value_of_all_looks(pair, looks[pair]) for pair in able])
        adjusted, shares = significance.holm(p_values, np.array([weights[pair] for pair in able]))
        corrected = dict(zip(able, zip(adjusted.tolist(), shares.tolist(), strict=True), strict=True))
        self.tests = {pair: self._test(pair, *corrected.get(pair, (1.0, None))) for pair in weights}

    def get(self, pair: Pair) -> PairTest:
        """Returns the test of two rows, in either order."""
        opposite = self.tests.get(pair.reversed())
        return opposite.reversed() if opposite else self.tests[pair]

    def verdict_if(self, pair: Pair, strata: Sequence[Stratum]) -> Verdict:
        """Returns the verdict that the pair would have with these scores, at the level that it is held to."""
        tested, imagined = self.get(pair), sequential.worst_case_test(strata)
        return imagined.side if imagined.p_value <= tested.level else "not distinguishable"

    def _test(self, pair: Pair, p_adjusted: float, holm_share: float | None) -> PairTest:
        look, share = self._looks[pair], self._weights[pair] / self._total
        level = look.level * (holm_share or share)
        if look.rule and look.stop:
            # The rule's bound is already corrected, though only for the pairs of its own sweep.
            own = sum(weight for each, weight in self._weights.items() if self._looks[each].rule is look.rule)
            level = look.rule.efficacy_bounds[look.number - 1] * own / self._total
            p_adjusted = min(1.0, look.test.p_value * LEVEL / level)
        verdict: Verdict = look.test.side if p_adjusted <= LEVEL else "not distinguishable"
        return PairTest(pair, look, share, level, p_adjusted, verdict)


def pair_weights(rankings: Sequence[Ranking]) -> dict[Pair, float]:
    """Returns each pair of rows once, with its weight in the family. A baseline is second in its pairs."""
    weights: dict[Pair, float] = {}
    for ranking in rankings:
        weights |= dict.fromkeys(ranking.baseline_pairs(), ranking.weight)
        rivals = [pair for pair in ranking.all_pairs() if pair.reversed() not in weights]
        weights |= dict.fromkeys(rivals, ranking.weight * RIVALS_WEIGHT)
    return weights


def _smallest_p_value(pair: Pair) -> float:
    return significance.smallest_p_value([(len(a.runs), len(b.runs)) for a, b in pair.groups])


def _p_value_of_all_looks(pair: Pair, look: Look) -> float:
    """Scales the look's p-value, so that it passes at LEVEL. Ranks that contradict the lead never pass."""
    ours, theirs = rounded(pair.row.score), rounded(pair.other.score)
    contradicts = ours < theirs if look.test.side == "better" else ours > theirs
    return 1.0 if contradicts else look.test.p_value * LEVEL / look.level
