"""A run's best program, and how the search came to it."""

from __future__ import annotations

import difflib
from typing import Any

from autoresearch_bench.analysis.compare.truncation import Entry, run_name
from autoresearch_bench.core.records import INITIAL


def describe_winner(entry: Entry) -> dict[str, Any] | None:
    if entry.best is None:
        return None
    run, line = entry.run, _lineage(entry)
    code = run.programs.get(entry.winner, run.best_code if entry.winner == run.best_step else None)
    return {
        "run": run_name(run),
        "seed": run.seed,
        "step": entry.winner,
        "score": entry.best,
        "test_score": entry.test,
        "metrics": {} if entry.winner == INITIAL else dict(entry.steps[entry.winner].metrics),
        "code": code or None,
        "ancestry": [
            {
                "step": index,
                "score": entry.score_at(index),
                "parents": [] if index == INITIAL else entry.steps[index].parents,
                "change": _change(entry, line[place - 1], index) if place else None,
            }
            for place, index in enumerate(line)
        ],
    }


def _lineage(entry: Entry) -> list[int]:
    """Oldest first, following the parent that each trial rewrote or edited."""
    line = [entry.winner]
    while line[-1] != INITIAL and (parents := entry.steps[line[-1]].parents):
        if not INITIAL <= parents[-1] < line[-1]:
            break
        line.append(parents[-1])
    return line[::-1]


def _change(entry: Entry, parent: int, child: int) -> str | None:
    before, after = entry.run.programs.get(parent), entry.run.programs.get(child)
    if before is None or after is None:
        return None
    diff = difflib.unified_diff(before.splitlines(), after.splitlines(), n=2, lineterm="")
    return "\n".join(list(diff)[2:])
