"""Why a strategy's trials failed, with an example of each cause."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from autoresearch_bench.analysis.compare.truncation import Entry, run_name
from autoresearch_bench.store.results.error_groups import Example, commonest_errors

ERRORS_SHOWN = 3
MAX_TEXT = 8000
"""Characters of an example's error, prompt or reply."""


def describe_errors(entries: list[Entry]) -> list[dict[str, Any]]:
    """Of the trials before the cut."""
    runs = [replace(entry.run, name=run_name(entry.run), steps=entry.steps) for entry in entries]
    return [
        {
            "outcome": group.outcome,
            "message": group.message,
            "count": group.count,
            "example": _describe_example(group.example),
        }
        for group in commonest_errors(runs, ERRORS_SHOWN)
    ]


def _describe_example(example: Example) -> dict[str, Any]:
    return {
        "run": example.run,
        "step": example.index,
        "call_step": example.call_index,
        "error": _bounded(example.error),
        "prompt": _bounded(example.prompt),
        "reply": _bounded(example.reply),
    }


def _bounded(text: str) -> str:
    if len(text) <= MAX_TEXT:
        return text
    gap = f"[{len(text) - MAX_TEXT:,} characters are left out here. `show` prints the trial whole.]"
    return f"{text[: MAX_TEXT // 2]}\n{gap}\n{text[-MAX_TEXT // 2 :]}"
