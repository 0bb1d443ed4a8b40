"""A sweep's copies of the user's samplers, commands and forks, as they were at its first launch."""

import io
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from autoresearch_bench.config import flatten
from autoresearch_bench.core import BenchError, brief, digest
from autoresearch_bench.runtime import file_without_secrets, replacing

METHOD_FILES = "method-*.zip"
MAX_METHOD_MB = 1024


def method_path(sweep: Path, sampler: Mapping[str, Any]) -> Path:
    """Returns where the code for these stored settings is kept. Runs that name the same code share it."""
    places = {
        key: value
        for key, value in flatten(sampler).items()
        if value and (key in ("files", "source", "requirements") or "_target_" in f"{key} {value}")
    }
    return sweep / METHOD_FILES.replace("*", digest(places)[:8])


def write_method(path: Path, files: Mapping[str, bytes], secrets: Sequence[str]) -> None:
    """Stores the files without their secrets. A wheel is stored unpacked, so that it can be searched."""
    with replacing(path, durable=True) as file, zipfile.ZipFile(file, "w") as archive:
        for name, data in with_wheels_unpacked(files):
            clean = file_without_secrets(name, data, secrets)
            readable_name = name.encode(errors="backslashreplace").decode()
            archive.writestr(zipfile.ZipInfo(readable_name), clean, zipfile.ZIP_DEFLATED)


def with_wheels_unpacked(files: Mapping[str, bytes]) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of each file, and in place of a wheel those of its members."""
    for name, data in sorted(files.items()):
        if name.endswith(".whl") and zipfile.is_zipfile(io.BytesIO(data)):
            yield from ((f"{name}/{inner}", part) for inner, part in _members(io.BytesIO(data), name))
        else:
            yield name, data


def read_method(path: Path) -> Iterator[tuple[str, bytes]]:
    """Yields the name and content of each stored file."""
    return _members(path, str(path))


def _members(source: Path | io.BytesIO, name: str) -> Iterator[tuple[str, bytes]]:
    try:
        with zipfile.ZipFile(source) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_METHOD_MB << 20:
                raise BenchError(f"{name} unpacks to more than the limit of {MAX_METHOD_MB:,} MB.")
            yield from ((it.filename, archive.read(it)) for it in archive.infolist() if not it.is_dir())
    except (zipfile.BadZipFile, zlib.error, OSError) as error:
        raise BenchError(f"Cannot read {name} ({brief(error)}). Restore it.") from error
