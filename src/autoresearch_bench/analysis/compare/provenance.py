"""Finds what differs between compared runs outside their settings: packages, weights and samplers' code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.report import Discrepancy, DiscrepancyKind
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.core.records import DEFAULT_MODEL
from autoresearch_bench.store.results.run_result import RunResult

Subject = tuple[DiscrepancyKind, str]


def discrepancies(groups: list[Group]) -> list[Discrepancy]:
    """Returns each package, model and sampler for which the runs recorded more than one value."""
    sweeps: dict[Subject, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for group in groups:
        for run in group.runs:
            for subject, recorded in _recorded(run.result, group):
                for value in recorded.split(", "):  # It has several if it changed between launches.
                    sweeps[subject][value].add(run.result.sweep)
    return [
        Discrepancy(kind, name, {value: sorted(by_value[value]) for value in sorted(by_value)})
        for (kind, name), by_value in sorted(sweeps.items())
        if len(by_value) > 1
    ]


def _recorded(run: RunResult, group: Group) -> Iterator[tuple[Subject, str]]:
    yield from ((("package", name), version) for name, version in run.packages.items())
    # By each model's own name, since a table may hold runs whose default models differ.
    names = {alias: model.name or alias for alias, model in stored_settings(run).models.items()}
    names[DEFAULT_MODEL] = run.model
    yield from ((("weights", names.get(alias, alias)), weights) for alias, weights in run.weights.items())
    if "hash.sampler" in group.settings:
        yield ("sampler", run.sampler_type), group.settings["hash.sampler"]
