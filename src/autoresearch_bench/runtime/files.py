"""Writes files atomically, and reports a failed write as a fault of the machine."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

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


@contextmanager
def replacing(path: Path, *, durable: bool = False) -> Iterator[BinaryIO]:
    """Yields a draft that replaces the file if the block succeeds. `durable` also syncs it.

    A reader sees the old file or the new one. A link is written through, and the file keeps its permissions.
    """
    with writing(path):
        if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve() if path.is_symlink() else path
        draft = target.with_name(f".{target.name}.tmp")
        try:
            with draft.open("wb") as file:
                with suppress(OSError):
                    shutil.copymode(target, draft)
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(target)
        finally:
            with suppress(OSError):
                draft.unlink()


def replace_file(path: Path, chunks: Iterable[str], *, durable: bool = False) -> None:
    """Writes a text file atomically."""
    with replacing(path, durable=durable) as file:
        file.writelines(chunk.encode(errors="backslashreplace") for chunk in chunks)


def replace_folder(path: Path, files: Mapping[str, str]) -> None:
    """Writes a folder of text files. A reader sees all of them or, for a moment, no folder."""
    draft, old = (path.with_name(f".{path.name}.{kind}") for kind in ("tmp", "old"))
    with writing(path):
        for leftover in draft, old:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        for name, text in files.items():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            (draft / name).write_bytes(text.encode(errors="backslashreplace"))
        with suppress(FileNotFoundError):
            path.rename(old)
        draft.rename(path)
        shutil.rmtree(old, ignore_errors=True)
