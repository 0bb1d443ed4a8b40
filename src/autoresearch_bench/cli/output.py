"""Writes the files that a command's flags name, and warns of the runs that it could not read."""

import logging
from collections.abc import Iterable
from pathlib import Path

from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import writing
from autoresearch_bench.store import BEST_PROGRAM, JOURNAL, MANIFEST, RESULT

logger = logging.getLogger(__name__)


def write_report(path: Path, pieces: Iterable[bytes]) -> None:
    if path.name in (JOURNAL, RESULT, MANIFEST) or path.stem == BEST_PROGRAM:
        raise BenchError(f"{path} has the name of a run's own file. Give the report another name.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.writelines(pieces)
    logger.info(f"Wrote {path}")


def warn_of_skipped(faults: Iterable[str]) -> None:
    for fault in faults:
        logger.warning(f"skipped: {fault}")
