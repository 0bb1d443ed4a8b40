"""Lists the files under a folder, less those on its ignore list."""

import os
from collections import Counter
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from pathspec import GitIgnoreSpec

from autoresearch_bench.config import read_text
from autoresearch_bench.core import BenchError

IGNORE_FILE = ".autoresearchignore"
MAX_DEPTH = 32
MAX_VISITS = 250
"""How often links may lead to one folder. Each level of doubled links doubles the walk."""

GENERATED = (
    f"{IGNORE_FILE} .git .DS_Store *~ *.pyc __pycache__ __MACOSX node_modules Thumbs.db desktop.ini "
    "mlflow.db* mlruns mlartifacts openevolve_output*"
)
_MARKER_FILES = ("pyvenv.cfg", "conda-meta", "mlflow.db", "sweep.json", ".hydra", "best/best_program.py")
"""A folder that holds one of these is a Python environment or the output of a search."""


def matches(path: Path, patterns: str) -> bool:
    """Says whether the file's name, in any case, matches one of the space-separated glob patterns."""
    return any(fnmatchcase(path.name.lower(), pattern.lower()) for pattern in patterns.split())


class FileTree:
    """Walks a folder. Its own ignore file, in git's syntax, overrules the patterns of `ignored`."""

    def __init__(self, root: Path, ignored: str) -> None:
        self.root, self._ignored = root, ignored
        self._visits: Counter[Path] = Counter()
        file = root / IGNORE_FILE
        try:
            self._ignore_file = GitIgnoreSpec.from_lines(
                read_text(file).splitlines() if file.is_file() else []
            )
        except ValueError as error:
            raise BenchError(f"{file}: {error}.") from error

    def name(self, path: Path) -> str:
        return path.relative_to(self.root).as_posix()

    def is_included(self, path: Path) -> bool:
        """Says whether a `!` line of the ignore file names the path."""
        return self._is_ignored_by_file(path) is False

    def children(self, folder: Path) -> list[Path]:
        return sorted(path for path in folder.iterdir() if not self._is_ignored(path))

    def files(self, path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Yields the regular files at or under `path`. Links are followed, unless they lead back up."""
        if path.is_file():
            yield path
        elif path.is_dir():
            above, real = above or (self.root.resolve(),), path.resolve()
            if len(above) > MAX_DEPTH:
                raise BenchError(
                    f"{self.root} has more than {MAX_DEPTH} levels of folders. List them in {IGNORE_FILE}."
                )
            if not any(parent.is_relative_to(real) for parent in above):
                self._visits[real] += 1
                if self._visits[real] > MAX_VISITS:
                    raise BenchError(
                        f"Links under {self.root} lead to {real} more often than the limit of "
                        f"{MAX_VISITS:,} times. List them in {IGNORE_FILE}."
                    )
                for child in self.children(path):
                    yield from self.files(child, (*above, real))

    def _is_ignored_by_file(self, path: Path) -> bool | None:
        if not self._ignore_file.patterns:
            return None
        return self._ignore_file.check_file(self.name(path) + "/" * path.is_dir()).include

    def _is_ignored(self, path: Path) -> bool:
        if (own := self._is_ignored_by_file(path)) is not None:
            return own
        if matches(path, self._ignored):
            return True
        is_folder = os.access(path, os.X_OK) and path.is_dir()
        return is_folder and any(os.access(path / mark, os.F_OK) for mark in _MARKER_FILES)
