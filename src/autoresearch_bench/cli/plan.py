"""`plan`: estimates from a pilot the seeds and the spend that a study needs."""

from __future__ import annotations

import argparse
import logging

from autoresearch_bench.analysis.study.sample_size import plan_study
from autoresearch_bench.cli.compare import add_comparison_arguments, report_from_arguments
from autoresearch_bench.reports.document import plan_json
from autoresearch_bench.reports.plan import plan_text

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--margin", type=float, required=True, metavar="X", help="the smallest lead in score that matters")
    add_comparison_arguments(parser)
    add("--json", action="store_true", help="print JSON in place of the table")


def main(args: argparse.Namespace) -> int:
    report = report_from_arguments(args)
    for fault in report.unreadable:
        logger.warning(f"skipped: {fault}")
    plan = plan_study(report, args.margin)
    print(plan_json(plan) if args.json else plan_text(plan))
    return 1 if report.unreadable or not all(problem.estimate for problem in plan.problems) else 0
