"""The rows of a table as the tests see them, on one problem or across several."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.stats import Array, Stratum, estimates, significance


@dataclass(frozen=True, eq=False)
class Contender:
    """A row of a table, before it is judged."""

    groups: Sequence[Group]
    """One for each problem of the table. They share their label."""
    score: float
    """What the rows are ranked by, as fitness."""

    @property
    def label(self) -> str:
        return self.groups[0].label

    @property
    def is_baseline(self) -> bool:
        return self.groups[0].is_baseline

    @property
    def runs(self) -> list[TruncatedRun]:
        return [run for group in self.groups for run in group.runs]


class Pair(NamedTuple):
    """Two rows to be tested. The second is the baseline, if either is."""

    row: Contender
    other: Contender

    def reversed(self) -> "Pair":
        return Pair(self.other, self.row)

    @property
    def groups(self) -> list[tuple[Group, Group]]:
        """The two rows' groups, problem by problem."""
        return list(zip(self.row.groups, self.other.groups, strict=True))

    @property
    def strata(self) -> list[Stratum]:
        return [(a.fitness, b.fitness) for a, b in self.groups]

    @property
    def probability(self) -> float:
        """The chance that a run of `row` beats one of `other`."""
        return significance.probability_of_improvement(self.strata)


@dataclass(frozen=True)
class Ranking:
    """The rows of one table."""

    rows: Sequence[Contender]
    scores: Callable[[Sequence[Group]], list[Array]]
    """Returns a row's scores on each problem, on the scale that leads are measured in."""
    weight: float = 1
    """That of each of its verdicts, in the report's correction."""

    def ranked(self) -> list[Contender]:
        """Sorts the rows, best first. Ties go to the row whose runs win more often, then to a baseline."""

        def key(row: Contender) -> tuple[float, float, bool]:
            wins = sum(Pair(row, other).probability for other in self.rows)
            return significance.rounded(row.score), round(wins, 9), row.is_baseline

        return sorted(self.rows, key=key, reverse=True)

    def all_pairs(self) -> list[Pair]:
        return list(itertools.starmap(Pair, itertools.combinations(self.rows, 2)))

    def baseline_pairs(self) -> list[Pair]:
        """Pairs each challenger with the baselines whose settings are most like its own."""
        pairs = []
        for row in (row for row in self.rows if not row.is_baseline):
            baselines = {b.groups[0]: b for b in self.rows if b.is_baseline}
            pairs += [Pair(row, baselines[group]) for group in row.groups[0].nearest(baselines)]
        return pairs


def problem_ranking(problem: ProblemGroups, weight: float = 1) -> Ranking:
    """Ranks one problem's groups by their medians."""
    rows = [Contender([group], float(estimates.median(group.fitness))) for group in problem.groups]
    return Ranking(rows, lambda groups: [group.fitness for group in groups], weight)
