"""From a model's name to a GGUF file on disk. Only a name's first use needs the network or numpy."""

from __future__ import annotations

import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.runtime.cache import cache_folder

logger = logging.getLogger(__name__)

_PART = r"\w[\w.+-]*"
_HUB_NAME = re.compile(rf"(?P<repo>{_PART}/{_PART})(?:/(?P<file>(?:{_PART}/)*{_PART}\.gguf))?", re.ASCII)


def model_file(name: str) -> Path:
    """`name` is a GGUF file's path, a hub repository to convert, or `owner/repo/file.gguf` on the hub."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    hub_name = _HUB_NAME.fullmatch(name)
    try:
        # A GGUF's name under a folder that exists is a path even if mistyped, and is never sent to the hub.
        gguf_on_hub = hub_name and hub_name["file"] and not path.parent.is_dir()
        if path.is_file() or (path.suffix.lower() == ".gguf" and not gguf_on_hub):
            _require_gguf(path, str(path), "Set model.name to the path of a complete GGUF file.")
            return path.absolute()
        if not hub_name:
            raise BenchError(
                f"model.name={name!r} is not a model that can be embedded. Give the path of a GGUF file, "
                "owner/repo/file.gguf on the Hugging Face hub, or a repository there as owner/repo."
            )
        return _cached(hub_name["repo"], hub_name["file"])
    except OSError as error:
        raise BenchError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path in model.name."
        ) from error


def _require_gguf(path: Path, label: str, fix: str) -> None:
    # llama.cpp checks the rest as it loads the file.
    if path.exists() and not path.is_file():
        raise BenchError(f"{label} is not a file. {fix}")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise BenchError(f"{label} is damaged or is not in the GGUF format. {fix}")


def _cached(repo: str, file: str | None) -> Path:
    path = cache_folder() / "models" / repo / (file or "converted-q8_0.gguf")
    try:
        if not path.exists():
            _fetch(repo, file, path)
    except OSError as error:
        raise BenchError(
            f"Cannot store the model in {path.parent}: {error.strerror or error}. "
            "Make room there, or set XDG_CACHE_HOME to another folder."
        ) from error
    _require_gguf(path, str(path), "Delete it, and it will be fetched again.")
    return path


def _fetch(repo: str, file: str | None, path: Path) -> None:
    from autoresearch_bench.llm.embedded import convert, hub

    with _locked(path):
        if path.exists():
            return
        # The name is fixed so that the next launch clears what a killed one left.
        staging = path.with_name(f"{path.name}.partial")
        try:
            source = hub.Repository(repo, staging)
            if file:
                draft = source.download(file)
                _require_gguf(draft, f"{repo}/{file}", "Choose another file.")
            else:
                draft = staging / path.name
                convert.to_gguf(source, draft)
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another launch that is fetching the same model.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
