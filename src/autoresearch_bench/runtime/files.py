"""Writes files atomically, and reports a failed write as a fault of the machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoresearch_bench.core import InfrastructureError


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
