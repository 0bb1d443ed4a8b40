"""Launches a planned sweep, and prints what comes before and after it."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

from autoresearch_bench.cli.sweep.ceilings import describe_ceilings
from autoresearch_bench.core import BenchError, counted, plain, table, warning_once
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.problems import installed
from autoresearch_bench.sandbox import environment_folder
from autoresearch_bench.sweep import Plan

if TYPE_CHECKING:
    from autoresearch_bench.sweep import SweepReport

logger = logging.getLogger(__name__)


@warning_once()
def launch(plan: Plan, *, install: bool = False) -> SweepReport | None:
    """Runs the sweep and prints its summary. A dry run prints the plan instead, and returns None.

    A dry run builds the problems' own environments only with `install`.
    """
    for spec in plan.runs:
        for caution in spec.problem.cautions:
            logger.warning(f"Caution for {spec.problem.id}: {caution}")
    if plan.shared.dry_run:
        _prepare_environments(plan, install)
        print(_describe_plan(plan))
        return None
    # Not before, since a dry run needs neither the driver nor the statistics.
    from autoresearch_bench.cli.sweep.progress import open_display
    from autoresearch_bench.cli.sweep.summary import describe_report
    from autoresearch_bench.sweep import drive, with_consent

    plan = with_consent(plan)  # Before the display, which would draw over its question.
    _prepare_environments(plan, install=True)
    with open_display() as display:
        report = drive(plan, display)
    print(plain(describe_report(plan, report)), flush=True)
    return report


def _prepare_environments(plan: Plan, install: bool) -> None:
    """Builds the problems' own environments on this machine, or names those that a launch would build."""
    for problem in {
        (spec.problem.id, spec.problem.evaluator.hash): spec.problem for spec in plan.runs
    }.values():
        if install:
            installed(problem)
            continue
        try:
            environment_folder(problem.evaluator)
        except BenchError as error:
            logger.warning(f"{problem.id}: {error}")


def exit_status(report: SweepReport | None) -> int:
    if report is None or report.finished:
        return 0
    from autoresearch_bench.cli.sweep.summary import describe_stop

    logger.warning(describe_stop(report))
    return 128 + report.signal if report.signal else 1


def _describe_plan(plan: Plan) -> str:
    configs = [spec.config for spec in plan.runs]
    budgets = [config.budget for config in configs]
    calls = sum(budget.calls or 0 for budget in budgets)
    if any(budget.calls is None for budget in budgets):
        total = "as many calls as their budgets allow"
    else:
        may_be_fewer = plan.manifest.stopping_rule or any(len(budget.limits) > 1 for budget in budgets)
        total = f"{'at most ' if may_be_fewer else ''}{calls} calls"
    runs = table(["run", "model", "mode", "budget"], map(_planned_row, plan.runs))
    parts = [runs, describe_ceilings(configs)]
    if rule := plan.manifest.stopping_rule:
        from autoresearch_bench.reports.wording import rule_text

        parts.append(rule_text(rule))
    return "\n\n".join([*parts, f"{counted(len(configs), 'run')}, {total}. Nothing was started."])


def _planned_row(spec: RunSpec) -> list[object]:
    budget = ", ".join(f"{limit} {unit}" for unit, limit in spec.config.budget.limits.items())
    return [spec.name, spec.config.model.name, spec.config.mode, budget]
