"""Finds what equal budgets leave unequal: the runs' other resources, how they ended, and their software."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.report import (
    Discrepancy,
    DiscrepancyKind,
    FrameworkSetup,
    UnequalSpend,
)
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.core import DEFAULT_MODEL
from autoresearch_bench.stats import Stratum, significance
from autoresearch_bench.store import UNITS, Budget, Ledger, RunResult, Spend, load_record

NOTABLE_RATIO = 2
_NOTABLE_CPU_S = 1
"""Below this for a run, CPU times differ by chance."""

Runs = Sequence[TruncatedRun]
Subject = tuple[DiscrepancyKind, str]


@dataclass(frozen=True)
class _FrameworkSettings:
    requirements: str | list[str] | None = None
    departures: str | None = None


def mean_spend(runs: Runs, unit: str) -> float | None:
    """Returns the mean spend of a run, or None if any did not record the unit."""
    if any(unit in run.unmetered for run in runs):
        return None
    return float(np.mean([run.spent(unit) for run in runs]))


def mean_spend_by_model(runs: Runs) -> dict[str, dict[str, float | None]]:
    unmetered = {unit for run in runs for unit in run.unmetered}

    def means(name: str) -> dict[str, float | None]:
        spend = np.mean([run.ledger.spend_by_model.get(name, Spend()) for run in runs], axis=0).tolist()
        # A model without prices leaves the run's total unknown, and not another model's share.
        return {u: m if m or u not in unmetered else None for u, m in zip(UNITS, spend, strict=True)}

    return {name: means(name) for name in sorted({n for run in runs for n in run.ledger.spend_by_model})}


def budget_share(runs: Runs, at: Budget) -> float:
    """Returns the mean share of the cutoff that was spent, each run by the unit that it used most of."""
    shares = [max(run.spent(unit) / limit for unit, limit in at.items()) for run in runs]
    return float(np.mean(shares))


def unequal_resources(pairs: Sequence[tuple[Group, Group]]) -> dict[str, float]:
    """Returns the groups' spend over their baselines', in each unit where one is over twice the other."""
    ratios = {}
    for unit in UNITS:
        means = np.array([[mean_spend(group.runs, unit) for group in pair] for pair in pairs], dtype=float)
        ours, theirs = means.mean(axis=0)  # NaN if any run lacks the figure.
        is_slight = unit == "cpu_s" and abs(ours - theirs) < _NOTABLE_CPU_S
        if theirs > 0 and max(ours, theirs) > NOTABLE_RATIO * min(ours, theirs) and not is_slight:
            ratios[unit] = float(ours / theirs)
    return ratios


def unequal_spend(pairs: Sequence[tuple[Group, Group]]) -> list[UnequalSpend]:
    """Describes a spend of over twice the tokens or dollars at equal calls, with who leads without it."""
    if not all("calls" in ours.runs[0].ledger.budget for ours, _ in pairs):
        return []
    found: dict[str, UnequalSpend] = {}
    for unit, ratio in unequal_resources(pairs).items():
        if unit in ("tokens", "usd") and ratio:
            ours, theirs = (group.label for group in pairs[0])
            chance = significance.probability_of_improvement([_at_equal_spend(unit, *pair) for pair in pairs])
            leader = None if chance == 0.5 else ours if chance > 0.5 else theirs
            costlier, cheaper = (ours, theirs) if ratio > 1 else (theirs, ours)
            # Dollars that only follow the tokens say nothing new.
            found.setdefault(costlier, UnequalSpend(unit, costlier, cheaper, max(ratio, 1 / ratio), leader))
    return list(found.values())


def _at_equal_spend(unit: str, *groups: Group) -> Stratum:
    """Returns both groups' fitness at the most that every run spent, leaving aside any that ended early."""
    runs = [run for group in groups for run in group.runs]
    limit = min(run.spent(unit) for run in [run for run in runs if not run.early_end] or runs)
    ours, theirs = (np.array([run.best_at(unit, limit) for run in group.runs]) for group in groups)
    return ours, theirs


def per_call(runs: Runs, count: Callable[[Ledger], int]) -> float | None:
    """Returns a count over all the runs for each of their calls, or None if they made none."""
    calls = sum(run.ledger.spend.calls for run in runs)
    return sum(count(run.ledger) for run in runs) / calls if calls else None


def early_ends(runs: Runs) -> Counter[str]:
    """Counts the runs that finished before the cutoff with budget left, by cause."""
    return Counter(run.early_end for run in runs if run.early_end)


def from_checkpoint(runs: Runs) -> int:
    """Counts the runs that went on from a framework's own checkpoint."""
    return sum(bool(run.result.framework and run.result.framework.checkpoint_resumes) for run in runs)


def starved(runs: Runs) -> int:
    """Counts the evaluations that timed out for lack of CPU: trials up to the cutoff, and all others."""
    return sum(run.ledger.starved + run.result.starved.get("other", 0) for run in runs)


def framework_setup(runs: Runs) -> FrameworkSetup | None:
    if not runs[0].result.framework:
        return None
    settings = load_record(_FrameworkSettings, stored_settings(runs[0].result).sampler)
    given = settings.requirements or []
    requirements = [given] if isinstance(given, str) else given
    return FrameworkSetup(requirements, settings.departures, from_checkpoint(runs))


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
