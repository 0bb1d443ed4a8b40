"""What passes to and from a store. Times are milliseconds since the epoch, as MLflow has them."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Experiment(NamedTuple):
    id: str
    name: str
    is_deleted: bool
    artifact_uri: str


class Point(NamedTuple):
    metric: str
    value: float
    at: int
    step: int


@dataclass(frozen=True, kw_only=True)
class Trace:
    """One trial. Its times are those of its evaluation, since a journal does not say when a call began."""

    index: int
    name: str
    started_at: int
    ended_at: int
    error: str | None
    tags: dict[str, str]
    chat: tuple[Any, dict[str, str]] | None
    """The prompt's messages and the reply. None for a trial without a call."""
    tokens: tuple[int | None, int | None]
    """Of the prompt and of the reply."""
    code: str | None
    evaluation: dict[str, Any]


@dataclass(frozen=True)
class TrackedRun:
    id: str
    experiment_id: str
    status: str
    started_at: int
    ended_at: int | None
    is_deleted: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    """The last value of each."""
