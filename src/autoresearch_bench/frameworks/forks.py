"""Forks: requirements that name a checkout or a wheel on this machine.

A fork is installed from a cached wheel whose path holds a hash of its files. So an edit leads to another
environment, and cannot reach a sweep that is under way.
"""

import hashlib
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.requirements import Requirement
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from uv import find_uv_bin

from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.runtime import (
    cache_folder,
    cache_lock,
    index_settings,
    redact_urls,
    replacing,
    run_process,
    writing,
)
from autoresearch_bench.store import MANIFEST

logger = logging.getLogger(__name__)

MAX_FORK_MB = 256
_ERROR_LINES = 12


def fork_path(requirement: str) -> Path | None:
    """The path in a requirement such as `openevolve @ file:///fork`. None for any other."""
    url = urlsplit(Requirement(requirement).url or "")
    return Path(unquote(url.path)) if url.scheme in ("file", "") and url.path else None


def pointed_at(requirement: str, path: Path) -> str:
    """Returns the requirement with this path in place of its version."""
    parsed = Requirement(requirement)
    extras = f"[{','.join(sorted(parsed.extras))}]" if parsed.extras else ""
    return f"{parsed.name}{extras} @ {path.as_uri()}"


def check_fork(path: Path) -> None:
    """Refuses a path that nothing can be installed from."""
    if not path.exists():
        raise BenchError(f"The fork {path} does not exist. Check `sampler.source`.")
    if not (path.is_file() or (path / "pyproject.toml").is_file() or (path / "setup.py").is_file()):
        raise BenchError(
            f"The fork {path} has no pyproject.toml or setup.py. Name the checkout's top folder."
        )


def read_fork(path: Path) -> dict[str, bytes]:
    """Reads a wheel, or a checkout's source files, by their paths from the fork's own name on."""
    files, size = {}, 0
    try:
        for file in _source_paths(path) if path.is_dir() else [path]:
            if (size := size + file.stat().st_size) > MAX_FORK_MB * 2**20:
                raise BenchError(
                    f"The fork {path} is over the limit of {MAX_FORK_MB} MB, at {file.name}. "
                    "Add its data and results to .gitignore, or build a wheel and name that."
                )
            files[file.relative_to(path.parent).as_posix()] = file.read_bytes()
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename} of the fork: {error.strerror}.") from error
    return files


def as_built(requirement: str) -> str:
    """Returns a requirement for the wheel of a fork as it is now. Any other requirement stays as it is."""
    if (path := fork_path(requirement)) is None:
        return requirement
    files = read_fork(path)
    hashes = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
    folder = cache_folder() / "forks" / digest(hashes, sys.version_info[:2])
    if not folder.exists():
        with writing(folder), cache_lock(folder, f"building {path}"):
            if not folder.exists():
                _build(path, files, folder)
    [wheel] = folder.glob("*.whl")
    parsed = Requirement(requirement)
    parsed.name = _package_of(wheel)  # A fork may have renamed it.
    return pointed_at(str(parsed), wheel)


def in_this_cache(requirement: str, wheel: bytes) -> str:
    """Stores the wheel that another machine built, and returns its requirement as it reads here."""
    theirs = fork_path(requirement)
    assert theirs, "it names a built fork"
    # Builds of one source need not be equal, so it is kept apart from one that this machine made.
    ours = cache_folder() / "forks" / hashlib.sha256(wheel).hexdigest()[:16] / theirs.name
    if theirs.is_relative_to(ours.parents[1]) and theirs.is_file() and theirs.read_bytes() == wheel:
        return requirement
    with writing(ours), cache_lock(ours.parent, f"storing {ours.name}"):
        if not ours.exists():
            ours.parent.mkdir(exist_ok=True)
            with replacing(ours) as file:
                file.write(wheel)
    return pointed_at(requirement, ours)


def _source_paths(checkout: Path) -> Iterator[Path]:
    """Leaves out hidden files such as .env, what git ignores, and what builds and sweeps leave behind."""
    left_out = {checkout / name for name in ("build", "dist", *_ignored_by_git(checkout))}

    def is_source(path: Path) -> bool:
        is_generated = path.name == "__pycache__" or path.suffix == ".egg-info" or path in left_out
        return not (is_generated or path.name.startswith("."))

    def holds_other_things(folder: Path) -> bool:
        is_output = (folder / MANIFEST).exists() or (folder / "mlflow.db").exists()
        return is_output or (folder / "pyvenv.cfg").exists()

    for parent, folders, names in os.walk(checkout):
        here = Path(parent)
        folders[:] = sorted(f for f in folders if is_source(here / f) and not holds_other_things(here / f))
        yield from (
            here / name for name in sorted(names) if is_source(here / name) and (here / name).is_file()
        )


def _ignored_by_git(checkout: Path) -> list[str]:
    # Only by its own repository: that of the user's project may well ignore the whole checkout.
    if (checkout / ".git").exists():
        with suppress(OSError):
            options = ["--others", "--ignored", "--exclude-standard", "--directory", "-z"]
            return run_process(["git", "ls-files", *options], cwd=checkout).stdout.split("\0")
    return []


def _build(path: Path, files: dict[str, bytes], folder: Path) -> None:
    """Builds from a copy, so that the checkout gains no files and a stale build/ is not used."""
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        copy, built = Path(scratch, "source", path.name), Path(scratch, "wheel")
        for name, data in files.items():
            (copy.parent / name).parent.mkdir(parents=True, exist_ok=True)
            (copy.parent / name).write_bytes(data)
            shutil.copymode(path.parent / name, copy.parent / name)
        if path.suffix == ".whl":
            _package_of(path)
            copy.parent.rename(folder)
            return
        logger.info("Building the fork %s.", path)
        options, variables = index_settings()
        build = [find_uv_bin(), "--color=never", "build", "--wheel", "--python", sys.executable, *options]
        result = run_process([*build, "--out-dir", built, copy], env=variables, cwd=scratch)
        if result.returncode:
            last_lines = "\n".join(result.stderr.splitlines()[-_ERROR_LINES:]).replace(str(copy), str(path))
            raise BenchError(redact_urls(f"Cannot build the fork {path}:\n{last_lines}"))
        built.rename(folder)


def _package_of(wheel: Path) -> str:
    try:
        return parse_wheel_filename(wheel.name)[0]
    except InvalidWheelFilename:
        raise BenchError(f"{wheel} should keep a wheel's name, as in name-1.0-py3-none-any.whl.") from None
