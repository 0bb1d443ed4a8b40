"""Validates a sampler's width and its requests, and finds the line of its code that caused an error."""

import json
import sys
import traceback
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from autoresearch_bench.config import suggest
from autoresearch_bench.core import BenchError, Candidate, Mode, Program, Proposal, Question
from autoresearch_bench.samplers.base import Sampler

_RESERVED_PARAMETERS = frozenset({"model", "messages", "input", "n", "stream"})
_LIBRARIES = (str(Path(__file__).parents[1]), str(Path(json.__file__).parents[1]), "<frozen")


def check_width(sampler: Sampler) -> None:
    if type(sampler.width) is not int or sampler.width < 1:
        raise BenchError(
            f"{type(sampler).__name__}.width should be an integer of 1 or more (it is {sampler.width!r})."
        )


def check_request(request: object, models: Collection[str] | None = None) -> None:
    """Raises `BenchError` if the request is malformed. Without `models`, any model's name is accepted."""
    if not isinstance(request, (Proposal, Question, Candidate)):
        raise BenchError(
            f"The sampler's `ask` returned a {type(request).__name__}. "
            "Return Proposal(parents=[...]), a Question, a Candidate, or None to wait."
        )
    for name, value in vars(request).items():
        if error := _field_error(name, value, models):
            raise BenchError(f"The sampler asked for a {request.kind} whose `{name}` {error}")


def error_location(error: Exception, sampler: Sampler) -> str:
    """Returns ` at FILE, line N` for the sampler's own line that led to the error, or an empty string."""
    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    # A bad request is found while the generator stands at the `yield` that gave it.
    generator: Any = sampler._search_generator
    while isinstance(error, BenchError) and getattr(generator, "gi_frame", None):
        places.append((generator.gi_frame.f_code.co_filename, generator.gi_frame.f_lineno))
        generator = generator.gi_yieldfrom
    own_file = getattr(sys.modules.get(type(sampler).__module__), "__file__", None)
    for file, line in reversed(places):
        is_library = file.startswith(_LIBRARIES) or "-packages/" in file or file == "<string>"
        if file == own_file or not is_library:
            return f" at {file}, line {line}"
    return ""


def _field_error(name: str, value: Any, models: Collection[str] | None) -> str | None:
    match name:
        case "parents" | "inspirations":
            return _list_error(value, Program)
        case "errors":
            return _list_error(value, str)
        case "code" if not isinstance(value, str):
            return f"is a {type(value).__name__}, and not the text of a program."
        case "instructions" if not isinstance(value, (str, type(None))):
            return "is not text."
        case "show_scores" if not isinstance(value, bool):
            return f"is {value!r}. It should be True or False."
        case "mode" if value not in (None, *get_args(Mode)):
            return f"is {value!r}. {suggest(str(value), get_args(Mode))}"
        case "model" if not isinstance(value, (str, type(None))):
            return "is not the name of one of the run's models."
        case "model" if value is not None and models is not None and value not in models:
            return (
                f"is `{value}`, which the run does not have. {suggest(value, models)} "
                f"To add it, write +model@models.{value}=vllm models.{value}.name=NAME"
            )
        case "messages" if value is not None:
            return _messages_error(value)
        case "prompt" if not isinstance(value, str):
            return _messages_error(value)
        case "sampling":
            return _sampling_error(value)
    return None


def _list_error(items: object, kind: type) -> str | None:
    if isinstance(items, str) or not isinstance(items, Sequence):
        return f"is a {type(items).__name__}. It should be a list."
    wrong = [type(item).__name__ for item in items if not isinstance(item, kind)]
    return f"holds a {wrong[0]}, not a {kind.__name__}." if wrong else None


def _messages_error(messages: Any) -> str | None:
    if _list_error(messages, dict) or not messages or not all("role" in message for message in messages):
        return "is not a list of messages such as [{'role': 'user', 'content': '...'}]."
    return _json_error(list(messages))


def _sampling_error(sampling: object) -> str | None:
    if not isinstance(sampling, Mapping) or not all(isinstance(key, str) for key in sampling):
        return "is not a dict such as {'temperature': 1.0}."
    if reserved := sorted(_RESERVED_PARAMETERS.intersection(sampling)):
        return f"sets `{reserved[0]}`, which belongs to the run. Remove it."
    return _json_error(dict(sampling))


def _json_error(value: object) -> str | None:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError) as error:
        return f"cannot be sent as JSON: {error}."
    return None
