"""Reads a bundle through `bundle.json`, which holds each file's hash and each problem's definition."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel

from autoresearch_bench.config import read_json
from autoresearch_bench.core import BenchError, Problem, sha256_of
from autoresearch_bench.store import (
    DAMAGE,
    FORMAT_VERSION,
    INDEX,
    METHODS,
    PROBLEMS,
    SWEEPS,
    RunResult,
    describe_damage,
)
from autoresearch_bench.store.migrations import migrate_file
from autoresearch_bench.version import __version__

MAX_INDEX_MB = 512
MAX_PROBLEM_MB = 512

_LITTER = {".DS_Store", "Thumbs.db", "__pycache__"}
"""What looking at an unpacked bundle leaves in it."""


class PackedProblem(BaseModel):
    """A problem's definition, and where the bundle has its files."""

    folder: str
    definition: Problem
    """Its evaluator's files are those of `folder`, and are not repeated here."""
    data_hash: str | None
    runs: list[str]
    """Their `run_id`s."""
    unhashed_files: list[str] = []
    """Files of `folder` that are no part of the evaluator."""


class Index(BaseModel):
    """The content of `bundle.json`."""

    format_version: int = FORMAT_VERSION
    package_version: str = __version__
    problems: list[PackedProblem]
    methods: dict[str, list[str]] = {}
    """For each folder of the user's code, the `run_id`s of the runs that it made."""
    files: dict[str, str]
    """The SHA-256 of each, by its path in the bundle."""


class Bundle:
    """An unpacked bundle. Only files that lie in it are read, whatever its index names."""

    def __init__(self, root: Path) -> None:
        self.sweeps = root / SWEEPS
        fields = read_json(root / INDEX, MAX_INDEX_MB)
        try:
            self.index = Index.model_validate_json(json.dumps(migrate_file("index", fields, root / INDEX)))
        except DAMAGE as error:
            raise BenchError(f"{INDEX} is damaged ({describe_damage(error)}). Get another copy.") from None
        paths = {
            it.relative_to(root): it for top in (SWEEPS, PROBLEMS, METHODS) for it in (root / top).rglob("*")
        }
        self._files = {
            name.as_posix(): path
            for name, path in paths.items()
            if path.is_file() and not path.is_symlink() and _LITTER.isdisjoint(name.parts)
        }
        problems = map(self._with_files, self.index.problems)
        self._problems = {run_id: packed for packed in problems for run_id in packed.runs}

    def changed_files(self) -> Iterator[str]:
        """Yields a message for each file that is not as it was packed."""
        for name, expected in self.index.files.items():
            if name not in self._files:
                yield f"{name} is missing."
            elif sha256_of(self._files[name]) != expected:
                yield f"{name} differs from its hash."
        for name in sorted(self._files.keys() - self.index.files.keys()):
            yield f"{name} was not in the bundle."

    def original(self, run: RunResult) -> PackedProblem:
        """Returns the problem that was packed for the run, with its evaluator's files."""
        if run.run_id not in self._problems:
            raise BenchError(f"{INDEX} names no problem for this run.")
        return self._problems[run.run_id]

    def source_of(self, copy: Path) -> str | None:
        """Returns the problem's folder that `copy` was copied from, known by its name or else its files.

        A folder with a spec.yaml is a problem of its own, and no copy.
        """
        if any(copy.glob("spec.y*ml")):
            return None
        folders = {packed.folder: packed.definition.evaluator.files for packed in self._problems.values()}
        if (named := f"{PROBLEMS}/{copy.resolve().name}") in folders:
            return named
        alike = [
            folder
            for folder, files in folders.items()
            if files and all((copy / name).is_file() for name in files)
        ]
        if len(alike) > 1:
            raise BenchError(
                f"{copy} could be a copy of {' or '.join(sorted(alike))}. Give it the name of that folder."
            )
        return alike[0] if alike else None

    def _with_files(self, packed: PackedProblem) -> PackedProblem:
        prefix, problem = f"{packed.folder}/", packed.definition
        paths = {
            name.removeprefix(prefix): path
            for name, path in self._files.items()
            if name.startswith(prefix) and name.removeprefix(prefix) not in packed.unhashed_files
        }
        if sum(path.stat().st_size for path in paths.values()) > MAX_PROBLEM_MB << 20:
            raise BenchError(f"The bundle's {packed.folder} is past the limit of {MAX_PROBLEM_MB} MB.")
        files = {name: path.read_bytes() for name, path in paths.items()}
        problem = replace(problem, evaluator=replace(problem.evaluator, files=files))
        return packed.model_copy(update={"definition": problem})
