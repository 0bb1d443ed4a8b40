"""Best-so-far curves over seeds, and the curve that independent sampling is expected to follow."""

from __future__ import annotations

from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.truncation import Entry
from autoresearch_bench.stats.estimates import expected_best, median, samples_to_match
from autoresearch_bench.stats.significance import Array
from autoresearch_bench.store.journal.ledger import SLACK

POINTS = 101


def best_so_far(entries: list[Entry], unit: str, sign: int) -> dict[str, Any] | None:
    """The median, and a band that holds the middle half of the seeds, as far as every seed went."""
    totals = [spent for entry in entries if (spent := entry.spent(unit)) is not None]
    if len(totals) < len(entries):
        return None
    grid = np.linspace(0, min(spent[-1] for spent in totals), POINTS)
    grid = np.unique(grid if unit in ("usd", "cpu_s") else grid.round())
    # At each point of the grid, every run's best after the last trial that this spend covers.
    curves = np.sort(
        [
            entry.best_so_far[np.searchsorted(spent, grid * (1 + SLACK), "right") - 1]
            for entry, spent in zip(entries, totals, strict=True)
        ],
        axis=0,
    )
    quarter = len(entries) // 4
    worse, better = sign * curves[quarter], sign * curves[-1 - quarter]
    low, high = (worse, better) if sign > 0 else (better, worse)
    return {
        "spend": grid.tolist(),
        "median": (sign * median(curves)).tolist(),
        "low": low.tolist(),
        "high": high.tolist(),
    }


def expected_bests(group: Group, sign: int) -> list[dict[str, float]]:
    samples = _independent_samples(group)
    sizes = [lead * 10**power for power in range(7) for lead in (1, 2, 5)]
    return [{"k": k, "score": sign * expected_best(samples, k)} for k in sizes if k <= len(samples)]


def matching_samples(group: Group, fitness: float) -> dict[str, Any] | None:
    """`samples` is None when more would be needed than were drawn."""
    samples = _independent_samples(group)
    if not len(samples):
        return None
    return {"of": group.label, "samples": samples_to_match(samples, fitness), "drawn": len(samples)}


def _independent_samples(group: Group) -> Array:
    """What each trial would leave as the best: itself, or the initial program if that is better."""
    samples = np.concatenate([np.maximum(entry.fitness[1:], entry.fitness[0]) for entry in group.entries])
    scored = samples[np.isfinite(samples)]
    return np.asarray(np.maximum(samples, scored.min()) if len(scored) else scored)
