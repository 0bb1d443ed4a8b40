"""What the meter hands to a model's pool, and what it gets back."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.queues import Priority


@dataclass(frozen=True, kw_only=True)
class ChatRequest:
    body: dict[str, Any]
    probe: dict[str, Any]
    """A minimal body with the run's settings. A server that answers it is well, and accepts them."""
    priority: Priority
    wanted: Callable[[], bool]
    """Asked just before each attempt. Once it is false, nothing more is sent."""
    on_overspend: Callable[[Literal["probe", "fault"], Reply], None]
    """Told at once of whatever was billed on this request's behalf and is not its reply."""


class Exchange(NamedTuple):
    body: dict[str, Any]
    """As it was sent in the end, which may be with another seed or as a stream."""
    reply: Reply
