"""The files in an evaluator's scratch folder through which its processes reach the host.

A subprocess inherits no descriptor and may lose its environment, but it can always open a file.
"""

import json
import os
import sys
from functools import cache
from typing import Any, NamedTuple

from autoresearch_bench.sandbox.inside.protocol import CROSSED, CROSSED_TICK_S

FOLDER = ".apart"
SETTINGS = f"{FOLDER}/settings"
TEXT = f"{FOLDER}/text"
"""The program's real text. Its own file holds the stand-in."""
TEXT_WAS_READ = f"{FOLDER}/read"
REQUESTS = "requests"
"""A FIFO in `FOLDER`. A name on it asks for a program's process behind the FIFOs NAME.calls, NAME.answers."""
FROM_JOB, FROM_CHILD = "j", "c"
"""The first letter of such a name says which of the evaluator's processes asks."""
NOTES = ".notes"
"""Lines of JSON, each with a kind and a text."""

RAISED, EXITED, CHANGED, FAILED, REFUSED = "raised", "exited", "changed", "failed", "refused"

scratch = ""


class Settings(NamedTuple):
    program_file: str
    own_files: list[str]
    """The evaluator's Python files."""
    in_place: list[str] | None
    """The changes to arguments that are copied back. None copies back all, and notes them."""
    library: str
    """A folder from which a subprocess can import this package."""


def enter(folder: str) -> None:
    global scratch
    scratch = folder


def path(name: str) -> str:
    return f"{scratch}/{name}"


@cache
def settings() -> Settings:
    with open(path(SETTINGS), "rb") as file:  # noqa: PTH123  # pathlib would slow each subprocess's start
        return Settings(*json.load(file))


def append(name: str, data: bytes) -> None:
    descriptor = os.open(path(name), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    os.write(descriptor, data)
    os.close(descriptor)


def note(kind: str, text: str = "") -> None:
    append(NOTES, json.dumps([kind, text]).encode() + b"\n")


def note_crossing(seconds: float) -> float:
    """Adds whole ticks to the time spent crossing, and returns the rest."""
    ticks, rest = divmod(seconds, CROSSED_TICK_S)
    append(CROSSED, bytes(int(ticks)))
    return rest


def is_library_file(name: str) -> bool:
    """Says whether code of this file name is installed, and so neither the evaluator's nor the program's."""
    return name.startswith(("/", "<frozen ")) and not name.startswith(f"{scratch}/")


def is_library(definition: Any) -> bool:
    """Says whether a class or function belongs to an installed module."""
    name = getattr(definition, "__module__", None)
    module = sys.modules.get(name) if isinstance(name, str) and name != "__main__" else None
    return module is not None and is_library_file(getattr(module, "__file__", None) or "/")
