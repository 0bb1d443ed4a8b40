"""Finds or fetches the GGUF file for a model's name. Only a name's first use needs the network or numpy."""

import hashlib
import os
import re
import shutil
from pathlib import Path

from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import cache_folder, cache_lock

_SAMPLES, _SAMPLE_BYTES = 256, 4096
_PART = r"\w[\w.+-]*"
_HUB_NAME = re.compile(rf"(?P<repo>{_PART}/{_PART})(?:/(?P<file>(?:{_PART}/)*{_PART}\.gguf))?", re.ASCII)


def model_file(name: str) -> Path:
    """Returns the model's GGUF file, which is downloaded and converted on first use.

    `name` is a GGUF file's path, a hub repository to convert, or `owner/repo/file.gguf` on the hub.
    """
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
        return _cached_file(hub_name["repo"], hub_name["file"])
    except OSError as error:
        raise BenchError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path in model.name."
        ) from error


def fingerprint(file: Path) -> str:
    """Identifies a model file by its size and by samples of its content, since all of it is slow to hash."""
    size, samples = file.stat().st_size, hashlib.sha256()
    with file.open("rb") as content:
        for offset in range(0, size, max(size // _SAMPLES, _SAMPLE_BYTES)):
            samples.update(os.pread(content.fileno(), _SAMPLE_BYTES, offset))
    return f"{size:,} bytes with hash {samples.hexdigest()[:12]}"


def _require_gguf(path: Path, label: str, fix: str) -> None:
    # llama.cpp checks the rest as it loads the file.
    if path.exists() and not path.is_file():
        raise BenchError(f"{label} is not a file. {fix}")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise BenchError(f"{label} is damaged or is not in the GGUF format. {fix}")


def _cached_file(repo: str, file: str | None) -> Path:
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

    with cache_lock(path, "fetching the same model"):
        if path.exists():
            return
        # The name is fixed so that the next launch clears what a killed one left.
        staging = path.with_name(f"{path.name}.partial")
        try:
            source = hub.Repository(repo, staging)
            if file:
                partial = source.download(file)
                _require_gguf(partial, f"{repo}/{file}", "Choose another file.")
            else:
                partial = staging / path.name
                convert.to_gguf(source, partial)
            with partial.open("rb") as written:
                os.fsync(written.fileno())
            partial.replace(path)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
