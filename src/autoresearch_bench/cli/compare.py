"""`compare`: compares runs at equal spend, as text, JSON, CSV, a page, LaTeX or a figure."""

from __future__ import annotations

import argparse
import logging
from pathlib import Path

from autoresearch_bench.analysis.compare.build import build_report
from autoresearch_bench.analysis.compare.report import Report
from autoresearch_bench.cli.flags import add_direction_argument
from autoresearch_bench.cli.output import write_report
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems.catalog import direction_lookup
from autoresearch_bench.reports.compare.comparison import FIGURE_FORMATS, Comparison
from autoresearch_bench.store.discovery import load_runs

logger = logging.getLogger(__name__)


def add_comparison_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds the arguments that choose what is compared, which `plan` takes too."""
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="DIR", help="folders that hold runs, or result files")
    add(
        "--at",
        action="append",
        metavar="UNIT=N",
        help="the spend to compare at, in calls, tokens, usd, evaluations or cpu_s "
        "(default: the most common budget)",
    )
    add(
        "--baseline",
        action="append",
        metavar="NAME|K=V",
        help="what the rest is judged against, such as iterative, terse.jinja or mode=edit "
        "(default: study.baseline, else random)",
    )
    add("--where", action="append", metavar="K=V", help="keep only the runs with this setting (repeatable)")
    add(
        "--score",
        choices=("best", "recheck", "test"),
        help="each run's best score, its winner's second evaluation, or its winner's on the held-out test "
        "(default: test where the problem has one, else best)",
    )
    add_direction_argument(parser)


def report_from_arguments(args: argparse.Namespace) -> Report:
    loaded = load_runs(args.paths, direction_lookup(args.direction))
    return build_report(loaded, at=args.at, baseline=args.baseline, where=args.where, score=args.score)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_comparison_arguments(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--csv", type=Path, metavar="FILE", help="also write the table as CSV")
    add("--html", type=Path, metavar="FILE", help="also write a report that works offline")
    add("--latex", type=Path, metavar="FILE", help="also write the table as LaTeX, for \\input")
    add(
        "--figure",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="also draw the curves and final scores, as .pdf, .svg or .png (repeatable)",
    )


def main(args: argparse.Namespace) -> int:
    for path in args.figure:
        if path.suffix[1:].lower() not in FIGURE_FORMATS:
            raise BenchError(
                f"Cannot tell which kind of figure {path} should be. End it in .pdf, .svg or .png."
            )
    report = report_from_arguments(args)
    comparison = Comparison(report)
    texts = (args.csv, comparison.to_csv), (args.html, comparison.to_html), (args.latex, comparison.to_latex)
    for path, text in texts:
        if path is not None:
            write_report(path, [text().encode()])
    for path in args.figure if report.runs_compared else ():
        write_report(path, [comparison.to_figure(path.suffix[1:].lower())])
    print(comparison.to_json() if args.json else comparison, end="")
    for fault in report.unreadable:
        logger.warning(f"skipped: {fault}")
    return 1 if report.unreadable or not report.runs_compared else 0
