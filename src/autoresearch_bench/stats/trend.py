"""Fits the slope and direction of one history of scores."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field

from autoresearch_bench.stats.decline import Points
from autoresearch_bench.stats.monitor import Direction, monitor


@dataclass(frozen=True)
class ScoreTrend:
    """The result of `compute_trend`."""

    slope: float
    """In score units per point, with the score's own sign."""
    direction: Direction
    significant: bool
    run_count: int
    """The number of points."""
    p_value: float | None = field(default=None, compare=False)
    """For `improving`, of the improvement; else of a worsening. None where no test was made."""


def compute_trend(
    scores: Iterable[float | Iterable[float]], *, maximize: bool = True, threshold: float | None = None
) -> ScoreTrend:
    """Fits a trend to `scores`, oldest first. Each is a number, or a list of independent replicates.

    With a `threshold`, of either sign, a slope beyond it decides in place of the significance test.
    """
    points = [_replicates(position, point) for position, point in enumerate(scores)]
    slope = slope_of(points)
    direction: Direction = "stable"
    p_value = None
    if threshold is None:
        for status in monitor(as_fitness(points, maximize), window=len(points)):
            direction, p_value = status.direction, status.p_value
    elif not math.isfinite(threshold):
        raise ValueError(f"The threshold should be a finite number (it is {threshold}).")
    elif abs(slope) > abs(threshold) and not math.isclose(abs(slope), abs(threshold)):
        direction = "improving" if (slope > 0) == maximize else "worsening"
    return ScoreTrend(slope, direction, direction != "stable", len(points), p_value)


def as_fitness(points: Points, maximize: bool) -> Points:
    """Negates scores that are minimised, so that higher is better."""
    return points if maximize else [[-score for score in point] for point in points]


def _replicates(position: int, point: float | Iterable[float]) -> list[float]:
    try:
        scores = [float(score) for score in (point if isinstance(point, Iterable) else [point])]
    except (TypeError, ValueError):
        scores = []
    if isinstance(point, str) or not scores or not all(map(math.isfinite, scores)):
        raise ValueError(
            f"Point {position} should be a finite number or a list of them (it is {point!r}). "
            "Leave out runs that have no score."
        )
    return scores


def slope_of(points: Points) -> float:
    """Returns the least-squares slope of the points' means."""
    means = [statistics.mean(point) for point in points]
    if len(means) < 2:
        return 0.0
    offsets = [position - (len(means) - 1) / 2 for position in range(len(means))]
    spread = sum(offset**2 for offset in offsets)
    return math.fsum(offset / spread * mean for offset, mean in zip(offsets, means, strict=True))
