"""Converts between records and the lines of a journal. docs/formats.md explains each field."""

from __future__ import annotations

from typing import Any

from autoresearch_bench.store.files import FORMAT_VERSION, load_record, to_json
from autoresearch_bench.store.journal.records import RECORD_TYPES, Header, Launch, Record

_TYPE_NAMES = {record_type: name for name, record_type in RECORD_TYPES.items()}


def encode(record: Record) -> bytes:
    """Returns the record's line. A header or a launch also names the format of the lines from there on."""
    version = {"format_version": FORMAT_VERSION} if isinstance(record, (Header, Launch)) else {}
    return (to_json({"type": _TYPE_NAMES[type(record)], **version, **vars(record)}) + "\n").encode()


def decode(fields: dict[str, Any]) -> Record:
    """Builds the record from a parsed line of today's format."""
    return load_record(RECORD_TYPES[fields["type"]], fields)
