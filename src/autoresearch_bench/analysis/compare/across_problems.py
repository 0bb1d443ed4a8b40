"""Sums each row up across a suite of problems, by the interquartile mean of its normalised scores."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups, by_model
from autoresearch_bench.analysis.compare.ranking import Contender, Ranking, problem_ranking
from autoresearch_bench.analysis.compare.report import Row, SuiteRow, SuiteTable, Table
from autoresearch_bench.core import grouped
from autoresearch_bench.stats import Array, estimates, rounded

PROBLEMS_WEIGHT = 0.1
"""The weight of a suite's problems together, in the report's correction. The suite itself has 1."""
NORMALISATION = (
    "On each problem, 0 is the worst of the initial program and the compared runs, and 1 is the best "
    "compared run. A run without a score counts as 0."
)


class Suite:
    """The problems of one model that its rows are ranked on together.

    Rows must be judged on the same problems, so the suite is the set of problems that most rows ran on.
    `titles` is empty if no row ran on several.
    """

    def __init__(self, problems: list[ProblemGroups], scales: dict[str, Array]) -> None:
        self._problems, self._scales = problems, scales
        self._groups: dict[str, dict[str, Group]] = {}
        """By label, and then by the problem's title."""
        for problem in _without_repeats(problems):
            for group in problem.groups:
                self._groups.setdefault(group.label, {})[problem.title] = group
        coverage = Counter(tuple(row) for row in self._groups.values() if len(row) > 1)
        self.titles = max(coverage, key=lambda titles: (coverage[titles], len(titles)), default=())

    @property
    def members(self) -> list[ProblemGroups]:
        return [problem for problem in self._problems if problem.title in self.titles]

    def ranking(self) -> Ranking:
        complete = (row for row in self._groups.values() if set(self.titles) <= row.keys())
        rows = [[row[title] for title in self.titles] for row in complete]
        rows.sort(key=lambda row: (not row[0].is_baseline, row[0].label))
        contenders = [Contender(row, float(estimates.interquartile_mean(self._scores(row)))) for row in rows]
        return Ranking(contenders, self._scores)

    def summarise(self, table: Table[Row]) -> SuiteTable:
        """Adds the suite's figures to its judged ranking."""
        rows = list(map(self._summarise_row, table.rows, self.ranking().rows))
        return SuiteTable(
            rows=rows,
            answer=table.answer,
            model=self._problems[0].model,
            problems=list(self.titles),
            normalisation=NORMALISATION,
            problems_left_out=[each.title for each in self._problems if each.title not in self.titles],
            groups_left_out=sorted(self._groups.keys() - {row.label for row in rows}),
        )

    def _summarise_row(self, row: Row, contender: Contender) -> SuiteRow:
        interval = estimates.interquartile_mean_interval(self._scores(contender.groups))
        return SuiteRow(**vars(row), runs=len(contender.runs), iqm=contender.score, iqm_interval=interval)

    def _scores(self, groups: Sequence[Group]) -> list[Array]:
        return [_normalise(g.fitness, self._scales[t]) for t, g in zip(self.titles, groups, strict=True)]


def find_suites(problems: list[ProblemGroups]) -> list[Suite]:
    """Returns a suite for each model that has rows on several problems."""
    scales = {title: _scale(alike) for title, alike in grouped(problems, lambda each: each.title).items()}
    return [suite for of_model in by_model(problems) if (suite := Suite(of_model, scales)).titles]


def rankings_of(problems: list[ProblemGroups], suites: list[Suite]) -> list[Ranking]:
    """Returns the ranking of each problem, and then of each suite. A suite takes most of the level."""
    weights = {problem: PROBLEMS_WEIGHT / len(suite.titles) for suite in suites for problem in suite.members}
    return [*(problem_ranking(each, weights.get(each, 1)) for each in problems), *map(Suite.ranking, suites)]


def _without_repeats(problems: list[ProblemGroups]) -> list[ProblemGroups]:
    """Keeps only the newest where versions of an evaluator scored the same replies, which count once."""
    kept, seen = [], set[tuple[str, str]]()
    for problem in sorted(problems, key=lambda each: -max(run.result.started_at for run in each.runs)):
        replies = {(run.result.problem, run.result.fingerprint) for run in problem.runs}
        if replies.isdisjoint(seen):
            kept.append(problem)
            seen |= replies
    return sorted(kept, key=problems.index)


def _scale(of_problem: list[ProblemGroups]) -> Array:
    """Returns the fitness that becomes 0, and the one that becomes 1. A problem's models share them."""
    final = np.concatenate([group.fitness for each in of_problem for group in each.groups])
    initial = np.array([run.best_so_far[0] for each in of_problem for run in each.runs])
    final, initial = final[np.isfinite(final)], initial[np.isfinite(initial)]
    return np.array([np.append(final, initial).min(), final.max()] if len(final) else [0.0, 0.0])


def _normalise(fitness: Array, scale: Array) -> Array:
    low, high = scale / 2  # Halved, so that the difference of two huge scores does not overflow.
    if rounded(low) == rounded(high):
        return np.zeros(len(fitness))
    return np.asarray(np.maximum((fitness / 2 - low) / (high - low), 0))
