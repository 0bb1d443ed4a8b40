"""Computes the figures of one problem's table."""

from collections import Counter
from typing import get_args

import numpy as np

from autoresearch_bench.analysis.compare import best_of_k, examples, resources
from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.report import (
    Curve,
    ProblemRow,
    ProblemTable,
    Row,
    Seed,
    Table,
    finite,
)
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.core import Outcome
from autoresearch_bench.stats import Interval, estimates, rounded

CURVE_POINTS = 101


def summarise_problem(problem: ProblemGroups, table: Table[Row], quotes: bool) -> ProblemTable:
    """Adds the problem's figures to its judged ranking."""
    example = problem.example
    return ProblemTable(
        rows=[_row(*pair, problem, quotes) for pair in zip(table.rows, problem.groups, strict=True)],
        answer=table.answer,
        title=problem.title,
        problem=example.problem,
        parameters=example.parameters,
        evaluator=example.hashes.get("evaluator"),
        imported=example.foreign,
        model=problem.model,
        maximize=example.maximize,
        at=problem.at.limits,
        initial_score=finite(problem.sign * _initial_fitness(problem.runs)),
        # The reference is for the parameters of the search.
        reference=None if problem.score_kind == "test" else example.reference,
        score=problem.score_kind,
        test_parameters=problem.test_parameters,
        cautions=sorted({caution for run in problem.runs for caution in run.result.cautions}),
        discrepancies=resources.discrepancies(problem.groups),
        missing=problem.missing,
        restarts=best_of_k.restarts(problem),
    )


def _row(row: Row, group: Group, problem: ProblemGroups, quotes: bool) -> ProblemRow:
    runs, fitness, sign = group.runs, group.fitness, problem.sign
    scored = fitness[np.isfinite(fitness)]
    mean = estimates.mean(scored) if len(scored) else -np.inf
    search = test = np.nan
    if problem.test_parameters is not None:
        both = np.array([run.fitness_of(run.best_score, run.test_score) for run in runs])
        search, test = estimates.median(both).tolist()
    outcomes = sum((run.ledger.outcomes for run in runs), Counter[Outcome]())
    attempts = sum(run.ledger.attempts for run in runs)
    curve_units = dict.fromkeys(["calls", "tokens", "usd", *problem.at.limits])
    return ProblemRow(
        **vars(row),
        mode=runs[0].result.sampler_mode,
        model=runs[0].result.model,
        settings=group.label_settings,
        seeds=len(runs),
        unscored=len(runs) - len(scored),
        mean=finite(sign * mean),
        median=finite(sign * float(estimates.median(fitness))),
        median_interval=_as_scores(estimates.median_interval(fitness), sign),
        best=finite(sign * fitness.max()),
        gain=finite(mean - _initial_fitness(runs)),
        search_median=finite(sign * search),
        test_median=finite(sign * test),
        gap=finite(search - test),
        valid_rate=outcomes["scored"] / attempts if attempts else None,
        calls=resources.mean_spend(runs, "calls"),
        tokens=resources.mean_spend(runs, "tokens"),
        usd=resources.mean_spend(runs, "usd"),
        evaluations=resources.mean_spend(runs, "evaluations"),
        cpu_s=resources.mean_spend(runs, "cpu_s"),
        budget_share=resources.budget_share(runs, problem.at.limits),
        spend_by_model=resources.mean_spend_by_model(runs),
        framework=resources.framework_setup(runs),
        start=runs[0].result.start,
        sources=len({run.result.start.source for run in runs if run.result.start}),
        revisions=group.revisions,
        expected_best=best_of_k.expected_bests(group, problem),
        matching_samples=best_of_k.matching_samples(group, problem),
        outcomes={kind: outcomes[kind] for kind in get_args(Outcome) if outcomes[kind]},
        errors=examples.common_errors(runs, quotes),
        runs=list(map(_seed, runs)),
        winner=examples.winner(runs, quotes),
        curves={unit: curve for unit in curve_units if (curve := _curve(runs, unit, sign))},
    )


def _as_scores(interval: Interval | None, sign: int) -> Interval | None:
    """Converts an interval of fitness to the problem's own units."""
    low, high = (finite(sign * end) for end in (interval or (np.nan, np.nan))[::sign])
    return None if low is None or high is None else (low, high)


def _initial_fitness(runs: list[TruncatedRun]) -> float:
    return float(estimates.median(np.array([run.best_so_far[0] for run in runs])))


def _seed(run: TruncatedRun) -> Seed:
    first, second = map(rounded, run.fitness_of(run.best_score, run.recheck))
    return Seed(
        run=run.name,
        seed=run.result.seed,
        score=finite(run.score),
        best_score=finite(run.best_score),
        recheck=finite(run.recheck),
        test_score=finite(run.test_score),
        best_trial=None if run.best_score is None else run.best_trial,
        repeated=second >= first if run.is_rechecked else None,
    )


def _curve(runs: list[TruncatedRun], unit: str, sign: int) -> Curve | None:
    """Follows the best score so far, as far as every seed went. None if a run did not record the unit."""
    if any(unit in run.unmetered for run in runs):
        return None
    grid = np.linspace(0, min(run.cumulative_spend(unit)[-1] for run in runs), CURVE_POINTS)
    grid = np.unique(grid if unit in ("usd", "cpu_s") else grid.round())

    scores, quarter = np.sort([sign * run.best_at(unit, grid) for run in runs], axis=0), len(runs) // 4
    lines = estimates.median(scores), scores[quarter], scores[-1 - quarter]
    return Curve(grid.tolist(), *(list(map(finite, line.tolist())) for line in lines))
