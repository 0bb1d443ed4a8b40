"""`compare`: compares runs at equal spend, as text, JSON, CSV, a page, LaTeX or a figure."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.analysis.compare import build_report
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import warn_of_skipped, write_report
from autoresearch_bench.core import BenchError
from autoresearch_bench.problems import direction_lookup
from autoresearch_bench.reports.compare import FIGURE_FORMATS, Comparison
from autoresearch_bench.store import load_runs

_AT = "the spend to compare at, in calls, tokens, usd, evaluations or cpu_s (default: the most common budget)"
_BASELINE = (
    "what the rest is judged against, such as iterative, terse.jinja or mode=edit "
    "(default: study.baseline, else random)"
)
_SCORE = "the score to judge by (default: test if there is one, else recheck if scores vary, else best)"
_ACCEPT = "give the verdicts that this kind of threat would withhold, such as unfinished_runs"


def add_comparison_arguments(parser: Parser) -> None:
    """Adds the arguments that choose what is compared, which `plan` takes too."""
    parser.value("paths", "DIR", "folders that hold runs, or result files", Path, nargs="+")
    parser.value("--at", "UNIT=N", _AT, action="append")
    parser.value("--baseline", "NAME|K=V", _BASELINE, action="append")
    parser.repeated("--where", "K=V", "keep only the runs with this setting")
    parser.add_argument("--score", choices=("best", "recheck", "test"), help=_SCORE)
    parser.add_direction()


def comparison_from_arguments(args: argparse.Namespace, accept: Sequence[str] = ()) -> Comparison:
    loaded = load_runs(args.paths, direction_lookup(args.direction))
    report = build_report(
        loaded, at=args.at, baseline=args.baseline, where=args.where, score=args.score, accept=accept
    )
    return Comparison(report, [run.config for run in loaded.runs])


def add_arguments(parser: Parser) -> None:
    add_comparison_arguments(parser)
    parser.repeated("--accept", "KIND", _ACCEPT)
    parser.switch("--json", "print JSON")
    parser.value("--csv", "FILE", "also write the table as CSV", Path)
    parser.value("--html", "FILE", "also write a report that works offline", Path)
    parser.value("--latex", "FILE", "also write the tables as LaTeX, for \\input", Path)
    parser.repeated("--figure", "FILE", "also draw the curves and the ranking, as .pdf, .svg or .png", Path)


def main(args: argparse.Namespace) -> int:
    for path in args.figure:
        if path.suffix[1:].lower() not in FIGURE_FORMATS:
            fix = "End it in .pdf, .svg or .png."
            raise BenchError(f"Cannot tell which kind of figure {path} should be. {fix}")
    comparison = comparison_from_arguments(args, args.accept)
    report = comparison.report
    texts = (args.csv, comparison.to_csv), (args.html, comparison.to_html), (args.latex, comparison.to_latex)
    for path, text in texts:
        if path is not None:
            write_report(path, [text().encode()])
    for path in args.figure if report.runs_compared else ():
        write_report(path, [comparison.to_figure(path.suffix[1:].lower())])
    print(comparison.to_json() if args.json else comparison, end="")
    warn_of_skipped(report.unreadable)
    return 1 if report.unreadable or not report.runs_compared else 0
