"""The table that sums each strategy up across problems."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.grouping import Group, ProblemComparison
from autoresearch_bench.analysis.compare.ranking import Row, Table
from autoresearch_bench.analysis.compare.verdicts import Verdicts
from autoresearch_bench.core.utils import grouped
from autoresearch_bench.stats.estimates import interquartile_mean, interquartile_mean_interval
from autoresearch_bench.stats.significance import Array, rounded

NORMALISATION = (
    "On each problem, 0 is the worst of the initial program and the compared runs, and 1 is the best "
    "compared run. A run without a score counts as 0."
)


def across_problems(comparisons: list[ProblemComparison], verdicts: Verdicts) -> list[Table]:
    scales = {title: _scale(alike) for title, alike in grouped(comparisons, lambda c: c.title).items()}
    by_model = grouped(comparisons, lambda comparison: comparison.model_key).values()
    return [table for of_model in by_model if (table := _table(of_model, scales, verdicts))]


def _table(of_model: list[ProblemComparison], scales: dict[str, Array], verdicts: Verdicts) -> Table | None:
    cells: dict[str, dict[str, Group]] = {}
    for comparison in _without_repeats(of_model):
        for group in comparison.groups:
            cells.setdefault(group.label, {})[comparison.title] = group
    # Strategies must be judged on the same problems: the set that is the most common among them.
    coverage = Counter(tuple(row) for row in cells.values() if len(row) > 1)
    if not coverage:
        return None
    titles = max(coverage, key=lambda titles: (coverage[titles], len(titles)))
    rows = {
        label: [row[title] for title in titles] for label, row in cells.items() if set(titles) <= row.keys()
    }
    baselines = [row[0] for row in rows.values() if row[0].is_baseline]

    def normalised(row: Sequence[Group]) -> list[Array]:
        return [_normalised(group.fitness, scales[title]) for title, group in zip(titles, row, strict=True)]

    groups: list[dict[str, Any]] = []
    for label, row in sorted(rows.items(), key=lambda item: (not item[1][0].is_baseline, item[0])):
        scores = normalised(row)
        starts = [group.start for group in row]
        comparable = [base for base in baselines if [group.start for group in rows[base.label]] == starts]
        counterparts = [] if row[0].is_baseline else row[0].nearest(comparable)
        groups.append(
            {
                "label": label,
                "sampler": row[0].runs[0].sampler_type,
                "is_baseline": row[0].is_baseline,
                "runs": sum(map(len, scores)),
                "starved": sum(resources.starved(group.entries) for group in row),
                "finished_early": sum(resources.early_ends(group.entries).total() for group in row),
                "iqm": float(interquartile_mean(scores)),
                "iqm_interval": interquartile_mean_interval(scores),
                "versus": [verdicts.versus(row, rows[baseline.label]) for baseline in counterparts],
            }
        )
    figures = {
        "model": of_model[0].model,
        "problems": list(titles),
        "normalisation": NORMALISATION,
        "groups": groups,
        "problems_left_out": [comparison.title for comparison in of_model if comparison.title not in titles],
        "groups_left_out": sorted(cells.keys() - rows.keys()),
    }
    return Table(
        figures,
        [Row(entry, rows[entry["label"]], entry["iqm"]) for entry in groups],
        lambda row, other, level: interquartile_mean_interval(
            normalised(row.groups), minus=normalised(other.groups), level=level
        ),
    )


def _without_repeats(of_model: list[ProblemComparison]) -> list[ProblemComparison]:
    """The same replies scored by two versions of an evaluator are evidence once. The newer version stays."""
    kept, seen = [], set[tuple[str, str]]()
    for comparison in sorted(
        of_model, key=lambda comparison: -max(entry.run.started_at for entry in comparison.entries)
    ):
        replies = {(entry.run.problem, entry.run.fingerprint) for entry in comparison.entries}
        if replies.isdisjoint(seen):
            kept.append(comparison)
            seen |= replies
    return sorted(kept, key=of_model.index)


def _scale(comparisons: list[ProblemComparison]) -> Array:
    """The fitness that becomes 0, and the one that becomes 1. A problem's models share them."""
    final = np.concatenate([group.fitness for comparison in comparisons for group in comparison.groups])
    initial = np.array([entry.best_so_far[0] for comparison in comparisons for entry in comparison.entries])
    final, initial = final[np.isfinite(final)], initial[np.isfinite(initial)]
    return np.array([np.append(final, initial).min(), final.max()] if len(final) else [0.0, 0.0])


def _normalised(fitness: Array, scale: Array) -> Array:
    low, high = scale / 2  # Halved, so that the difference of two huge scores does not overflow.
    if rounded(low) == rounded(high):
        return np.zeros(len(fitness))
    return np.asarray(np.maximum((fitness / 2 - low) / (high - low), 0))
