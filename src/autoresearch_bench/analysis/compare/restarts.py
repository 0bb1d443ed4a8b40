"""Depth against restarts: the best of k short runs, each with a k-th of the budget, from the stored runs."""

from __future__ import annotations

from typing import Any

import numpy as np
import scipy

from autoresearch_bench.analysis.compare.grouping import ProblemComparison
from autoresearch_bench.analysis.compare.report import Node, ranked
from autoresearch_bench.analysis.compare.truncation import Entry
from autoresearch_bench.core.records import fitness_of
from autoresearch_bench.reports.wording import notes as wording
from autoresearch_bench.stats.significance import Array, rounded

SPLITS = (1, 2, 4, 8)


def depth_against_restarts(comparison: ProblemComparison) -> list[dict[str, Any]]:
    """The document's `restarts`. A shorter run is a prefix of a longer one, so cutting a run gives it."""
    if comparison.measure == "recheck":
        return []  # Only the final winner was evaluated again.
    sign, splits = 1 if comparison.example.maximize else -1, []
    for runs in SPLITS:
        at = {
            unit: limit / runs if unit in ("usd", "cpu_s") else limit // runs
            for unit, limit in comparison.at.limits.items()
        }
        groups = [group for group in comparison.groups if len(group.entries) >= runs]
        if not groups or not all(at.values()):
            break
        expected = {group.label: sign * _best_of(group.entries, runs, at) for group in groups}
        splits.append({"runs": runs, "at": at, "expected_best": expected})
    return splits if len(splits) > 1 else []


def expected_of_chosen(chosen_by: Array, judged_by: Array, k: int) -> float:
    """(n,), (n,). Over all sets of k runs, the mean `judged_by` of the run with the highest `chosen_by`.

    Of equals, any is as likely to be chosen. It is minus infinity if a run without a score can be.
    """
    _, tie, counts = np.unique(list(map(rounded, chosen_by)), return_inverse=True, return_counts=True)
    # The chance that all k runs are at or under each key, and from it that their highest is that key.
    at_most = scipy.special.comb(np.cumsum(counts), k) / scipy.special.comb(len(chosen_by), k)
    weights = (np.diff(at_most, prepend=0) / counts)[tie]
    return float(np.sum(judged_by[weights > 0] * weights[weights > 0]))


def _best_of(entries: list[Entry], runs: int, at: dict[str, float]) -> float:
    """The search's own score chooses among the runs. Were it the test, that would no longer be held out."""
    if runs > 1:
        entries = [Entry(entry.run, at, entry.measure) for entry in entries]
    fitness = [[fitness_of(score, e.run.maximize) for score in (e.best, e.score)] for e in entries]
    search, judged = np.array(fitness, dtype=float).T
    return expected_of_chosen(search, judged, runs)


def restarts_table(problem: Node) -> tuple[list[str], list[list[str]]]:
    """Its headings and its rows."""
    show, splits = wording.score_format(problem), problem["restarts"]
    headings = [f"{split['runs']} x {wording.spend_text(split['at'])}" for split in splits]
    rows = [
        [group["label"], *(show(split["expected_best"].get(group["label"])) for split in splits)]
        for group in ranked(problem)
    ]
    return ["strategy", *headings], rows


def restarts_text(problem: Node) -> str:
    text = "The expected best of one long run, and of several short ones that share its budget."
    if problem["score"] == "test":
        text += (
            " The best of the short runs is chosen by the search's score, never by the test, and the figure"
            " is that program's test score."
        )
    return f"{text} These are estimates, without a verdict."
