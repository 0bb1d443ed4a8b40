"""Small helpers that several packages use."""

from collections.abc import Callable, Hashable, Iterable
from datetime import datetime, timezone
from typing import TypeVar

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups
