"""Ranks a study's runs on each problem, for the first page."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import Any

from autoresearch_bench.core import INITIAL, cost_text, counted, dollars, fitness_of, grouped, one_line, whole
from autoresearch_bench.reports.compare import leaders, line_styles
from autoresearch_bench.reports.overview import early_end
from autoresearch_bench.reports.viewer.study import Study, StudyRun
from autoresearch_bench.reports.wording.numbers import Format, distinct_format
from autoresearch_bench.stats import rounded
from autoresearch_bench.store import RunResult

GRID = 40
"""A run's curve has whole coordinates from 0 to this, so a long run takes no more room than a short one."""
MAX_ERROR = 120

Named = tuple[str, StudyRun]


def ranking(study: Study, hide: Callable[[str], str]) -> dict[str, Any]:
    """Returns the study's totals, and each problem with its runs, best first.

    `hide` takes private names out of an error, before it is cut.
    """
    runs, report = study.runs.values(), study.report
    statuses = Counter(run.result.status for run in runs) + Counter(
        {
            "not started": sum(run.reason == "not started" for run in report.excluded),
            "not needed": report.study.skipped_runs if report.study else 0,
        }
    )
    spend = {unit: sum(run.state.spend[unit] or 0 for run in runs) for unit in ("calls", "tokens", "usd")}
    sweeps = {run.sweep for run in study.loaded.runs} | {run.sweep for run in study.loaded.unstarted}
    by_title = grouped(study.runs.items(), lambda named: study.placement(named[1]).title)
    return {
        "name": min(sweeps) if len(sweeps) == 1 else counted(len(sweeps), "sweep"),
        "several_sweeps": len(sweeps) > 1,
        "statuses": dict(statuses),
        "spend": f"{counted(sum(run.state.trials for run in runs), 'trial')}, {cost_text(spend)}",
        "colours": [[label, style.colour] for label, style in line_styles(report, study.labels).items()],
        "models": sorted({run.result.model for run in runs}),
        "grid": GRID,
        "problems": [_problem(study, title, by_title[title], hide) for title in sorted(by_title)],
    }


def _problem(study: Study, title: str, members: list[Named], hide: Callable[[str], str]) -> dict[str, Any]:
    results = [run.result for _, run in members]
    by_recheck = any(study.placement(run).score_kind == "recheck" for _, run in members)

    def recheck(run: RunResult) -> float | None:
        return run.recheck.score if by_recheck and run.recheck else None

    def merit(named: Named) -> tuple[float, ...]:
        """The held-out test never ranks the runs, or the program that it picked would not be held out."""
        run = named[1].result
        return tuple(rounded(fitness_of(score, run.maximize)) for score in (recheck(run), run.best_score))

    ranked = sorted(members, key=merit, reverse=True)
    show = distinct_format(
        score for run in results for score in (run.initial_score, run.best_score, recheck(run))
    )
    ranks: dict[tuple[float, ...], int] = {}
    rows = [
        {
            "name": name,
            "rank": ranks.setdefault(merit((name, run)), place),
            "label": study.placement(run).label,
            "best": show(run.result.best_score),
            "recheck": show(run.result.recheck.score) if by_recheck and run.result.recheck else None,
            "test": _test_text(run, show),
            "curve": curve,
            **_figures(run, hide),
        }
        for place, ((name, run), curve) in enumerate(zip(ranked, _curves(ranked), strict=True), 1)
    ]
    tables = [table for table in study.report.problems if table.title == title]
    return {
        "title": title,
        "maximize": results[0].maximize,
        "initial": show(ranked[0][1].result.initial_score),
        "by_recheck": by_recheck,
        "has_test": any(run.test_parameters is not None for run in results),
        "leaders": [{"labels": labels, "model": it.model} for it in tables if (labels := leaders(it))],
        "runs": rows,
    }


def _test_text(run: StudyRun, show: Format) -> str | None:
    if (test := run.result.test_of(run.result.best_step)) is None:
        return None
    return test.outcome if test.score is None else show(test.score)


def _figures(run: StudyRun, hide: Callable[[str], str]) -> dict[str, Any]:
    result, spend = run.result, run.state.spend
    error = result.error or early_end(run.state)
    if not error and run.errors:
        first = run.errors[0]
        error = ": ".join(filter(None, [first.outcome.replace("_", " "), first.message]))
    return {
        "sweep": result.sweep,
        "model": result.model,
        "seed": result.seed,
        "status": result.status,
        "best_step": result.best_step,
        # Without answered questions, or a framework would seem to fail half as often as it does.
        "attempts": run.state.trials - run.state.outcomes.get("answered", 0),
        "failed": sum(group.count for group in run.errors),
        "error": one_line(hide(error or ""))[:MAX_ERROR],
        "calls": whole(spend["calls"]),
        "tokens": whole(spend["tokens"]),
        "usd": dollars(spend["usd"]) if spend["usd"] else None,
    }


def _curves(ranked: list[Named]) -> Iterator[list[int]]:
    """Yields each run's best so far against its calls, as x, y, x, y. All runs share both scales."""
    stairs = [_stairs(run) for _, run in ranked]
    right = max((calls for points in stairs for calls, _ in points), default=0) or 1
    levels = [score / 2 for points in stairs for _, score in points]  # Halved, so no range overflows.
    low, high = min(levels, default=0), max(levels, default=0)
    for points in stairs:
        on_grid = {
            round(GRID * calls / right): round(GRID * ((score / 2 - low) / (high - low))) if high > low else 0
            for calls, score in points
        }
        yield [value for point in on_grid.items() for value in point]


def _stairs(run: StudyRun) -> list[tuple[int, float]]:
    """Returns the calls and the score at each new best, and at the run's end."""
    result = run.result
    calls = list(accumulate((step.is_call for step in result.steps), initial=0))
    scores = (result.initial_score if i == INITIAL else result.steps[i].score for i in run.winners)
    points = [
        (calls[index + 1], score)
        for index, score in zip(run.winners, scores, strict=True)
        if score is not None
    ]
    return [*points, (calls[-1], points[-1][1])] if points else []
