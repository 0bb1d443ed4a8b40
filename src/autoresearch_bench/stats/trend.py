"""Fits the slope and direction of one history of scores."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from autoresearch_bench.stats.decline import DECLINE_LEVEL, Points, change_point, decline_p_value

Direction = Literal["improving", "worsening", "stable"]


@dataclass(frozen=True)
class ScoreTrend:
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
    slope = _slope([statistics.mean(point) for point in points])
    direction: Direction = "stable"
    p_value = None
    if threshold is None:
        direction, p_value = _test_direction(as_fitness(points, maximize))
    elif not math.isfinite(threshold):
        raise ValueError(f"The threshold should be a finite number (it is {threshold}).")
    elif abs(slope) > abs(threshold) and not math.isclose(abs(slope), abs(threshold)):
        direction = "improving" if (slope > 0) == maximize else "worsening"
    return ScoreTrend(slope, direction, direction != "stable", len(points), p_value)


def as_fitness(points: Points, maximize: bool) -> Points:
    """Negates scores that are minimised, so that higher is better."""
    return points if maximize else [[-score for score in point] for point in points]


def _test_direction(fitness: Points) -> tuple[Direction, float | None]:
    mirrored = as_fitness(fitness, maximize=False)
    decline, rise = decline_p_value(fitness), decline_p_value(mirrored)
    if decline is None or rise is None or min(decline, rise) > DECLINE_LEVEL:
        return "stable", decline
    if max(decline, rise) <= DECLINE_LEVEL:
        # It has done both, and the later change is the news.
        has_declined = change_point(fitness) >= change_point(mirrored)
    else:
        has_declined = decline <= DECLINE_LEVEL
    return ("worsening", decline) if has_declined else ("improving", rise)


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


def _slope(means: list[float]) -> float:
    if len(means) < 2:
        return 0.0
    offsets = [position - (len(means) - 1) / 2 for position in range(len(means))]
    spread = sum(offset**2 for offset in offsets)
    return math.fsum(offset / spread * mean for offset, mean in zip(offsets, means, strict=True))
