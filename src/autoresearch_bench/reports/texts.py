"""Changes every text in an analysis's records, as when private names are taken out of a report."""

from collections.abc import Callable, Mapping
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any, TypeVar, cast

T = TypeVar("T")


def map_texts(records: T, change: Callable[[str], str]) -> T:
    """Returns a copy of the records. Keys are changed too, since some are rows' labels."""
    change = cache(change)

    def copy(value: Any) -> Any:
        if isinstance(value, str):
            return change(value)
        if isinstance(value, Mapping):
            return {copy(key): copy(item) for key, item in value.items()}
        if isinstance(value, (list, tuple)):
            return type(value)(map(copy, value))
        if is_dataclass(value) and not isinstance(value, type):
            return replace(value, **{name: copy(item) for name, item in vars(value).items()})
        return value

    return cast(T, copy(records))
