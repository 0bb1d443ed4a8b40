"""`bundle.json`: the hash of each file, and all that scores a problem besides its files."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from autoresearch_bench.bundle.study import Scorer
from autoresearch_bench.config.json_file import read_json
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import sha256_of
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.core.version import __version__
from autoresearch_bench.store.archive import INDEX, PROBLEMS, SWEEPS
from autoresearch_bench.store.files import DAMAGE, FORMAT_VERSION, describe_damage
from autoresearch_bench.store.migrations.chain import migrate, version_of

MAX_INDEX_MB = 512

_LITTER = (".DS_Store", "Thumbs.db", "__pycache__")
"""What looking at an unpacked bundle leaves in it."""


class PackedProblem(BaseModel):
    folder: str
    definition: Problem
    """Its evaluator's files are those of `folder`, and are not repeated here."""
    data_hash: str | None
    runs: list[str]
    """Their `run_id`s."""
    unhashed_files: list[str] = []
    """Files of `folder` that are no part of the evaluator."""


class Index(BaseModel):
    format_version: int = FORMAT_VERSION
    package_version: str = __version__
    problems: list[PackedProblem]
    files: dict[str, str]
    """The SHA-256 of each, by its path in the bundle."""

    def changed_files(self, root: Path) -> Iterator[str]:
        """One message for each file that is not as it was packed."""
        present = _files_under(root)
        for name, expected in self.files.items():
            if name not in present:
                yield f"{name} is missing."
            elif sha256_of(present[name]) != expected:
                yield f"{name} differs from its hash."
        for name in sorted(present.keys() - self.files.keys()):
            yield f"{name} was not in the bundle."

    def scorers(self, root: Path) -> dict[str, Scorer]:
        """By `run_id`. Only files that lie in the bundle are read, whatever the index names."""
        present = _files_under(root)
        scorers: dict[str, Scorer] = {}
        for packed in self.problems:
            prefix, problem = f"{packed.folder}/", packed.definition
            files = {
                name.removeprefix(prefix): path.read_bytes()
                for name, path in present.items()
                if name.startswith(prefix) and name.removeprefix(prefix) not in packed.unhashed_files
            }
            problem = replace(problem, evaluator=replace(problem.evaluator, files=files))
            scorers |= dict.fromkeys(packed.runs, Scorer(problem, packed.data_hash))
        return scorers


def read_index(root: Path) -> Index:
    fields: Any = read_json(root / INDEX, MAX_INDEX_MB)
    try:
        fields = migrate("index", fields, version_of(fields, root / INDEX))
        return Index.model_validate_json(json.dumps(fields))
    except DAMAGE as error:
        raise BenchError(f"{INDEX} is damaged ({describe_damage(error)}). Get another copy.") from None


def _files_under(root: Path) -> dict[str, Path]:
    paths = (path for folder in (SWEEPS, PROBLEMS) for path in (root / folder).rglob("*"))
    return {
        path.relative_to(root).as_posix(): path
        for path in paths
        if path.is_file() and not path.is_symlink() and set(_LITTER).isdisjoint(path.relative_to(root).parts)
    }
