"""Tests whether one set of runs is better than another, by the ranks of their fitness. Higher is better.

A stratum is one problem's pair of arrays, of shapes (n,) and (m,): the challenger's runs and the
baseline's. Only ranks within a stratum count, so minus infinity may stand for a run without a score.
Every stratum weighs the same, however many runs it has.
"""

import bisect
import math
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache, reduce

import numpy as np
import scipy  # Not `from scipy import special`: every sweep imports this package, and few need that.
from numpy.typing import NDArray

LEVEL = 0.05
MAX_EXACT_PAIRS = 10_000
_MAX_EXACT_PAIRS_IN_INTERVALS = 1_000
"""Lower, since an interval takes some twenty tests."""
_SIGN_FLIP_GRID = 100

Array = NDArray[np.float64]
Stratum = tuple[Array, Array]
Interval = tuple[float, float]
Sizes = Sequence[tuple[int, int]]
"""The numbers of runs on the two sides of each stratum."""


class _Ranked:
    """A stratum's ranks, and the statistics that come from them."""

    def __init__(self, stratum: Stratum) -> None:
        a, b = (np.sort(list(map(rounded, side.tolist()))) for side in stratum)
        self.n, self.m = len(a), len(b)
        self.pairs = self.n * self.m
        self._placements = _twice_beaten(a, b), _twice_beaten(b, a)
        self._ties = int(np.sum(b.searchsorted(a, "right") - b.searchsorted(a, "left")))
        self.half_wins = int(self._placements[0].sum())
        """Twice Mann and Whitney's U: two for each pair that the challenger wins, and one for a tie."""
        self.probability = self.half_wins / (2 * self.pairs)
        pooled = np.sort(np.concatenate([a, b]))
        self.ranks = _twice_beaten(pooled, pooled) + 1
        """Twice the midranks of all runs, which makes them whole numbers, in rising order."""

    @property
    def null_variance(self) -> float:
        """That of `probability`, when the runs are shuffled."""
        return float(np.var(self.ranks)) / (4 * (self.n + self.m - 1) * self.pairs)

    @cached_property
    def variances(self) -> list[tuple[float, int]]:
        """What each side's own spread adds to the variance of `probability`, with its degrees of freedom."""
        sides = zip(self._placements, (self.m, self.n), strict=True)
        return [
            (float(np.var(own)) / (2 * others) ** 2 / max(1, len(own) - 1), len(own) - 1)
            for own, others in sides
        ]

    @property
    def shared_variance(self) -> float:
        """What both of `variances` count. With two or three runs a side, it is up to a fifth of their sum."""
        if min(self.n, self.m) == 1:
            return 0.0
        of_pairs = self.probability * (1 - self.probability) - self._ties / (4 * self.pairs)
        of_sides = sum(variance * freedom for variance, freedom in self.variances)
        return (of_pairs - of_sides) / ((self.n - 1) * (self.m - 1))


def probability_of_improvement(strata: Sequence[Stratum]) -> float:
    """Returns the share of pairs of runs that the challenger wins, as a mean over strata. A tie is half."""
    return _probability(list(map(_Ranked, strata)))


def improvement_interval(strata: Sequence[Stratum], level: float = LEVEL) -> Interval:
    """Returns the score interval of the probability of improvement, with Hanley and McNeil's variance.

    A bootstrap would give [1, 1] for three wins out of three seeds; this stays wide.
    """
    candidates, sizes = np.linspace(0, 1, 1001), sizes_of(strata)
    spread = (1 - candidates) / (2 - candidates) + candidates / (1 + candidates)
    weight = sum((1 + ((n + m) / 2 - 1) * spread) / (n * m) for n, m in sizes)
    half_step = 0.5 / min(n * m for n, m in sizes)
    half_width = -scipy.special.ndtri(level / 2) * np.sqrt(candidates * (1 - candidates) * weight) + half_step
    kept = candidates[abs(candidates - probability_of_improvement(strata)) <= half_width / len(strata)]
    return round(float(kept[0]), 3), round(float(kept[-1]), 3)


def p_value(strata: Sequence[Stratum], exact_up_to: int = MAX_EXACT_PAIRS) -> float:
    """Makes the two-sided test behind every verdict. It passes only if two rank tests both do.

    The permutation test is exact for identical strategies, but errs when one varies more than the other.
    Brunner and Munzel's allows for that, but errs with few runs.
    """
    ranked = list(map(_Ranked, strata))
    floor = smallest_p_value(sizes_of(strata))
    return max(_permutation_p_value(ranked, exact_up_to), _studentised_p_value(ranked), floor)


def permutation_p_value(strata: Sequence[Stratum]) -> float:
    """Makes a two-sided permutation test of Mann and Whitney's U, shuffling runs within each stratum.

    It is exact, ties included, up to MAX_EXACT_PAIRS, and takes the normal approximation beyond.
    """
    return _permutation_p_value(list(map(_Ranked, strata)), MAX_EXACT_PAIRS)


def smallest_p_value(sizes: Sizes) -> float:
    """Returns what `p_value` gives when the challenger wins every pair, in strata of these sizes.

    It counts the smaller side twice: three lucky runs beat any number of runs on a plateau one time in eight.
    """
    return min(1.0, 2 / math.prod(math.comb(2 * min(size), min(size)) for size in sizes))


def sizes_of(strata: Iterable[Stratum]) -> Sizes:
    return [(len(a), len(b)) for a, b in strata]


def shift_interval(strata: Sequence[Stratum], level: float) -> Interval | None:
    """Returns every size of lead that `p_value` does not reject. The strata must share their scale.

    None where too few seeds, runs without a score or ties leave it unbounded or without any width.
    """
    if smallest_p_value(sizes_of(strata)) > level:
        return None
    with np.errstate(all="ignore"):
        low, high = _least_lead(strata, level), -_least_lead([(b, a) for a, b in strata], level)
    return (low + 0.0, high + 0.0) if -np.inf < low < high < np.inf else None  # Never minus zero.


def sign_flip_p_value(leads: Array) -> float:
    """Tests whether leads between -0.5 and 0.5, one for each problem, are as likely as their opposites."""
    steps = np.rint(leads * 2 * _SIGN_FLIP_GRID).astype(int)
    chances = np.ones(1)  # Of each sum of the steps that are positive.
    for step in abs(steps):
        chances = (np.pad(chances, (0, step)) + np.pad(chances, (step, 0))) / 2
    return _two_tails(chances, int(steps[steps > 0].sum()))


def holm(p_values: Array, weights: Array) -> tuple[Array, Array]:
    """Applies Holm's weighted correction, which controls the family-wise error rate. All arrays are (k,).

    Returns the adjusted p-values, and the share of LEVEL that each test is held to. A test that passes
    hands its share on to the others.
    """
    order = np.argsort(p_values / weights, kind="stable")
    remaining = np.cumsum(weights[order][::-1])[::-1]
    adjusted, shares = np.empty((2, len(order)))
    adjusted[order] = np.maximum.accumulate(p_values[order] * remaining / weights[order])
    steps = np.minimum(np.arange(len(order)), np.sum(adjusted <= LEVEL))
    shares[order] = weights[order] / remaining[steps]
    return np.minimum(adjusted, 1), shares


def rounded(fitness: float) -> float:
    """Rounds to twelve digits, so that 0.49999999999999994 does not lose to 0.5."""
    return float(f"{fitness:.12g}")


def _twice_beaten(values: Array, others: Array) -> NDArray[np.intp]:
    """Counts for each value two for each of the sorted `others` under it, and one for each equal to it."""
    return others.searchsorted(values, "left") + others.searchsorted(values, "right")


def _probability(ranked: Sequence[_Ranked]) -> float:
    return rounded(math.fsum(each.probability for each in ranked) / len(ranked))


def _permutation_p_value(ranked: Sequence[_Ranked], exact_up_to: int) -> float:
    # Strata weigh the same when each one's wins are counted as if it had this many pairs.
    pairs = math.lcm(*(each.pairs for each in ranked))
    if pairs * len(ranked) <= exact_up_to:
        chances = np.zeros((len(ranked), 2 * pairs + 1))
        for row, each in zip(chances, ranked, strict=True):
            row[:: pairs // each.pairs] = null_distribution(tuple(each.ranks.tolist()), each.n)
        observed = sum(each.half_wins * (pairs // each.pairs) for each in ranked)
        return _two_tails(reduce(np.convolve, chances), observed)
    half_step = 0.5 / min(each.pairs for each in ranked)
    lead = abs(_probability(ranked) - 0.5) * len(ranked) - half_step
    deviation = math.sqrt(sum(each.null_variance for each in ranked))
    return 2 * float(scipy.special.ndtr(-lead / deviation)) if lead > 0 else 1.0


def _studentised_p_value(ranked: Sequence[_Ranked]) -> float:
    """Makes Brunner and Munzel's test, with an unbiased variance. Without any spread it gives 0."""
    # Each side's variance is pooled over the strata, of which many may show none when they have few runs.
    parts = np.sum([each.variances for each in ranked], axis=0)
    both_sides = float(parts[:, 0].sum())
    if not both_sides or (variance := both_sides - sum(each.shared_variance for each in ranked)) <= 0:
        return 0.0
    freedom = both_sides**2 / sum(part**2 / own for part, own in parts if own)  # Satterthwaite's.
    t = abs(_probability(ranked) - 0.5) * len(ranked) / math.sqrt(variance)
    return 2 * float(scipy.special.stdtr(freedom, -t))


def _two_tails(chances: Array, observed: int) -> float:
    return min(1.0, 2 * float(min(chances[: observed + 1].sum(), chances[observed:].sum())))


def _least_lead(strata: Sequence[Stratum], level: float) -> float:
    """Returns the lower end of `shift_interval`. The test changes only where a shift makes two runs tie."""
    leads = np.concatenate([np.subtract.outer(a, b).ravel() for a, b in strata])
    leads = np.unique(list(map(rounded, leads[np.isfinite(leads)])))
    if not len(leads):
        return -np.inf

    def is_allowed(shift: float) -> bool:
        shifted = [(a - shift, b) for a, b in strata]
        is_ahead = probability_of_improvement(shifted) > 0.5
        return not is_ahead or p_value(shifted, _MAX_EXACT_PAIRS_IN_INTERVALS) > level

    under_each = np.append(leads[0] - abs(leads[0]) - 1, leads[:-1] / 2 + leads[1:] / 2)
    rejected = bisect.bisect_left(under_each, True, key=is_allowed)
    return float(leads[rejected - 1]) if rejected else -np.inf


@lru_cache(maxsize=256)
def null_distribution(ranks: tuple[int, ...], n: int) -> Array:
    """Returns the chance of each number of half wins when any `n` of the ranks may be the challenger's."""
    m = len(ranks) - n
    if n > m:
        return null_distribution(ranks, m)[::-1]
    # ways[k, s] counts the choices of k of the ranks so far that sum to s. The least sum, n(n+1), is no win.
    ways = np.zeros((n + 1, n * (n + 1) + 2 * n * m + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    return np.asarray(ways[n, n * (n + 1) :] / ways[n].sum())
