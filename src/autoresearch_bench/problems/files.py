"""Reads the files that travel with an evaluator: its whole folder, less the ignore list."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems.side_files import References
from autoresearch_bench.problems.source import read_program
from autoresearch_bench.problems.tree import GENERATED, IGNORE_FILE, Tree, matches

MAX_FILES = 10_000
MAX_FOLDER_MB = 256
MAX_SIDE_FILES = 200
MAX_SIDE_MB = 4
"""Side files are copied for each evaluation that shares its process, so few of them travel."""

_IGNORED = f"{GENERATED} .* *.env"
_SETTINGS = "*.yaml* *.yml* *.toml *.ini *.cfg *.sh *config*.json *secret*.json *credential*.json"
_NOT_FOR_CANDIDATES = "spec.y*ml best_program* initial_programs outputs *config*.y*ml* configs"
_HOLDS_KEY = re.compile(r"""^llm:|api[_-]?key["']?\s*[:=]""", re.IGNORECASE | re.MULTILINE)
_OUTPUT_CHECKS = Path(__file__).parent / "builtin" / "output_checks.py"


class EvaluatorFiles(NamedTuple):
    contents: dict[str, bytes]
    """By relative path: Python source as `read_program` gives it, and all else byte for byte."""
    side_files: frozenset[str]
    """Those of them that stay out of the hash."""


def evaluator_files(
    folder: Path, entries: Iterable[str], shared_process: bool, ignored: str = ""
) -> EvaluatorFiles:
    """`entries` are the paths that the spec names, and `ignored` has further patterns to leave out.

    `shared_process` says that the evaluator runs in the candidate's process, so that candidates can read
    these files.
    """
    try:
        tree = Tree(folder, f"{_IGNORED} {ignored}")
        reader = _Reader(tree, References(entries, shared_process), shared_process)
        hashed, side_files = reader.read()
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}.") from error
    return EvaluatorFiles(dict(sorted((side_files | hashed).items())), frozenset(side_files.keys() - hashed))


class _Reader:
    def __init__(self, tree: Tree, references: References, shared_process: bool) -> None:
        self._tree, self._references, self._shared_process = tree, references, shared_process
        self._hashed: dict[str, bytes] = {}
        self._size = 0

    def read(self) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """The files that make the hash, and the side files."""
        folder = self._tree.root
        if self._shared_process and (program := folder / "initial_program.py").is_file():
            self._references.add_code(read_program(program))
        rest = self._tree.children(folder)
        # Each round reads files that may refer to more of the rest.
        while counting := set(filter(self._counts, rest)):
            rest = [entry for entry in rest if entry not in counting]
            for entry in sorted(counting):
                for path in self._tree.files(entry):
                    self._add(path)
        # Built-in problems, and copies of them, import one module that is not in their folder.
        if self._references.imports(_OUTPUT_CHECKS):
            self._hashed.setdefault(_OUTPUT_CHECKS.name, read_program(_OUTPUT_CHECKS).encode())
        return self._hashed, self._side_files(rest)

    def _counts(self, entry: Path) -> bool:
        return self._tree.is_asked_for(entry) or not self._references.is_side_file(entry)

    def _add(self, path: Path) -> None:
        self._size += path.stat().st_size
        if self._size > MAX_FOLDER_MB * 2**20:
            raise self._too_large(f"{MAX_FOLDER_MB} MB (reached at {path.name})")
        if len(self._hashed) >= MAX_FILES:
            raise self._too_large(f"{MAX_FILES:,} files")
        if path.suffix == ".py":
            source = read_program(path)
            self._references.add_code(source)
            self._hashed[self._tree.name(path)] = source.encode()
        elif not self._is_secret(path):
            self._hashed[self._tree.name(path)] = data = path.read_bytes()
            self._references.add_data(data)

    def _is_secret(self, path: Path) -> bool:
        if self._tree.is_asked_for(path):
            return False
        at_top = path.parent == self._tree.root
        if self._shared_process and at_top and matches(path, "config.yaml config.yml"):
            return True
        return matches(path, _SETTINGS) and holds_key(path.read_bytes())

    def _side_files(self, entries: list[Path]) -> dict[str, bytes]:
        """The smallest first, as far as they fit. Nothing refers to them, so none may stop a launch."""
        sizes: dict[Path, int] = {}
        for entry in filter(self._may_travel, entries):
            with suppress(OSError, BenchError):
                paths = islice(self._tree.files(entry), MAX_SIDE_FILES)
                sizes |= {path: path.stat().st_size for path in paths}
        contents, room = {}, MAX_SIDE_MB * 2**20
        for path in sorted(sizes, key=sizes.__getitem__)[:MAX_SIDE_FILES]:
            room -= sizes[path]
            with suppress(OSError):
                if room >= 0 and not holds_key(data := path.read_bytes()):
                    contents[self._tree.name(path)] = data
        return contents

    def _may_travel(self, entry: Path) -> bool:
        # A stray `random.py` would take the place of the module that the evaluator's libraries import.
        if entry.suffix == ".py" and entry.stem in sys.stdlib_module_names:
            return False
        return not (self._shared_process and matches(entry, _NOT_FOR_CANDIDATES))

    def _too_large(self, limit: str) -> BenchError:
        return BenchError(
            f"{self._tree.root} is past the limit of {limit} for a problem's folder. Move large data out of "
            "it, and grant its new place under `readable` in spec.yaml or with problem.readable=PATH. "
            f"List what the evaluator does not need in {IGNORE_FILE}."
        )


def holds_key(data: bytes) -> bool:
    # Without its zero bytes, UTF-16 can be searched like UTF-8.
    text = data.replace(b"\0", b"").decode(errors="ignore")
    return _HOLDS_KEY.search(text.lstrip("\ufeff")) is not None
