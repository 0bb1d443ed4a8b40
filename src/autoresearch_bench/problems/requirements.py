"""A problem's `requirements`: what they name, and the exact versions that all its launches share."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import TypeAdapter

from autoresearch_bench.config import read_text
from autoresearch_bench.core import BenchError, Lock, Problem, digest
from autoresearch_bench.runtime import (
    INTERPRETER,
    InstallError,
    LockedEnvironment,
    cache_folder,
    cache_lock,
    is_current,
    resolve,
    write_lock,
)

logger = logging.getLogger(__name__)

_LISTS = (".txt", ".in", ".toml")
_PACKAGES = (".whl", ".tar.gz", ".zip")
_INCLUDED = re.compile(r"^\s*(?:-[rc]|--requirement|--constraint)[ =]*(\S+)", re.MULTILINE)
_LOCK = TypeAdapter(Lock)


class _Keys(NamedTuple):
    """Hashes of a problem's requirements, with and without the places of their files."""

    here: str
    anywhere: str

    def of(self, lock: Lock) -> str:
        """Returns the key to store a lock under. A copy of the folder shares it, unless it names paths."""
        return self.here if lock.paths else self.anywhere


def check_requirements(entries: Sequence[str], bases: Sequence[Path]) -> tuple[str, ...]:
    """Returns the entries with absolute paths. Raises BenchError unless each is a requirement or a file.

    A file is looked for in each of `bases`, in turn.
    """
    return tuple(_checked(entry.strip(), bases) for entry in entries)


def requirements_file(folder: Path) -> str | None:
    """Returns the name of a file of requirements that lies in the folder."""
    found = (
        path
        for name in ("requirements.txt", "requirements*.txt", "pyproject.toml")
        for path in sorted(folder.glob(name))
    )
    return next((path.name for path in found), None)


def with_lock(problem: Problem, lock: Lock | None) -> Problem:
    return replace(problem, evaluator=replace(problem.evaluator, lock=lock))


def locked(problem: Problem, known: dict[str, Lock] | None = None, *, may_resolve: bool = True) -> Problem:
    """Gives a problem with requirements its lock, and adds that to `known`, the locks of its sweep.

    The lock is the sweep's, or else that of this machine's first launch, or else a new one. Resolving may run
    a package's build script, so without `may_resolve` the problem may be left without a lock.
    """
    requirements, known = problem.evaluator.requirements, {} if known is None else known
    if not requirements or problem.evaluator.lock:
        return problem
    keys = _Keys(digest(requirements, contents := _contents(requirements)), digest(contents))
    lock = next((known[key] for key in keys if key in known), None) or _cached(keys)
    if not lock and may_resolve:
        lock = _resolve_once(problem, keys)
    if lock:
        known[keys.of(lock)] = lock
    return with_lock(problem, lock)


def installed(problem: Problem) -> Problem:
    """Returns the problem with its lock, once its environment is built on this machine."""
    problem = locked(problem)
    try:
        if problem.evaluator.lock:
            LockedEnvironment(problem.evaluator.lock).install()
    except InstallError as error:
        raise _cannot_build(problem, error) from error
    return problem


def read_lock(path: Path) -> Lock:
    with suppress(ValueError):
        return _LOCK.validate_json(read_text(path))
    raise BenchError(f"{path} is not a lock. `problems install PROBLEM` prints where a problem's lock is.")


def _resolve_once(problem: Problem, keys: _Keys) -> Lock:
    requirements = problem.evaluator.requirements
    try:
        with cache_lock(_cache_file(keys.anywhere), f"resolving the requirements of {problem.id}"):
            if not (lock := _cached(keys)):
                files = [Path(entry) for entry in requirements if _is_list(entry)]
                lock = resolve([entry for entry in requirements if not _is_list(entry)], files)
                write_lock(file := _cache_file(keys.of(lock)), lock)
                logger.info(f"Resolved the requirements of {problem.id}. {file} keeps the versions.")
            return lock
    except (InstallError, OSError) as error:
        raise _cannot_build(problem, error) from error


def _cache_file(key: str) -> Path:
    return cache_folder() / "problems" / f"lock-{digest(key, INTERPRETER)}.json"


def _cached(keys: _Keys) -> Lock | None:
    for key in keys:
        with suppress(OSError, BenchError):
            if is_current(lock := read_lock(_cache_file(key))):
                return lock
    return None


def _checked(entry: str, bases: Sequence[Path]) -> str:
    if entry.lower().endswith(_LISTS + _PACKAGES) and "://" not in entry and " @ " not in entry:
        paths = [(base / Path(entry).expanduser()).resolve() for base in bases]
        if not (found := next(filter(Path.is_file, paths), None)):
            raise BenchError(f"`requirements` names the file {paths[0]}, which does not exist.")
        return str(found)
    with suppress(InvalidRequirement):
        if Requirement(entry) and "\n" not in entry and not entry.endswith(".lock"):
            return entry
    raise BenchError(
        f"`requirements` has {entry!r}, which is neither a requirement, such as numpy==1.26.4, nor a file "
        "of them, such as requirements.txt or pyproject.toml, nor a wheel."
    )


def _is_list(entry: str) -> bool:
    return entry.startswith("/") and entry.lower().endswith(_LISTS)


def _contents(requirements: Sequence[str]) -> list[str]:
    """Returns the requirements, with the lines of each file in place of its path."""
    seen = set[Path]()

    def lines_of(path: Path) -> Iterator[str]:
        seen.add(path.resolve())
        text = read_text(path)
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
        yield from filter(None, lines)
        for name in _INCLUDED.findall(text):
            if "://" not in name and (path.parent / name).resolve() not in seen:
                yield from lines_of(path.parent / name)

    return [
        line for entry in requirements for line in (lines_of(Path(entry)) if _is_list(entry) else [entry])
    ]


def _cannot_build(problem: Problem, error: Exception) -> BenchError:
    return BenchError(
        f"The environment of {problem.id} cannot be built. {error}\n"
        "For a machine without access to packages, see `autoresearch-bench problems install`."
    )
