"""The interface of a problem format's reader, and how the reader of a folder is found."""

from __future__ import annotations

import logging
from pathlib import Path
from typing import Protocol, runtime_checkable

from autoresearch_bench.config.settings import ProblemConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.plugins import PROBLEM_FORMATS
from autoresearch_bench.problems.definition import ProblemDefinition

logger = logging.getLogger(__name__)


@runtime_checkable
class ProblemReader(Protocol):
    """Reads folders of one layout. Its class is an entry point in `autoresearch_bench.problem_formats`."""

    def recognizes(self, folder: Path) -> bool:
        """Says whether the folder has this layout. Every reader is asked about every folder."""

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        """Reads the folder without running its code. Raises BenchError for a fault in it."""


def find_reader(folder: Path, name: str | None) -> ProblemReader:
    """Returns the reader of the named format or, without a name, the one that recognizes the folder."""
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise BenchError(f"{folder} {fault}. A problem is a folder that holds evaluator.py.")
    found = [name] if name else [each for each in PROBLEM_FORMATS.names() if _recognizes(each, folder)]
    if len(found) > 1:
        raise BenchError(
            f"{folder} fits the formats {' and '.join(found)}. Choose one with problem.format=NAME "
            "(`evaluate --format NAME`)."
        )
    if not found:
        inner = min(folder.glob("*/evaluator.py"), default=None)
        fix = f"Did you mean {inner.parent}?" if inner else "Add one that defines `evaluate`."
        raise BenchError(f"{folder} has no evaluator.py. {fix}")
    return _load(found[0])


def _load(name: str) -> ProblemReader:
    reader = PROBLEM_FORMATS.load(name)
    if not (isinstance(reader, type) and issubclass(reader, ProblemReader)):
        raise PROBLEM_FORMATS.error(name, "it should be a class with the methods `recognizes` and `read`")
    return reader()


def _recognizes(name: str, folder: Path) -> bool:
    try:
        reader = _load(name)
    except BenchError as error:  # One broken plug-in must not keep all other folders from loading.
        logger.warning(str(error))
        return False
    return reader.recognizes(folder)
