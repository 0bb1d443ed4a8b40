"""Reads the runs and files that `load_runs` finds: once, or again and again while a sweep goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar, cast

from autoresearch_bench.store.journal.journal import JOURNAL, Journal
from autoresearch_bench.store.results.run_result import RunFollower, RunResult

T = TypeVar("T")
Stamp = tuple[int, int]
"""A file's size, and the time of its last change."""

_TAIL_BYTES = 256


class Reader:
    """Reads everything whole, and remembers nothing."""

    def run(self, folder: Path) -> RunResult:
        return RunFollower(folder).poll(with_programs=True)

    def file(self, path: Path, parse: Callable[[Path], T]) -> T:
        return parse(path)


@dataclass(frozen=True)
class _Followed:
    follower: RunFollower
    run: RunResult
    stamp: Stamp
    tail: bytes
    """The journal's last bytes. If they are still in their place, it has only grown."""


class FollowingReader(Reader):
    """Reads only the new lines of a journal, and only those other files that have changed."""

    def __init__(self) -> None:
        self._runs: dict[Path, _Followed] = {}
        self._files: dict[Path, tuple[Stamp, Any]] = {}

    def run(self, folder: Path) -> RunResult:
        path = folder / JOURNAL
        stamp, known = _stamp(path), self._runs.pop(folder, None)
        if not known or known.stamp != stamp:
            tail = _tail(path, stamp)
            has_grown = known and _tail(path, known.stamp) == known.tail
            follower = known.follower if known and has_grown else RunFollower(folder)
            # A report shows the programs only of runs that have ended.
            run = follower.poll()
            run = run if run.ended_at is None else follower.poll(with_programs=True)
            known = _Followed(follower, run, stamp, tail)
        self._runs[folder] = known
        return known.run

    def file(self, path: Path, parse: Callable[[Path], T]) -> T:
        stamp = _stamp(path)
        if path not in self._files or self._files[path][0] != stamp:
            self._files[path] = stamp, parse(path)
        return cast(T, self._files[path][1])

    def journal(self, run: RunResult) -> Journal | None:
        """Returns the run's journal as far as it was read, or None if it has none."""
        return self._runs[run.path].follower.journal if run.path in self._runs else None


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def _tail(path: Path, stamp: Stamp) -> bytes:
    size = min(stamp[0], _TAIL_BYTES)
    with path.open("rb", buffering=0) as file:
        file.seek(stamp[0] - size)
        return file.read(size)
