"""Shows an evaluator the program's real text, and keeps it from running that text.

The program's file holds only a stand-in, so whatever runs the file runs none of the program. Python's `open`
gives the real text instead. From then on, an audit hook refuses the ways in which a text can be run. This
guards an honest evaluator against its own habits: the program has no code in this process to get round it.
"""

import builtins
import io
import os
import sys
import tokenize
from contextlib import suppress
from functools import cache
from types import FrameType
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.apart import workplace

_STAND_IN = """\
# This file stands in for the program, which runs in another process.
__import__("sys").path.insert(0, {library!r})
__import__("importlib").import_module("{package}.stand_ins").fill(globals(), {scratch!r})
"""
_STARTS = {"subprocess.Popen", "os.system", "os.exec", "os.posix_spawn", "os.spawn"}
_STARTERS = {"subprocess", "os", "asyncio", "concurrent", "threading"}
"""Modules that start a process on behalf of their caller."""

_open = io.open
_holding_program: set[str] = set()
"""The file names under which the program's text was last compiled."""


def stand_in(library: str, scratch: str) -> bytes:
    return _STAND_IN.format(library=library, package=__package__, scratch=scratch).encode()


def refuse(cause: str) -> NoReturn:
    """Fails the evaluation, whatever the evaluator does with this exception."""
    workplace.note(workplace.REFUSED, cause)
    raise PermissionError(f"The evaluator {cause}, which needs `isolation: shared`.")


def guard(scratch: str) -> None:
    """Prepares one of the evaluator's processes."""
    workplace.enter(scratch)
    was_read = os.access(workplace.path(workplace.TEXT_WAS_READ), os.F_OK)
    if not workplace.settings().program_file.endswith(".py") or was_read:
        _watch()
    builtins.open = io.open = vars(tokenize)["_builtin_open"] = _open_real_text


def _open_real_text(file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
    # A copy of the file stays a stand-in, and can be loaded like it.
    if mode in ("r", "rt", "rb") and _is_stand_in(file) and _package_of(sys._getframe(1)) != "shutil":
        workplace.append(workplace.TEXT_WAS_READ, b"")
        _watch()
        file = workplace.path(workplace.TEXT)
    return _open(file, mode, *args, **kwargs)


def _is_stand_in(file: Any) -> bool:
    expected = stand_in(workplace.settings().library, workplace.scratch)
    with suppress(OSError, TypeError, ValueError):
        return os.stat(os.fspath(file)).st_size == len(expected) and _read(file) == expected  # noqa: PTH116
    return False


@cache
def _watch() -> None:
    _program_lines()
    sys.addaudithook(_audit)


def _audit(event: str, details: tuple[Any, ...]) -> None:
    if event == "compile":
        source, name = details[0], str(details[1])
        is_generated = name.startswith("<") and _is_library(sys._getframe().f_back)
        holds = _holds_program(source, name, is_generated)
        (_holding_program.add if holds else _holding_program.discard)(name)
    elif event == "exec":
        caller = sys._getframe().f_back
        # An evaluator's own `exec` or `eval` may run any part of the text, however it was changed.
        if (caller and not _is_library(caller)) or getattr(details[0], "co_filename", "") in _holding_program:
            refuse("executes the program's text")
    elif event in _STARTS and not _is_harmless(event, details, sys._getframe().f_back):
        refuse("builds or runs the program with another tool")


def _holds_program(source: Any, name: str, is_generated: bool) -> bool:
    """Says whether a source has lines of the program. What a library generates may have one by chance."""
    if source is None:  # the script that this Python was started with
        try:
            source = _read(name)
        except OSError:
            return True
    if not isinstance(source, bytes):
        return False
    lines, (every, unique) = _lines(source), _program_lines()
    is_own = name.removeprefix(f"{workplace.scratch}/") in workplace.settings().own_files
    if every and every <= lines and (unique or not is_own):
        return True
    return not (is_generated or workplace.is_library_file(name) or unique.isdisjoint(lines))


@cache
def _program_lines() -> tuple[set[bytes], set[bytes]]:
    """Returns the program's lines, and those of them that the evaluator's own files lack."""
    every = _lines(_read(workplace.path(workplace.TEXT)))
    unique = set(every)
    for name in workplace.settings().own_files:
        with suppress(OSError):
            unique -= _lines(_read(workplace.path(name)))
    return every, unique


def _is_harmless(event: str, details: tuple[Any, ...], caller: FrameType | None) -> bool:
    """Says whether a new process is a Python that is guarded too, or a library's look at the system."""
    if not workplace.settings().program_file.endswith(".py"):
        return False
    while caller and _package_of(caller) in _STARTERS:
        caller = caller.f_back
    if _is_library(caller) and workplace.scratch not in str(details[:2]):
        return True
    if event in ("os.system", "os.spawn"):
        return False
    import shutil

    executable, words, env = details[0], details[1], details[-1] or os.environ
    is_python = os.path.realpath(shutil.which(executable) or "") == os.path.realpath(sys.executable)
    is_guarded = workplace.settings().library in env.get("PYTHONPATH", "")
    return is_python and is_guarded and {"-I", "-E", "-S"}.isdisjoint(words)


def _is_library(frame: FrameType | None) -> bool:
    return frame is not None and workplace.is_library_file(frame.f_code.co_filename)


def _package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _lines(source: bytes) -> set[bytes]:
    return {line for line in map(bytes.strip, source.splitlines()) if line and not line.startswith(b"#")}


def _read(file: Any) -> bytes:
    with _open(file, "rb") as opened:
        return opened.read()
