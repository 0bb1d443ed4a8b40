"""Writes the files that a command's flags name, and warns of the runs that it could not read."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import replacing, writing
from autoresearch_bench.store import BEST_PROGRAM, JOURNAL, MANIFEST, RESULT

logger = logging.getLogger(__name__)


@contextmanager
def report_file(path: Path) -> Iterator[BinaryIO]:
    """Yields the file to write. An older one of that name stays as it is until the new one is whole."""
    if path.name in (JOURNAL, RESULT, MANIFEST) or path.stem == BEST_PROGRAM:
        raise BenchError(f"{path} has the name of a run's own file. Give the report another name.")
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path, durable=True) as file:
        yield file
    logger.info(f"Wrote {path}")


def write_report(path: Path, pieces: Iterable[bytes]) -> None:
    with report_file(path) as file:
        file.writelines(pieces)


def warn_of_skipped(faults: Iterable[str]) -> None:
    for fault in faults:
        logger.warning(f"skipped: {fault}")
