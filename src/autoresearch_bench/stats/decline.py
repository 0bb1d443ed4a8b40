"""Tests whether the newest points of a history have declined. A point is a list of replicates.

A t-test on the points' medians looks for a slope, and for a step at each point. A busy night moves all of a
point's seeds together, so the noise is that between points. Medians miss a minority of runs that fail, so
Fisher's exact test looks for a rise in the share of failures.
"""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache
from itertools import combinations
from typing import NamedTuple

import numpy as np

from autoresearch_bench.stats.significance import Array

Points = Sequence[Sequence[float]]

DECLINE_LEVEL = 0.035
NO_SCORE = -math.inf
"""The fitness of a run without a score, which ranks last."""
FAILURE_DEVIATIONS = 6
"""A score this many deviations below the reference counts as a failure."""

_NOISE_POINTS = 30
"""So many points before the window help to estimate the noise between points."""
_FEW_POINTS = 4
_MAX_SEED_FREEDOM = 8
_MAX_PAIRED_SEEDS = 30


class Point:
    """One point's fitness values, with the summaries that each test of it needs."""

    def __init__(self, scores: Sequence[float]) -> None:
        self.scores = sorted(scores)
        self.median = statistics.median(scores)
        self.median_variance = (1 if len(scores) < 3 else 1.45) / len(scores)
        """In units of the variance between seeds."""
        self.finite = finite = [score for score in self.scores if score != NO_SCORE]
        self.freedom = max(len(finite) - 1, 0)
        self.gaps = [b - a for a, b in combinations(finite[:: len(finite) // _MAX_PAIRED_SEEDS + 1], 2)]

    def count_below(self, limit: float) -> int:
        return sum(score < limit for score in self.scores)


class Decline(NamedTuple):
    p_value: float
    """Corrected for the shapes that were tried, and for testing again at each new point."""
    span: int
    """How many of the newest points have declined."""
    is_outlier: bool = False
    """The fall rests on one score, or on failures that are no rarer before it. It needs another point."""


def find_decline(
    history: Sequence[Point], window: int, looks: int, span: int | None = None
) -> Decline | None:
    """Returns the clearest decline in the window that lasts to its end, or None if there can be no test.

    `looks` counts the points of the series so far. With a `span`, only a step in that many points is tried.
    """
    points = history[-window:]
    if len(points) < 2:
        return None
    if points[-1].median == NO_SCORE and all(point.scores[0] != NO_SCORE for point in points[:-1]):
        return Decline(0.0, 1)
    correction = _correction(looks)
    spans = [span] if span else range(1, len(points))
    deviation = seed_deviation(points)
    medians = _medians(history[-window - _NOISE_POINTS :])
    shift = _test_medians(points, medians, deviation, span)
    if shift is None:
        return None
    limit = failure_limit(points[: -shift.span], deviation)
    if any(point.scores[0] < limit for point in points[: -shift.span]) and points[-1].median < limit:
        # Runs have failed before, so chance alone can make most of a point's runs fail.
        is_usual = _failures_p_value(points, shift.span, limit) * correction > DECLINE_LEVEL
        shift = shift._replace(is_outlier=shift.is_outlier or is_usual)
    found = [shift]
    if deviation and points[-1].scores[0] < limit:
        found += [Decline(_failures_p_value(points, size, limit), size) for size in spans]
    found = [it._replace(p_value=min(it.p_value * correction, 1.0)) for it in found]
    return min(found, key=lambda it: (it.p_value > DECLINE_LEVEL, it.is_outlier, it.p_value))


def _correction(looks: int) -> float:
    """Returns the factor on a p-value, which is calibrated by scripts/simulate_trends.py.

    It starts low, since a short history needs the power and has few shapes to try.
    """
    return min(max(0.625 * (looks - 2) ** 2, 2.2), 3 * looks, 250)


def has_recovered(reference: Sequence[Point], fallen: Sequence[Point], newest: Point) -> bool:
    """Says whether `newest` is within the noise of the reference, and nearer to it than to the fallen."""
    *medians, latest = _medians([*reference, *fallen, newest])
    before, after = medians[: len(reference)], medians[len(reference) :]
    deviation, level = seed_deviation([*reference, newest]), statistics.fmean(before)
    tolerance = max(level - statistics.median(after), 0) / 2
    if len(before) > 1 or deviation:
        between = _squares(before) / max(len(before) - 1, 1)
        tolerance = min(tolerance, 3 * max(math.sqrt(between), deviation))
    limit = failure_limit(reference, deviation)
    usual, since, now = (_share_below(points, limit) for points in (reference, fallen, [newest]))
    return latest >= level - tolerance - 1e-14 and now <= max(usual, (usual + since) / 2)


def seed_deviation(points: Sequence[Point]) -> float:
    """Returns the pooled deviation between seeds, without the outliers that would hide a fall."""
    groups = [point.finite for point in points if len(point.finite) > 1]
    if groups and len(points) >= _FEW_POINTS:
        gaps = sorted(gap for point in points for gap in point.gaps)
        # Of normal scores, this gap is 1.5 deviations. Ties can make it zero.
        reach = 4 * gaps[int(0.7 * len(gaps))] or math.inf
        groups = [[it for it in group if abs(it - group[len(group) // 2]) <= reach] for group in groups]
    return math.sqrt(sum(map(_squares, groups)) / max(sum(len(group) - 1 for group in groups), 1))


def failure_limit(reference: Sequence[Point], deviation: float) -> float:
    """Returns the fitness below which a run counts as a failure."""
    medians = [point.finite[len(point.finite) // 2] for point in reference if point.finite] or [0.0]
    centre = statistics.median(medians)
    between = 1.5 * statistics.median(abs(median - centre) for median in medians)
    return centre - FAILURE_DEVIATIONS * math.hypot(deviation, max(between, deviation))


def change_point(points: Points) -> int:
    """Returns the index of the point where the best-fitting step or slope begins."""
    means = np.array([statistics.mean(point) for point in points], dtype=np.float64)
    best = int(np.argmax(_shapes(len(points)) @ (means / (np.abs(means).max() or 1))))
    return len(points) - best if best else 1


def _test_medians(
    points: Sequence[Point], medians: Sequence[float], deviation: float, span: int | None
) -> Decline | None:
    """Runs a t-test of each shape on the window's medians. `medians` begins with those before the window."""
    from scipy.special import stdtr

    count = len(points)
    levels, steps = np.array(medians[-count:]), np.diff(medians[:-count])
    seed_freedom = min(sum(point.freedom for point in points), _MAX_SEED_FREEDOM)
    # Successive differences overlap, so each is worth two thirds of a degree of freedom.
    freedom = count - 2 + len(steps) * 2 / 3
    if not freedom + seed_freedom:
        return None
    shapes = _shapes(count)
    fits = shapes @ (levels - levels.mean())
    residual = _squares(medians[-count:]) - fits**2 + steps @ steps / 3
    own = deviation**2 * np.array([point.median_variance for point in points])
    # A short history cannot show the noise that a point's seeds share. So some is assumed, which fades
    # as the history grows.
    assumed = 2 * deviation**2 / (1 + freedom**1.5)
    if count < _FEW_POINTS:
        # Skewed scores mostly understate their deviation, and many seeds cannot make up for few points.
        assumed = max(assumed, min(seed_freedom / 3, 2) * deviation**2)
    shared = assumed + np.maximum(residual / (freedom or math.inf) - own.mean(), 0)
    p_values = stdtr(freedom + seed_freedom, -fits / np.sqrt(shared + shapes**2 @ own + 1e-30))
    for shape in [span] if span else map(int, np.argsort(p_values, kind="stable")):
        size = shape or count - 1
        before = statistics.fmean(medians[-count:-size])
        limit = before - (before - statistics.fmean(medians[-size:])) / 3
        # One bad point among good ones is no step.
        if medians[-1] < limit and (not shape or medians[-size] < limit):
            support = sum(point.count_below(limit) for point in points[-size:])
            return Decline(float(p_values[shape]), size, is_outlier=support < 2)
    return Decline(max(float(p_values.min()), 0.5), span or 1)


def _failures_p_value(points: Sequence[Point], span: int, limit: float) -> float:
    """Runs Fisher's exact test for more scores below `limit` in the last `span` points than before."""
    low, sizes = [point.count_below(limit) for point in points], [len(point.scores) for point in points]
    failures, total, drawn = sum(low), sum(sizes), sum(sizes[-span:])
    as_many = range(sum(low[-span:]), min(failures, drawn) + 1)
    ways = sum(math.comb(failures, k) * math.comb(total - failures, drawn - k) for k in as_many)
    return ways / math.comb(total, drawn)


def _medians(points: Sequence[Point]) -> list[float]:
    """Returns the points' medians. One that has no score lies below the lowest score by the scores' range."""
    ends = [point.finite[end] for point in points if point.finite for end in (0, -1)] or [0.0]
    last_place = min(ends) - (max(ends) - min(ends) or 1)
    return [max(point.median, last_place) for point in points]


@lru_cache(maxsize=64)
def _shapes(count: int) -> Array:
    """Returns the declines to look for, as unit rows: a slope, then in row k a step in the last k points."""
    order = np.arange(count, dtype=np.float64)
    shapes = -np.stack([order, *(order >= count - span for span in range(1, count))])
    shapes -= shapes.mean(axis=1, keepdims=True)
    unit: Array = shapes / np.linalg.norm(shapes, axis=1, keepdims=True)
    return unit


def _share_below(points: Sequence[Point], limit: float) -> float:
    return sum(point.count_below(limit) for point in points) / sum(len(point.scores) for point in points)


def _squares(values: Sequence[float]) -> float:
    """Returns the sum of squared deviations from the mean."""
    mean = sum(values) / len(values)
    return sum((value - mean) ** 2 for value in values)
