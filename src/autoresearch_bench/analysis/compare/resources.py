"""What equal budgets leave unequal: the other resources that runs used, and how they ended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.truncation import Entry
from autoresearch_bench.store.journal.ledger import UNITS, Budget

NOTABLE_RATIO = 2
_NOTABLE_CPU_S = 1
"""Below this for a run, CPU times differ by chance."""


def mean_spend(entries: Sequence[Entry], unit: str) -> float | None:
    totals = [spent[-1] for entry in entries if (spent := entry.spent(unit)) is not None]
    return float(np.mean(totals)) if len(totals) == len(entries) else None


def budget_share(entries: Sequence[Entry], at: Budget) -> float:
    """The mean share of the cut that was spent, each run by the unit that it came nearest to using up."""
    shares = [max(getattr(e.ledger.spend, unit) / limit for unit, limit in at.items()) for e in entries]
    return float(np.mean(shares))


def unequal_resources(pairs: Sequence[tuple[Group, Group]]) -> dict[str, float]:
    """By unit, the groups' spend over their baselines', where one is more than twice the other."""
    ratios = {}
    for unit in UNITS:
        means = np.array([[mean_spend(group.entries, unit) for group in pair] for pair in pairs], dtype=float)
        ours, theirs = means.mean(axis=0)  # NaN if any run lacks the figure.
        is_slight = unit == "cpu_s" and abs(ours - theirs) < _NOTABLE_CPU_S
        if theirs > 0 and max(ours, theirs) > NOTABLE_RATIO * min(ours, theirs) and not is_slight:
            ratios[unit] = float(ours / theirs)
    return ratios


def early_ends(entries: Sequence[Entry]) -> Counter[str]:
    """How many runs finished before the cut with budget left, by cause."""
    return Counter(
        entry.run.ended_by
        for entry in entries
        if entry.run.ended_by is not None
        and entry.run.ended_by not in UNITS
        and not (entry.ledger.ended_by or entry.ledger.spend.reaches(entry.ledger.budget))
    )


def from_checkpoint(entries: Sequence[Entry]) -> int:
    return sum(bool(entry.run.framework and entry.run.framework["checkpoint_resumes"]) for entry in entries)


def starved(entries: Sequence[Entry]) -> int:
    """Evaluations that reached a time limit without their cores: trials up to the cut, and all others."""
    return sum(entry.ledger.starved + entry.run.starved.get("other", 0) for entry in entries)


def describe_framework(entries: Sequence[Entry]) -> dict[str, Any] | None:
    if not (run := entries[0].run).framework:
        return None
    sampler = run.config["sampler"]
    requirements = sampler.get("requirements") or []
    return {
        "requirements": [requirements] if isinstance(requirements, str) else requirements,
        "departures": sampler.get("departures"),
        "from_checkpoint": from_checkpoint(entries),
    }
