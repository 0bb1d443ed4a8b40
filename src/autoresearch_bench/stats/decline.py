"""Whether scores fall by more than chance. A history is a list of points, each a list of replicates.

If nothing changed, every order of the scores is as likely as the one seen. So the test shuffles them, and
asks how often a shuffle falls as clearly as the history does: along a slope, or in a step at any point.
That holds at any scale and for any shape of noise. Falls are measured on the scores and on their ranks,
since one failed run among the scores would hide any other change.

Shuffling takes a point's seeds as independent, but a busy night moves them all together. So where points have
several seeds, the fall must also stand out from the noise between the points' means.
"""

from __future__ import annotations

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

Points = Sequence[Sequence[float]]
Array = NDArray[np.float64]

LEVEL = 0.035
"""The chance of calling a flat series worsening. It leaves room below 5% for the t-test's assumptions."""
LEVEL_BETWEEN_POINTS = 0.05
FEW_SCORES = 6
FEW_POINTS = 4
"""With fewer, the noise between points cannot be estimated."""

_SHUFFLES_PER_BLOCK = 500


def p_of_fall(points: Points, level: float = LEVEL) -> float | None:
    """The one-sided p-value, precise enough to compare with `level`; None when there can be no test."""
    sizes = [len(point) for point in points]
    if smallest_p(sizes) == 1:
        return None
    scores = _normalised(points)
    if not scores.any():
        return 1.0
    if _needs_t_test(sizes):
        return _p_of_correlation(float(_unit(_positions(sizes)) @ scores), len(scores))
    measures = np.stack([scores, _ranks(scores), *_without_a_bad_point(scores, sizes)])
    p_value = _shuffle_test(measures, sizes, level)
    if p_value > LEVEL or len(sizes) < FEW_POINTS or statistics.median(sizes) == 1:
        return p_value
    # Scaled, so that one p-value is within `level` exactly when each test is within its own.
    between = min(_test_between_points(measure, sizes) for measure in measures)
    return max(p_value, between * LEVEL / LEVEL_BETWEEN_POINTS)


def smallest_p(sizes: Sequence[int]) -> float:
    """The least p-value that points of these sizes can give, whatever their scores."""
    if len(sizes) < 2:
        return 1.0
    if _needs_t_test(sizes):
        # One score set against others is an outlier, not a trend.
        return 1.0 if len(sizes) == 2 and min(sizes) == 1 else 0.0
    return _chance_of_an_order(sizes)


def onset_of_fall(points: Points) -> int:
    """The first point of the fall: of the step, or the bend into a slope, that fits best."""
    sizes, scores = [len(point) for point in points], _normalised(points)
    positions, measures = _positions(sizes), np.stack([scores, *_without_a_bad_point(scores, sizes)])
    starts = range(1, len(points))
    steps = [positions >= start for start in starts]
    bends = [np.maximum(positions - start + 1, 0) for start in starts]
    fits = [(measures @ -_unit(shape)).max() for shape in (*steps, *bends)]
    return starts[int(np.argmax(fits)) % len(starts)]


def _without_a_bad_point(scores: Array, sizes: Sequence[int]) -> list[Array]:
    """The scores with their lowest set to the median, if up to a point's worth lie far below all the rest.

    One bad night would otherwise hide a smaller fall that lasts. The rule ignores the scores' order, so
    shuffling stays a fair test.
    """
    ordered = np.sort(scores)
    for count in range(min(max(sizes), len(scores) // 4), 0, -1):
        if ordered[count] - ordered[count - 1] > ordered[-1] - ordered[count] > 0:
            return [_unit(np.where(scores < ordered[count], np.median(ordered[count:]), scores))]
    return []


def _test_between_points(scores: Array, sizes: Sequence[int]) -> float:
    """An earlier rise would count as noise, so the later points are also tested alone.

    Those tests together get a quarter of the level on top.
    """
    means = (np.bincount(_positions(sizes).astype(int), scores) / sizes).round(13)
    starts = range(1, len(sizes) - FEW_POINTS + 1)
    return min([_p_of_means(means), *(4 * len(starts) * _p_of_means(means[start:]) for start in starts)])


def _p_of_means(means: Array) -> float:
    """A t-test of the clearest fall.

    Trying several falls is paid for by the smaller of two bounds: Bonferroni's, and Hotelling's, which grows
    with the angles between the falls.
    """
    count, order = len(means), np.arange(len(means))
    means = _unit(means - means[0])
    slope = _unit(order)
    steps = np.stack([_unit(order >= start) for start in order[1:]])
    correlation = min(float(slope @ means), float((steps @ means).min()))
    if correlation >= 0:
        return 1.0
    # Hotelling's tube formula, along the path from each step to the next, and from the nearest to the slope.
    cosines = [*(steps[1:] * steps[:-1]).sum(axis=1), (steps @ slope).max()]
    tube = np.arccos(cosines).sum() / (2 * math.pi) * max(1 - correlation**2, 0) ** ((count - 3) / 2)
    single = _p_of_correlation(correlation, count)
    bonferroni, hotelling = single * count, single + tube
    return float(min(bonferroni, hotelling, 1))


def _shuffle_test(measures: Array, sizes: Sequence[int], level: float) -> float:
    """A permutation test of the best correlation between any measure, a row of `measures`, and any fall."""
    shapes = _shapes(sizes)
    seen = (shapes @ measures.T).max() - 1e-9
    # Sorted by score, so that the shuffles do not depend on the order of a point's seeds.
    measures = measures[:, np.argsort(measures[0])]
    as_clear = shuffles = 0
    while not _is_settled(as_clear, expected=shuffles * level):
        orders = _orders(sum(sizes), block=shuffles // _SHUFFLES_PER_BLOCK)
        correlations = shapes @ measures.take(orders, axis=1)  # As (measures, shapes, shuffles).
        as_clear += int((correlations.max(axis=(0, 1)) >= seen).sum())
        shuffles += _SHUFFLES_PER_BLOCK
    return (as_clear + 1) / (shuffles + 1)


def _needs_t_test(sizes: Sequence[int]) -> bool:
    """So few scores have too few orders for any of them to be rare."""
    return sum(sizes) < FEW_SCORES or _chance_of_an_order(sizes) > LEVEL


def _chance_of_an_order(sizes: Sequence[int]) -> float:
    """That a shuffle deals every score to a given point: one over the multinomial coefficient."""
    return math.exp(sum(math.lgamma(size + 1) for size in sizes) - math.lgamma(sum(sizes) + 1))


def _p_of_correlation(correlation: float, count: int) -> float:
    """The t-test that so many values correlate negatively."""
    from scipy.special import stdtr

    freedom = count - 2
    return float(stdtr(freedom, correlation * math.sqrt(freedom / max(1 - correlation**2, 1e-30))))


def _shapes(sizes: Sequence[int]) -> Array:
    """The falls to look for, as (shapes, scores): a slope, and each step that could be significant."""
    positions, total = _positions(sizes), sum(sizes)
    steps = [positions >= start for start in range(1, len(sizes))]
    steps = [step for step in steps if math.comb(total, int(step.sum())) >= 1 / LEVEL]
    return -np.stack([_unit(shape) for shape in (positions, *steps)])


def _is_settled(as_clear: int, expected: float) -> bool:
    """Whether more shuffles are unlikely to carry the p-value across the level."""
    return abs(as_clear - expected) > 4 * math.sqrt(max(expected, 1)) or expected >= 400


@lru_cache(maxsize=32)
def _orders(count: int, block: int) -> NDArray[np.intp]:
    """Shuffles, as (count, shuffles). They are seeded, so that a history always gets the same verdict."""
    unshuffled = np.tile(np.arange(count)[:, None], _SHUFFLES_PER_BLOCK)
    return np.random.default_rng(block).permuted(unshuffled, axis=0)


def _positions(sizes: Sequence[int]) -> Array:
    return np.repeat(np.arange(len(sizes), dtype=np.float64), sizes)


def _normalised(points: Points) -> Array:
    """Differences in the last digits of a float are rounding, and no evidence."""
    scores = np.concatenate(points, dtype=np.float64)
    scores /= np.abs(scores).max() or 1
    return _unit((scores - scores[0]).round(13))


def _ranks(scores: Array) -> Array:
    ordered = np.sort(scores)
    return _unit(np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right"))


def _unit(values: NDArray[np.generic]) -> Array:
    """Centred and of length one, so that the product of two is their correlation."""
    centred: Array = values.astype(np.float64)
    centred -= centred.mean()
    return centred / (np.linalg.norm(centred) or 1.0)
