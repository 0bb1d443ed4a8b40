"""Reads the journal lines of format 1, in which every trial was a proposal to one model.

The format is released, so what this reads never changes.
"""

from __future__ import annotations

from typing import Any

from autoresearch_bench.core import revisions
from autoresearch_bench.core.records import INITIAL, Evaluation, Reply
from autoresearch_bench.store.journal.records import (
    Call,
    End,
    EvaluationRecord,
    Header,
    Launch,
    Record,
    Reevaluation,
)

_RUN = """run_id name sweep sweep_id sweep_started_at swept problem parameters maximize reference cautions
    initial_program template hashes git_commit package_version"""
_REPLY = "content reasoning finish_reason prompt_tokens completion_tokens reasoning_tokens error"


def decode(line: dict[str, Any]) -> Record:
    match line["type"]:
        case "run":
            return Header(**_pick(line, _RUN))
        case "launch":
            return Launch(line["at"], line["config"], dict(revisions.FIRST), format_version=1)
        case "reply":
            reply = Reply(**_pick(line["reply"], _REPLY))
            return Call(**_pick(line, "index at parents mode messages usd"), reply=reply)
        case "outcome":
            stored = line["evaluation"]
            figures = _pick(stored, "outcome score error metrics seconds node")
            return EvaluationRecord(
                **_pick(line, "index at code applied_as"),
                kind="candidate" if line["index"] == INITIAL else "proposal",
                evaluation=Evaluation(**figures, guards=tuple(stored["guards"])),
            )
        case "recheck":
            # Only the scores were kept, and not why one was missing.
            scores = [Evaluation("invalid" if score is None else "scored", score) for score in line["scores"]]
            return Reevaluation("recheck", line["index"], scores)
        case "end":
            return End(**_pick(line, "at status error trials"))
    raise KeyError(line["type"])


def _pick(stored: dict[str, Any], names: str) -> dict[str, Any]:
    return {name: stored[name] for name in names.split()}
