"""The hashes that a run records of its problem: how it is scored, and the data that `readable` grants.

A granted file is read again only when the file system says that it changed.
"""

import json
import logging
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, Problem, digest, sha256_of
from autoresearch_bench.problems.tree import GENERATED, IGNORE_FILE, FileTree
from autoresearch_bench.runtime import cache_folder

logger = logging.getLogger(__name__)


ANNOUNCED_MB = 500

_IGNORED = f"{GENERATED} .cache .*_cache .ipynb_checkpoints"
_NOT_DATA = ("/proc", "/sys")


def problem_hashes(problem: Problem) -> dict[str, str]:
    """Returns those of a run's hashes that say how it is scored."""
    limits = problem.limits
    allowance = map(float, (limits.timeout_s, limits.evaluator_timeout_s, limits.cpus, limits.gpus))
    clock = ["cpu"] if limits.time == "cpu" else []
    return {
        "evaluator": problem.evaluator.hash,
        "spec": digest(problem.evaluator.parameters, problem.maximize, *allowance, *clock),
    }


def granted_hash(paths: Iterable[str]) -> str:
    """Hashes the granted files' contents, and their names inside granted folders, but not where they lie."""
    return digest([_hash_of(Path(path)) for path in paths])


def _hash_of(root: Path) -> str | None:
    if not os.access(root, os.R_OK):
        logger.warning(
            f"The granted path {root} cannot be read on this machine, so a change in it will go unnoticed."
        )
        return None
    if any(root.resolve().is_relative_to(folder) for folder in _NOT_DATA):
        return None
    try:
        tree = _ReadableTree(root, _IGNORED)
        entries = tree.children(root) if root.is_dir() else [root]
        files = {path: path.stat() for entry in entries for path in tree.files(entry)}
        return digest({tree.name(path): found for path, found in _file_hashes(root, files)})
    except OSError as error:
        raise BenchError(
            f"Cannot read the granted {error.filename or root}: {error.strerror}. "
            f"If the evaluator does not need it, list it in the granted folder's {IGNORE_FILE}."
        ) from error


class _ReadableTree(FileTree):
    """Skips unreadable files. The evaluator runs as this user, so they cannot change a score."""

    def children(self, folder: Path) -> list[Path]:
        return [path for path in super().children(folder) if os.access(path, os.R_OK)]


def _file_hashes(root: Path, files: dict[Path, os.stat_result]) -> Iterator[tuple[Path, str]]:
    """Yields each file with its hash, through a cache on disk. Losing that cache costs only time."""
    cache = cache_folder() / "granted" / f"{digest(str(root.resolve()))}.json"
    stored, current = dict[str, str](), dict[str, str]()
    with suppress(OSError, ValueError, TypeError):
        stored = dict(json.loads(cache.read_bytes()))
    unread_mb = sum(status.st_size for status in files.values() if _cache_key(status) not in stored) >> 20
    if unread_mb >= ANNOUNCED_MB:
        logger.info(
            f"Hashing {unread_mb:,} MB under {root}. Later launches read only the files that changed."
        )
    try:
        for path, status in files.items():
            key, is_cacheable = _cache_key(status), _is_cacheable(status)
            found = stored.get(key) or sha256_of(path)
            if is_cacheable:
                current[key] = found
            yield path, found
    finally:  # An interrupted launch keeps what it has read.
        if current.items() - stored.items():
            with suppress(OSError):
                cache.parent.mkdir(parents=True, exist_ok=True)
                cache.write_text(json.dumps(current))


def _cache_key(status: os.stat_result) -> str:
    """Returns a file's cache key. `cp -p` and `rsync` keep its size and mtime, but not its ctime."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _is_cacheable(status: os.stat_result) -> bool:
    """Says whether a further write would change the key: one in the same clock tick would not."""
    tick_s = 0.02 if status.st_ctime_ns % 10**9 else 2
    return time.time() - status.st_ctime > tick_s
