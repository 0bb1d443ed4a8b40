"""`plan`: estimates from a pilot the seeds and the spend that a study needs."""

import argparse

from autoresearch_bench.analysis.study import plan_study
from autoresearch_bench.cli.compare import add_comparison_arguments, comparison_from_arguments
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import warn_of_skipped
from autoresearch_bench.reports import plan_json, plan_text


def add_arguments(parser: Parser) -> None:
    parser.value("--margin", "X", "the smallest lead in score that matters", float)
    parser.value("--deviations", "X", "the same in standard deviations, for problems of any scale", float)
    add_comparison_arguments(parser)
    parser.switch("--json", "print JSON")


def main(args: argparse.Namespace) -> int:
    report = comparison_from_arguments(args).report
    warn_of_skipped(report.unreadable)
    plan = plan_study(report, args.margin, args.deviations)
    print(plan_json(plan) if args.json else plan_text(plan))
    return 1 if report.unreadable or not plan.is_complete else 0
