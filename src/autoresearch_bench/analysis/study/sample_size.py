"""Estimates from a pilot how many seeds, and so how much spend, a study needs to find a given lead."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autoresearch_bench.analysis.compare.across_problems import PROBLEMS_WEIGHT
from autoresearch_bench.analysis.compare.family import RIVALS_WEIGHT
from autoresearch_bench.analysis.compare.report import (
    AnyTable,
    ProblemRow,
    ProblemTable,
    Report,
    SuiteTable,
    finite,
)
from autoresearch_bench.analysis.score_kind import ScoreKind
from autoresearch_bench.core import BenchError
from autoresearch_bench.stats import LEVEL, estimates, rounded


@dataclass(frozen=True)
class StudySize:
    """What a study takes, if its scores have this standard deviation."""

    deviation: float | None
    """None for a suite, whose problems each have their own."""
    seeds: int
    """For each strategy on each problem."""
    runs: int
    calls: float | None
    tokens: float | None
    usd: float | None


@dataclass(frozen=True, kw_only=True)
class Sizes:
    strategies: int
    pilot_runs: int
    estimate: StudySize | None = None
    """None if the pilot's scores show no spread."""
    low: StudySize | None = None
    high: StudySize | None = None
    """`low` and `high` are at the ends of the deviation's confidence interval, if the seeds depend on it."""


@dataclass(frozen=True)
class ProblemPlan(Sizes):
    """A study of one problem alone."""

    title: str
    model: str | None
    at: Mapping[str, float]
    score: ScoreKind
    unscored: int


@dataclass(frozen=True)
class SuitePlan(Sizes):
    """A study of a suite, for its verdict across the problems."""

    model: str | None
    problems: list[str]
    without_spread: list[str]
    """The problems on which no strategy has two different scores. They are taken to show no lead."""


@dataclass(frozen=True)
class StudyPlan:
    margin: float | None
    deviations: float | None
    """The lead in standard deviations, if it was not given as a `margin` in the problems' own scores."""
    power: float
    level: float
    comparisons: int
    excluded_runs: int
    problems: list[ProblemPlan]
    across_problems: list[SuitePlan]

    @property
    def is_complete(self) -> bool:
        """Whether each problem has an estimate, of its own or as part of a suite."""
        covered = {(title, it.model) for it in self.across_problems if it.estimate for title in it.problems}
        return all(it.estimate or (it.title, it.model) in covered for it in self.problems)


class _Spread(NamedTuple):
    deviation: float
    """Between the seeds of a strategy, pooled over strategies. Zero if the scores show none."""
    freedom: int


def plan_study(pilot: Report, margin: float | None = None, deviations: float | None = None) -> StudyPlan:
    """Sizes a study that finds a true lead of `margin` in each problem's own score, or of `deviations`."""
    if (margin is None) == (deviations is None):
        raise BenchError("Give the smallest lead that matters, as either `--margin` or `--deviations`.")
    for flag, lead in {"--margin": margin, "--deviations": deviations}.items():
        if lead is not None and not 0 < lead < math.inf:
            raise BenchError(f"`{flag}` should be the size of a lead, above 0 (it is {lead:g}).")
    if not pilot.problems:
        raise BenchError("No run of the pilot could be compared. `compare` says why each was set aside.")
    planner = _Planner(pilot, margin, deviations)
    return StudyPlan(
        margin=margin,
        deviations=deviations,
        power=estimates.POWER,
        level=LEVEL,
        # A pilot of one sampler stands for a study with one challenger.
        comparisons=max(pilot.comparisons, len(pilot.problems) + len(pilot.across_problems)),
        excluded_runs=len(pilot.excluded),
        problems=list(map(planner.problem, pilot.problems)),
        across_problems=list(map(planner.suite, pilot.across_problems)),
    )


@dataclass(frozen=True)
class _Planner:
    pilot: Report
    margin: float | None
    deviations: float | None

    def problem(self, table: ProblemTable) -> ProblemPlan:
        sizes, unscored = (
            self._sizes([table.rows], 1 / _weight(table)),
            sum(row.unscored for row in table.rows),
        )
        return ProblemPlan(table.title, table.model, table.at, table.score, unscored, **vars(sizes))

    def suite(self, suite: SuiteTable) -> SuitePlan:
        tables = {table.title: table for table in self.pilot.problems if table.model == suite.model}
        rows = {title: [tables[title].row(row.label) for row in suite.rows] for title in suite.problems}
        flat = [title for title, own in rows.items() if not _spread(own).deviation]
        share = 1 / (1 + PROBLEMS_WEIGHT) / sum(map(_weight, self.pilot.across_problems))
        return SuitePlan(suite.model, suite.problems, flat, **vars(self._sizes(list(rows.values()), share)))

    def _sizes(self, problems: Sequence[Sequence[ProblemRow]], share: float) -> Sizes:
        """Sizes a comparison that has this share of the level, given each problem's rows."""
        strategies, spreads = max(2, len(problems[0])), list(map(_spread, problems))
        rows = [row for own in problems for row in own]
        means = np.array([[row.calls, row.tokens, row.usd] for row in rows], dtype=float).mean(axis=0)

        def size(factor: float) -> StudySize:
            scaled = [factor * spread.deviation for spread in spreads]
            effects = [each and (self.deviations or (self.margin or 0) / each) for each in scaled]
            seeds = estimates.sample_size(effects, share)
            runs = seeds * strategies * len(problems)
            return StudySize(scaled[0] if len(scaled) == 1 else None, seeds, runs, *map(finite, runs * means))

        sizes = {}
        if freedom := sum(spread.freedom for spread in spreads if spread.deviation):
            low, high = estimates.deviation_interval(1, freedom)
            factors = {"estimate": 1, "low": low, "high": high} if self.margin else {"estimate": 1}
            sizes = {name: size(factor) for name, factor in factors.items()}
        return Sizes(strategies=strategies, pilot_runs=sum(row.seeds for row in rows), **sizes)


def _weight(table: AnyTable) -> float:
    """Returns the weight of all the table's pairs in the correction. Rows without a baseline get one."""
    rows = max(2, len(table.rows))
    verdicts = sum(len(row.versus) for row in table.rows) or rows - 1
    return verdicts + RIVALS_WEIGHT * (math.comb(rows, 2) - verdicts)


def _spread(rows: Sequence[ProblemRow]) -> _Spread:
    scored = [[rounded(run.score) for run in row.runs if run.score is not None] for row in rows]
    freedom = sum(len(scores) - 1 for scores in scored if scores)
    squares = sum(float(np.var(scores)) * len(scores) for scores in scored if len(set(scores)) > 1)
    return _Spread(math.sqrt(squares / max(1, freedom)), freedom)
