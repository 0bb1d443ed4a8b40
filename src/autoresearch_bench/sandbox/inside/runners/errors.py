"""Describes an exception in words that help a model to mend its program."""

import errno
import json
import linecache
import os
import re
import sys
from traceback import walk_tb

from autoresearch_bench.sandbox.inside.protocol import EVALUATOR_FILE, FILES_MARK, PROGRAM_FILE
from autoresearch_bench.sandbox.inside.results import EvaluatorResult

_MAX_MESSAGE = 1000
_MAX_SOURCE = 200


class MissingFunctionError(Exception):
    pass


def program_raised(error: BaseException, code: str | None) -> EvaluatorResult:
    if failure := _from_program(error):
        return failure
    if out_of_memory(error):
        return EvaluatorResult("memory", error=place(error, code))
    return EvaluatorResult("crashed", error=describe(error, code))


def evaluator_raised(error: BaseException, code: str | None = None) -> EvaluatorResult:
    """Blames the evaluator, or the program `code` if that was the cause."""
    is_inside = line_in(PROGRAM_FILE, error) or _place_in_files(error, code)
    if code is not None and (_from_program(error) or is_inside or out_of_memory(error)):
        return program_raised(error, code)
    return EvaluatorResult("invalid", error=f"The evaluator raised {describe(error)}")


def _from_program(error: BaseException) -> EvaluatorResult | None:
    """Returns the failure that a stand-in attached to an exception from the program's process."""
    failure: EvaluatorResult | None = vars(error).get("program_failure")
    return failure


def evaluator_not_loaded(error: BaseException) -> EvaluatorResult:
    cause = f"{_message(error)}{_place_in_import(error) or place(error, None)}"
    return EvaluatorResult("invalid", error=f"The evaluator cannot be loaded: {cause}")


def _place_in_import(error: BaseException) -> str:
    """Names the innermost line in a module beside the evaluator. A suite's user has no evaluator.py."""
    folder = getattr(sys.modules.get("evaluator"), "__file__", "").rpartition("/")[0]
    for frame, line in reversed(list(walk_tb(error.__traceback__))):
        if folder and (file := frame.f_code.co_filename).startswith(f"{folder}/"):
            return f" ({os.path.relpath(file, folder)}, line {line})"
    return ""


def out_of_memory(error: BaseException) -> bool:
    return (
        isinstance(error, MemoryError)
        or (isinstance(error, OSError) and error.errno == errno.ENOMEM)
        or (isinstance(error, ImportError) and "failed to map segment" in str(error))
    )


def line_in(filename: str, error: BaseException) -> int | None:
    """The innermost line of that file through which the exception passed."""
    if isinstance(error, SyntaxError) and error.filename == filename:
        return error.lineno
    frames = walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename.rpartition("/")[2] == filename]
    return lines[-1] if lines else None


def describe(error: BaseException, code: str | None = None) -> str:
    return _message(error) + ("" if isinstance(error, MissingFunctionError) else place(error, code))


def _message(error: BaseException) -> str:
    if isinstance(error, MissingFunctionError):
        return str(error)
    try:
        message = str(error.msg if isinstance(error, SyntaxError) else error)[:_MAX_MESSAGE]
    except Exception:
        message = ""
    name = type(error).__name__
    return f"{name}: {message}" if message else name


def place(error: BaseException, code: str | None) -> str:
    if code is not None and code.startswith(FILES_MARK):
        if found := _place_in_files(error, code):
            return found
    elif code is not None and (line := line_in(PROGRAM_FILE, error)):
        source = "".join(re.split(r"\r\n|\r|\n", code)[line - 1 : line]).strip()[:_MAX_SOURCE]
        return f" (line {line}: {source})"
    # The evaluator's source is not quoted: it may hold the reference value, and this text reaches prompts.
    if line := line_in(EVALUATOR_FILE, error):
        return f" ({EVALUATOR_FILE}, line {line})"
    return ""


def _place_in_files(error: BaseException, code: str | None) -> str:
    """Names the innermost line that the exception passed in a program of several files."""
    if code is None or not code.startswith(FILES_MARK):
        return ""
    paths = json.loads(code.partition("\n")[0].removeprefix(FILES_MARK))
    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename and error.lineno:
        places.append((error.filename, error.lineno))
    for file, line in reversed(places):
        if (path := os.path.normpath(file).partition("/scratch/")[2]) in paths:
            return f" ({path}, line {line}: {linecache.getline(file, line).strip()[:_MAX_SOURCE]})"
    return ""
