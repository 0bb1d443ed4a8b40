"""Finds what a comparison chose after its sweep had run. Each such choice is one more try at a verdict."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.report import Choice
from autoresearch_bench.analysis.compare.truncation import budget_of
from autoresearch_bench.analysis.stored_settings import AnyRun, stored_settings
from autoresearch_bench.store import Loaded, RunResult, row_of

PlannedSeed = tuple[tuple[object, ...], int]
"""A sweep with one of its samplers and evaluators, and a seed."""


@dataclass(frozen=True)
class Absent:
    """What the sweeps have or plan, and the report does not read."""

    seeds: set[PlannedSeed]
    partial_sweeps: set[str]
    """The ids of those that lack a whole row. Each row that is left out eases the correction of the rest."""


def find_absent(loaded: Loaded, kept: Collection[RunResult]) -> Absent:
    # A stopping rule decides for itself which runs to start.
    unread = [run for run in (*loaded.unstarted, *loaded.unread) if run.sweep_id not in loaded.rules]
    read = {run.run_id for run in kept}
    absent: list[AnyRun] = [*unread, *(run for run in loaded.runs if run.run_id not in read)]
    rows = set(map(_planned_row, absent)) - set(map(_planned_row, kept))
    return Absent(set(map(_planned_seed, absent)), {sweep_id for sweep_id, _ in rows})


def choices(
    problem: ProblemGroups, *rows: Group, absent: Absent, rules_in_force: Collection[str]
) -> Iterator[Choice]:
    """Yields each way in which two rows are not compared as their sweeps planned."""
    runs = [run.result for group in rows for run in group.runs]
    if not any(problem.at.limits.items() <= budget_of(run).limits.items() for run in runs):
        yield "budget"
    if problem.score_kind != problem.own_score_kind:
        yield "score"
    if any(_lacks_seeds(group, absent.seeds) for group in rows):
        yield "seeds"
    if any(run.sweep_id in absent.partial_sweeps for run in runs):
        yield "subset"
    if any(stored_settings(run).study.stop_early and run.sweep_id not in rules_in_force for run in runs):
        yield "test"


def _lacks_seeds(group: Group, absent: Collection[PlannedSeed]) -> bool:
    if not absent:
        return False
    places = {_planned_seed(run.result)[0] for run in group.runs}
    seeds = {run.seed for run in group.results}
    return any(place in places and seed not in seeds for place, seed in absent)


def _planned_row(run: AnyRun) -> tuple[str, str]:
    return run.sweep_id, row_of(run.name if isinstance(run, RunResult) else run.path.name)


def _planned_seed(run: AnyRun) -> PlannedSeed:
    settings = stored_settings(run)
    return (run.sweep_id, settings.sampler.get("name"), run.hashes.get("evaluator")), settings.seed
