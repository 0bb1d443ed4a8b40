"""Writes and reads the journal lines of format 2. docs/formats.md explains each field.

The tables here are the format: an attribute that a record gains is not stored until it is listed.
"""

from __future__ import annotations

from typing import Any

from autoresearch_bench.core.records import Evaluation, Reply
from autoresearch_bench.store.journal.records import (
    Call,
    CommandCpu,
    CommandEnd,
    CommandStart,
    End,
    EvaluationRecord,
    Header,
    Launch,
    Overspend,
    Record,
    Reevaluation,
    Rollback,
    Start,
)

_TYPES: dict[str, type[Record]] = {
    "run": Header,
    "launch": Launch,
    "reply": Call,
    "outcome": EvaluationRecord,
    "reevaluation": Reevaluation,
    "overspend": Overspend,
    "rollback": Rollback,
    "end": End,
    "command_start": CommandStart,
    "command_cpu": CommandCpu,
    "command_end": CommandEnd,
}
_FIELDS: dict[type, str] = {
    Header: """run_id name sweep sweep_id sweep_started_at swept problem parameters maximize reference
        cautions initial_program start template hashes git_commit package_version test_parameters suffix""",
    Launch: "at config revisions",
    Call: "index at kind key model parents inspirations mode parameters messages reply usd",
    EvaluationRecord: "index at kind key parents code applied_as altered_by_markers evaluation",
    Reevaluation: "purpose index evaluations",
    Overspend: "at model cause reply usd",
    Rollback: "at index",
    End: "at status error trials ended_by",
    CommandStart: "at packages guards from_checkpoint",
    CommandCpu: "at index cpu_s",
    CommandEnd: "at ended_by exit_status log",
    Start: "source spend",
    Reply: """content reasoning tool_calls finish_reason prompt_tokens completion_tokens reasoning_tokens
        cached_tokens error""",
    Evaluation: """outcome score error metrics feedback printed instance_scores seconds cpu_s node guards
        waited_s starved""",
}
_NESTED: dict[str, type] = {"start": Start, "reply": Reply, "evaluation": Evaluation}
_TUPLES = ("guards", "instance_scores", "tool_calls")
_NAMES = {record: name for name, record in _TYPES.items()}


def encode(record: Record) -> dict[str, Any]:
    version = {"format_version": 2} if isinstance(record, (Header, Launch)) else {}
    return {"type": _NAMES[type(record)], **version, **_write(record)}


def decode(line: dict[str, Any]) -> Record:
    record: Record = _read(_TYPES[line["type"]], line)
    return record


def _write(record: object) -> dict[str, Any]:
    def stored(name: str, value: Any) -> Any:
        if name == "evaluations":
            return [_write(evaluation) for evaluation in value]
        return _write(value) if name in _NESTED and value is not None else value

    return {name: stored(name, getattr(record, name)) for name in _FIELDS[type(record)].split()}


def _read(record: type, stored: dict[str, Any]) -> Any:
    def loaded(name: str, value: Any) -> Any:
        if name == "evaluations":
            return [_read(Evaluation, evaluation) for evaluation in value]
        if name in _NESTED and not (record is Header and value is None):
            return _read(_NESTED[name], value)
        return tuple(value) if name in _TUPLES else value

    # A field that the line lacks takes the record's default. Without a default, the line is damaged.
    return record(**{name: loaded(name, stored[name]) for name in _FIELDS[record].split() if name in stored})
