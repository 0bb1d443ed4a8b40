"""What all stored files share: the format's version, strict JSON and typed records."""

import json
from collections.abc import Hashable
from functools import cache
from typing import Any, TypeVar, cast

import pydantic_core
from pydantic import TypeAdapter, ValidationError

FORMAT_VERSION = 3

DAMAGE = (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError)
"""What parsing, migrating or loading a damaged file raises."""

T = TypeVar("T")

to_json = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=vars).encode
"""Encodes JSON values and records. pydantic's encoder would hide a NaN, and refuse half a surrogate pair."""

_adapter = cache(TypeAdapter)


def from_json(text: bytes) -> Any:
    """Parses JSON as `json.loads` does, in half the time."""
    try:
        return pydantic_core.from_json(text)
    except ValueError:  # It refuses deep nesting, and the half of a surrogate pair that an error may quote.
        return json.loads(text)


def load_record(record_type: type[T], fields: object) -> T:
    """Builds a dataclass from parsed JSON, and checks the types. A missing field takes its default."""
    return cast(T, _adapter(cast(Hashable, record_type)).validate_python(fields))


def pick(record: object, *names: str) -> dict[str, Any]:
    """Returns those attributes of a record, by name."""
    return {name: getattr(record, name) for name in names}


def describe_damage(error: Exception) -> str:
    """Says on one line what is wrong with a file, given one of `DAMAGE`."""
    if isinstance(error, ValidationError):
        fault = error.errors()[0]
        return f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}"
    return f"{error} is missing" if isinstance(error, KeyError) else str(error)
