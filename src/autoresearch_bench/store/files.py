"""What all stored files share: the format's version, strict JSON, typed records and atomic writes."""

from __future__ import annotations

import json
import os
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import pydantic_core
from pydantic import TypeAdapter, ValidationError

from autoresearch_bench.core.errors import InfrastructureError

FORMAT_VERSION = 3

DAMAGE = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
"""What parsing, migrating or loading a damaged file raises."""

T = TypeVar("T")

to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=vars).encode
"""Encodes JSON values and records. pydantic's encoder would hide a NaN, and refuse half a surrogate pair."""

_adapter = cache(TypeAdapter)


def from_json(text: bytes) -> Any:
    """Parses JSON as `json.loads` does, in half the time."""
    try:
        return pydantic_core.from_json(text)
    except ValueError:  # It refuses deep nesting, and the half of a surrogate pair that an error may quote.
        return json.loads(text)


def load_record(record_type: type[T], fields: object) -> T:
    """Builds a dataclass from parsed JSON, and checks the types. A missing field takes its default."""
    return cast(T, _adapter(cast(Hashable, record_type)).validate_python(fields))


def describe_damage(error: Exception) -> str:
    """Says on one line what is wrong with a file, given one of `DAMAGE`."""
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns an `OSError` into an `InfrastructureError` that names the file."""
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write {path}: {error.strerror}. Check the disk's free space and your permissions."
        ) from error


def replace_file(path: Path, chunks: Iterable[str], *, durable: bool = False) -> None:
    """Writes a file atomically: a reader sees the old one or the new one. `durable` also syncs it."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with writing(path):
            with draft.open("w", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(chunks)
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
    finally:
        with suppress(OSError):
            draft.unlink()
