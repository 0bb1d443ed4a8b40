"""Estimates from a pilot how many seeds, and so how much spend, a study needs to find a given lead."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from autoresearch_bench.analysis.compare.report import ProblemTable, Report, ScoreKind, finite
from autoresearch_bench.core import BenchError
from autoresearch_bench.stats import LEVEL, estimates, rounded


@dataclass(frozen=True)
class StudySize:
    """What a study of one problem takes, if its scores have this standard deviation."""

    deviation: float
    seeds: int
    runs: int
    calls: float | None
    tokens: float | None
    usd: float | None


@dataclass(frozen=True)
class ProblemPlan:
    title: str
    model: str | None
    at: Mapping[str, float]
    score: ScoreKind
    strategies: int
    pilot_runs: int
    unscored: int
    estimate: StudySize | None = None
    """None if the pilot's scores show no spread."""
    low: StudySize | None = None
    high: StudySize | None = None
    """`low` and `high` are at the ends of the deviation's confidence interval."""


@dataclass(frozen=True)
class StudyPlan:
    margin: float
    power: float
    level: float
    comparisons: int
    excluded_runs: int
    problems: list[ProblemPlan]


def plan_study(pilot: Report, margin: float) -> StudyPlan:
    """Sizes a study that finds a true lead of `margin`, in each problem's own score."""
    if not 0 < margin < math.inf:
        raise BenchError(f"`--margin` should be a lead in the problem's score, above 0 (it is {margin:g}).")
    if not pilot.problems:
        raise BenchError("No run of the pilot could be compared. `compare` says why each was set aside.")
    # A pilot of one sampler stands for a study with one challenger.
    comparisons = max(pilot.comparisons, len(pilot.problems) + len(pilot.across_problems))
    problems = [_plan_problem(table, margin, comparisons) for table in pilot.problems]
    return StudyPlan(margin, estimates.POWER, LEVEL, comparisons, len(pilot.excluded), problems)


def _plan_problem(table: ProblemTable, margin: float, comparisons: int) -> ProblemPlan:
    rows, strategies = table.rows, max(2, len(table.rows))

    def size(deviation: float) -> StudySize:
        seeds = estimates.sample_size([margin / deviation], 1 / comparisons)
        means = np.array([[row.calls, row.tokens, row.usd] for row in rows], dtype=float).mean(axis=0)
        return StudySize(deviation, seeds, seeds * strategies, *map(finite, seeds * strategies * means))

    scored = [[rounded(run.score) for run in row.runs if run.score is not None] for row in rows]
    scored = [scores for scores in scored if len(scores) > 1]
    sizes = []
    if any(len(set(scores)) > 1 for scores in scored):
        freedom = sum(len(scores) - 1 for scores in scored)
        pooled = math.sqrt(sum(float(np.var(scores)) * len(scores) for scores in scored) / freedom)
        sizes = list(map(size, (pooled, *estimates.deviation_interval(pooled, freedom))))
    runs, unscored = sum(row.seeds for row in rows), sum(row.unscored for row in rows)
    return ProblemPlan(table.title, table.model, table.at, table.score, strategies, runs, unscored, *sizes)
