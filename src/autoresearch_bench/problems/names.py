"""Reads the names by which users choose problems: ids, folders, and patterns of folders."""

import glob
import logging
import os
from collections.abc import Iterable
from pathlib import Path

from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.catalog import is_problem_folder, known_direction

logger = logging.getLogger(__name__)

_PATH_STARTS = (".", "/", "~")


def names_folder(name: str) -> bool:
    """Says whether a name is a folder's. An id goes before a folder of that name, which is `./NAME`."""
    if name.startswith(_PATH_STARTS):
        return True
    if not os.access(name, os.F_OK):
        return False
    if known_direction(name) is None:
        return True
    logger.warning(f"{name} is taken as a problem's id. For the folder of that name, write ./{name}.")
    return False


def expand_names(names: Iterable[str]) -> list[str]:
    """Replaces each pattern with the problems' folders that it matches. `!NAME` takes folders out again."""
    names = [name.strip() for name in names]
    found = [each for name in names if not name.startswith("!") for each in _matches(name)]
    for name in (name[1:] for name in names if name.startswith("!")):
        unwanted = {Path(each).expanduser().resolve() for each in _matches(name)}
        kept = [each for each in found if Path(each).expanduser().resolve() not in unwanted]
        if kept == found:
            raise BenchError(f"`!{name}` takes nothing out: the other names do not include it.")
        found = kept
    if not found:
        raise BenchError(f"`{','.join(names)}` leaves no problem.")
    return list(dict.fromkeys(found))


def _matches(name: str) -> list[str]:
    path = os.path.expanduser(name)  # noqa: PTH111  # A `Path` would lose the `./`.
    if glob.escape(name) == name or os.access(path, os.F_OK):
        return [name]
    folders = [each for each in sorted(glob.glob(path)) if Path(each).is_dir()]  # noqa: PTH207
    folders = [each for each in folders if Path(each).name != "__pycache__"]
    if not (problems := [each for each in folders if is_problem_folder(Path(each))]):
        raise BenchError(f"`{name}` matches no problem's folder.")
    if others := [each for each in folders if each not in problems]:
        logger.warning(f"`{name}` leaves out what holds no problem: {', '.join(others)}.")
    return [each if each.startswith(_PATH_STARTS) else f"./{each}" for each in problems]
