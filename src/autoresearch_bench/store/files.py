"""What all stored files share: the format's version, strict JSON and writes that cannot tear."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import pydantic_core

from autoresearch_bench.core.errors import BenchError, InfrastructureError

FORMAT_VERSION = 2

to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":")).encode


def from_json(text: bytes) -> Any:
    """What `json.loads` gives or raises, in half the time."""
    try:
        return pydantic_core.from_json(text)
    except ValueError:  # It refuses deep nesting, and the half of a surrogate pair that an error may quote.
        return json.loads(text)


def check_version(version: object, path: Path) -> None:
    if not isinstance(version, int) or version < 1:
        raise BenchError(f"{path} has no valid `format_version`.")
    if version > FORMAT_VERSION:
        raise BenchError(
            f"{path} is in format {version}, and this version reads up to format {FORMAT_VERSION}. "
            "Upgrade autoresearch-bench."
        )


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InfrastructureError(
            f"Cannot write {path}: {error.strerror}. Check the disk's free space and your permissions."
        ) from error


def replace_file(path: Path, chunks: Iterable[str], *, durable: bool = False) -> None:
    """A reader sees the old file or the new one, never a part."""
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
