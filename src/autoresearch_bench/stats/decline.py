"""Tests whether a history of scores declines. A history is a list of points, each a list of replicates.

The main test is a permutation test for a slope, or for a step at any point. It holds at any scale and for any
shape of noise. It uses both the scores and their ranks, since one failed run would hide any other change in
the scores.

Permuting treats a point's seeds as independent, but a busy night moves them all together. So where points
have several seeds, the decline must also pass a t-test on the points' means.
"""

import math
import statistics
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from autoresearch_bench.stats.significance import Array

Points = Sequence[Sequence[float]]

DECLINE_LEVEL = 0.035
"""The chance of calling a flat series worsening. It leaves room below 5% for the t-test's assumptions."""
LEVEL_BETWEEN_POINTS = 0.05
FEW_SCORES = 6
FEW_POINTS = 4
"""With fewer, the noise between points cannot be estimated."""

_PERMUTATIONS_PER_BLOCK = 500


def decline_p_value(points: Points, level: float = DECLINE_LEVEL) -> float | None:
    """Returns the one-sided p-value of a decline, or None if the points are too few to test.

    It is precise only as far as is needed to compare it with `level`.
    """
    sizes = [len(point) for point in points]
    if min_p_value(sizes) == 1:
        return None
    scores = _normalised(points)
    if not scores.any():
        return 1.0
    if _needs_t_test(sizes):
        return _correlation_p_value(float(_standardise(_positions(sizes)) @ scores), len(scores))
    measures = np.stack([scores, _ranks(scores), *_without_outliers(scores, sizes)])
    p_value = _permutation_test(measures, sizes, level)
    if p_value > DECLINE_LEVEL or len(sizes) < FEW_POINTS or statistics.median(sizes) == 1:
        return p_value
    # Scaled, so that one p-value is within `level` exactly when each test is within its own.
    between = min(_test_between_points(measure, sizes) for measure in measures)
    return max(p_value, between * DECLINE_LEVEL / LEVEL_BETWEEN_POINTS)


def min_p_value(sizes: Sequence[int]) -> float:
    """Returns the smallest p-value that points of these sizes can give, whatever their scores."""
    if len(sizes) < 2:
        return 1.0
    if _needs_t_test(sizes):
        # One score set against others is an outlier, not a trend.
        return 1.0 if len(sizes) == 2 and min(sizes) == 1 else 0.0
    return _assignment_probability(sizes)


def change_point(points: Points) -> int:
    """Returns the index of the point where the best-fitting step or slope begins."""
    sizes, scores = [len(point) for point in points], _normalised(points)
    positions, measures = _positions(sizes), np.stack([scores, *_without_outliers(scores, sizes)])
    starts = range(1, len(points))
    steps = [positions >= start for start in starts]
    bends = [np.maximum(positions - start + 1, 0) for start in starts]
    fits = [(measures @ -_standardise(shape)).max() for shape in (*steps, *bends)]
    return starts[int(np.argmax(fits)) % len(starts)]


def _without_outliers(scores: Array, sizes: Sequence[int]) -> list[Array]:
    """Returns the scores with their low outliers set to the median, or nothing if there are none.

    One bad night would otherwise hide a smaller decline that lasts. The rule ignores the scores' order, so
    the permutation test stays valid.
    """
    ordered = np.sort(scores)
    for count in range(min(max(sizes), len(scores) // 4), 0, -1):
        if ordered[count] - ordered[count - 1] > ordered[-1] - ordered[count] > 0:
            return [_standardise(np.where(scores < ordered[count], np.median(ordered[count:]), scores))]
    return []


def _test_between_points(scores: Array, sizes: Sequence[int]) -> float:
    """Returns the p-value of a decline in the points' means.

    An earlier rise would count as noise, so the later points are also tested alone. Those tests together get
    a quarter of the level on top.
    """
    means = (np.bincount(_positions(sizes).astype(int), scores) / sizes).round(13)
    starts = range(1, len(sizes) - FEW_POINTS + 1)
    later = (4 * len(starts) * _means_p_value(means[start:]) for start in starts)
    return min([_means_p_value(means), *later])


def _means_p_value(means: Array) -> float:
    """Runs a t-test on the slope or step that fits the means best.

    It corrects for trying several by the smaller of two bounds: Bonferroni's, and Hotelling's, which grows
    with the angles between the shapes.
    """
    count, order = len(means), np.arange(len(means))
    means = _standardise(means - means[0])
    slope = _standardise(order)
    steps = np.stack([_standardise(order >= start) for start in order[1:]])
    correlation = min(float(slope @ means), float((steps @ means).min()))
    if correlation >= 0:
        return 1.0
    # Hotelling's tube formula, along the path from each step to the next, and from the nearest to the slope.
    cosines = [*(steps[1:] * steps[:-1]).sum(axis=1), (steps @ slope).max()]
    tube = np.arccos(cosines).sum() / (2 * math.pi) * max(1 - correlation**2, 0) ** ((count - 3) / 2)
    single = _correlation_p_value(correlation, count)
    bonferroni, hotelling = single * count, single + tube
    return float(min(bonferroni, hotelling, 1))


def _permutation_test(measures: Array, sizes: Sequence[int], level: float) -> float:
    """Tests the highest correlation between any row of `measures` and any shape of decline."""
    shapes = _decline_shapes(sizes)
    seen = (shapes @ measures.T).max() - 1e-9
    # Sorted by score, so that the permutations do not depend on the order of a point's seeds.
    measures = measures[:, np.argsort(measures[0])]
    as_extreme = permutations = 0
    while not _has_converged(as_extreme, expected=permutations * level):
        orders = _permutations(sum(sizes), block=permutations // _PERMUTATIONS_PER_BLOCK)
        correlations = shapes @ measures.take(orders, axis=1)  # As (measures, shapes, permutations).
        as_extreme += int((correlations.max(axis=(0, 1)) >= seen).sum())
        permutations += _PERMUTATIONS_PER_BLOCK
    return (as_extreme + 1) / (permutations + 1)


def _needs_t_test(sizes: Sequence[int]) -> bool:
    """Says whether the scores are too few for any permutation to be significant."""
    return sum(sizes) < FEW_SCORES or _assignment_probability(sizes) > DECLINE_LEVEL


def _assignment_probability(sizes: Sequence[int]) -> float:
    """Returns the probability of one assignment of scores to points: one over the multinomial coefficient."""
    return math.exp(sum(math.lgamma(size + 1) for size in sizes) - math.lgamma(sum(sizes) + 1))


def _correlation_p_value(correlation: float, count: int) -> float:
    """Returns the t-test's p-value for a negative correlation among `count` values."""
    from scipy.special import stdtr

    freedom = count - 2
    return float(stdtr(freedom, correlation * math.sqrt(freedom / max(1 - correlation**2, 1e-30))))


def _decline_shapes(sizes: Sequence[int]) -> Array:
    """Returns the declines to look for, as (shapes, scores): a slope, and each testable step."""
    positions, total = _positions(sizes), sum(sizes)
    steps = [positions >= start for start in range(1, len(sizes))]
    steps = [step for step in steps if math.comb(total, int(step.sum())) >= 1 / DECLINE_LEVEL]
    return -np.stack([_standardise(shape) for shape in (positions, *steps)])


def _has_converged(as_extreme: int, expected: float) -> bool:
    """Says whether more permutations are unlikely to carry the p-value across the level."""
    return abs(as_extreme - expected) > 4 * math.sqrt(max(expected, 1)) or expected >= 400


@lru_cache(maxsize=32)
def _permutations(count: int, block: int) -> NDArray[np.intp]:
    """Returns seeded permutations, as (count, permutations), so that a verdict is repeatable."""
    unshuffled = np.tile(np.arange(count)[:, None], _PERMUTATIONS_PER_BLOCK)
    return np.random.default_rng(block).permuted(unshuffled, axis=0)


def _positions(sizes: Sequence[int]) -> Array:
    return np.repeat(np.arange(len(sizes), dtype=np.float64), sizes)


def _normalised(points: Points) -> Array:
    """Standardises the scores, ignoring differences in a float's last digits."""
    scores = np.concatenate(points, dtype=np.float64)
    scores /= np.abs(scores).max() or 1
    return _standardise((scores - scores[0]).round(13))


def _ranks(scores: Array) -> Array:
    ordered = np.sort(scores)
    return _standardise(np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right"))


def _standardise(values: NDArray[np.generic]) -> Array:
    """Centres a vector and scales it to length one, so that a dot product is a correlation."""
    centred: Array = values.astype(np.float64)
    centred -= centred.mean()
    return centred / (np.linalg.norm(centred) or 1.0)
