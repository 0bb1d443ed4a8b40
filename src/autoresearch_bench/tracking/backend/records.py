"""The records that are written to and read from a store. Times are milliseconds since the epoch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple


class Experiment(NamedTuple):
    id: str
    name: str
    is_deleted: bool
    artifact_uri: str


class MetricPoint(NamedTuple):
    metric: str
    value: float
    at: int
    step: int


@dataclass(frozen=True)
class TrackedRun:
    """A run as MLflow holds it."""

    id: str
    experiment_id: str
    status: str
    started_at: int
    ended_at: int | None
    is_deleted: bool = False
    tags: dict[str, str] = field(default_factory=dict)
    params: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)
    """The last value of each metric."""
