"""`trend`: fits trends over MLflow's history, tags regressions, and gates CI."""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.analysis.trend import Gate, RunTrendAnalyzer, RunTrendReport, series_label
from autoresearch_bench.cli.flags import DEFAULT_STORE, Parser
from autoresearch_bench.config import TrendConfig, suggest
from autoresearch_bench.core import BenchError
from autoresearch_bench.reports.trend import trend_document, trend_text
from autoresearch_bench.tracking import (
    History,
    describe_lag,
    possibly_lagging_sweeps,
    read_sweep,
    resolve_uri,
)

logger = logging.getLogger(__name__)

_SWEEP = "only this sweep's series, with its store and trend settings"
_GATE = "exit 1 on a regression, and 2 if the newest sweep could not be judged"
_BY = "tags or settings that a series' runs share (default: parameters,evaluator,model,sampler,mode,budget)"


def add_arguments(parser: Parser) -> None:
    scope = parser.add_argument_group("which series")
    scope.add_argument("--tracking-uri", metavar="URI", help=DEFAULT_STORE)
    scope.add_argument("--experiment", metavar="NAME", help="only this MLflow experiment")
    scope.add_argument("--problem", "--task", metavar="ID", help="only this problem")
    scope.add_argument("--sweep", type=Path, metavar="DIR", help=_SWEEP)
    scope.add_argument("--by", action="append", metavar="KEY,...", help=_BY)
    fit = parser.add_argument_group("the verdict")
    span = fit.add_mutually_exclusive_group()
    span.add_argument("--window", type=int, metavar="N", help="the last N points (default: 10)")
    span.add_argument("--days", type=float, metavar="D", help="the points of the last D days")
    fit.add_argument("--metric", metavar="NAME", help="what to follow (default: the score that compare uses)")
    fit.add_argument("--threshold", type=float, metavar="X", help="judge by a slope beyond X, without a test")
    result = parser.add_argument_group("the result")
    result.add_argument("--fail-on-regression", action="store_true", help=_GATE)
    result.add_argument("--min-points", type=int, default=0, metavar="N", help="exit 2 if a series has fewer")
    result.add_argument("--json", action="store_true", help="print JSON alone")
    result.add_argument("--plot", type=Path, metavar="FILE", help="draw the series, as .png, .svg or .pdf")
    writes = result.add_mutually_exclusive_group()
    writes.add_argument("--accept", action="store_true", help="take today's level as the new normal")
    writes.add_argument("--no-tag", action="store_true", help="only read the store")


def main(args: argparse.Namespace) -> int:
    sweep = args.sweep and read_sweep(args.sweep)
    uri = sweep.uri() if sweep and not args.tracking_uri else resolve_uri(args.tracking_uri, Path("outputs"))
    experiment = args.experiment or (sweep.tracking.experiment if sweep else None)
    defaults = sweep.trend if sweep else TrendConfig()
    analyzer = RunTrendAnalyzer(
        tracking_uri=uri,
        experiment=experiment,
        sweep_id=sweep and sweep.sweep_id,
        by=args.by or defaults.by,
        window=defaults.window if args.window is None else args.window,
        days=args.days,
        metric=args.metric or defaults.metric,
        regression_threshold=defaults.threshold if args.threshold is None else args.threshold,
    )
    reports = analyzer.analyze_all(args.problem, min_points=0)
    if args.accept:
        _accept(analyzer, reports)
        reports = analyzer.analyze_all(args.problem, min_points=0)
    history, gate = History(uri, experiment), Gate(reports)
    if not reports:
        _check_scope(history, args, sweep and sweep.sweep_id)
    for candidate in [sweep] if sweep else possibly_lagging_sweeps(history, uri, experiment):
        if lag := describe_lag(history, candidate, args.problem):
            if args.fail_on_regression and gate.direction != "worsening":
                raise BenchError(f"The gate cannot pass. {lag}")
            logger.warning(lag)
    _check_points(reports, args.min_points)
    if args.plot:
        _plot([report for report in reports if report.points], args.plot)
    if not args.no_tag:
        analyzer.tag(
            it for it in reports if analyzer.has_settings(it, defaults if sweep else it.own_settings)
        )
    if args.json:
        print(json.dumps(trend_document(reports, gate), indent=1))
    else:
        print(trend_text(reports, gate, args.fail_on_regression))
    return gate.status if args.fail_on_regression else 0


def _accept(analyzer: RunTrendAnalyzer, reports: Sequence[RunTrendReport]) -> None:
    accepted = analyzer.accept(reports)
    logger.info(f"Accepted the newest point of {len(accepted)} series as the new normal.")
    for report in reports:
        if report not in accepted and (report.regression_detected or report.unjudged):
            logger.warning(f"Not accepted: the newest sweep of [{report.task_id}] has no score to accept.")


def _check_scope(history: History, args: argparse.Namespace, sweep_id: str | None) -> None:
    """Refuses a sweep or problem that the store lacks, so that a misspelt name cannot pass the gate."""
    runs = history.runs({"sweep_id": sweep_id} if sweep_id else {})
    if sweep_id and not runs:
        fix = "Load them with `autoresearch-bench import`."
        raise BenchError(f"{history.name} has no run of {args.sweep}. {fix}")
    problems = {run.tags["problem"] for run in runs if "problem" in run.tags}
    if args.problem is not None and args.problem not in problems:
        hint = suggest(args.problem, problems)
        raise BenchError(f"{args.sweep or history.name} has no run of the problem `{args.problem}`. {hint}")


def _check_points(reports: Sequence[RunTrendReport], least: int) -> None:
    """Enforces `--min-points`."""
    # A series whose runs were all deleted, or are all still going, is not held to it.
    active = [it for it in reports if it.points or it.left_out.keys() - {"deleted", "unfinished"}]
    short = [f"[{it.task_id}] {series_label(it)} has {it.run_count}" for it in active if it.run_count < least]
    if short or (least > 0 and not active):
        raise BenchError(
            f"Fewer points than --min-points {least}: {'; '.join(short[:5]) or 'there is no series'}. "
            "Run more sweeps, or narrow the series with --sweep, --experiment, --problem or --days."
        )


def _plot(reports: Sequence[RunTrendReport], path: Path) -> None:
    from autoresearch_bench.reports.trend import MAX_PANELS, plot_trends

    plot_trends(reports, path)
    drawn = f"the worst {MAX_PANELS}" if len(reports) > MAX_PANELS else len(reports)
    logger.info(f"Drew {drawn} series in {path}")
