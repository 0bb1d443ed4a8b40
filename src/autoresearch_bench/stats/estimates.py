"""Summaries of scores, as pure functions. An interval is None where the seeds cannot support one."""

from __future__ import annotations

import bisect
from collections.abc import Sequence

import numpy as np
import scipy

from autoresearch_bench.stats.significance import LEVEL, Array, rounded

RESAMPLES = 4000
MIN_SEEDS_TO_RESAMPLE = 3

Interval = tuple[float, float]


def mean(values: Array) -> float:
    """(n,), finite. Dividing first keeps the largest scores from overflowing."""
    return float(np.clip(np.sum(values / len(values)), values.min(), values.max()))


def mean_interval(values: Array) -> Interval | None:
    """(n,), finite. Student's t. Equal values show no spread, which is not proof that there is none."""
    if rounded(values.min()) == rounded(values.max()):
        return None
    scale, n = float(abs(values).max()), len(values)
    reach = (
        float(scipy.special.stdtrit(n - 1, 1 - LEVEL / 2) * np.std(values / scale, ddof=1) / n**0.5) * scale
    )
    return mean(values) - reach, mean(values) + reach


def median(values: Array) -> Array:
    """(n, ...) -> (...). Minus infinity ranks last."""
    ranked = np.sort(values, axis=0)
    return np.asarray(ranked[(len(ranked) - 1) // 2] / 2 + ranked[len(ranked) // 2] / 2)


def median_interval(values: Array) -> Interval | None:
    """(n,). Two of the values, which hold the median of any distribution between them. It takes six."""
    n, ranked = len(values), np.sort(values)
    # How far in from each end they may lie: the count of values under the median is binomial.
    depth = int(np.sum(2 * scipy.special.bdtr(np.arange(n), n, 0.5) <= LEVEL))
    return (float(ranked[depth - 1]), float(ranked[-depth])) if depth else None


def interquartile_mean(problems: Sequence[Array]) -> Array:
    """One (..., seeds) array a problem -> (...). Each problem weighs the same, whatever its seeds."""
    values = np.concatenate(problems, axis=-1)
    weights = np.concatenate([np.full(p.shape[-1], 1 / p.shape[-1] / len(problems)) for p in problems])
    order = np.argsort(values, axis=-1, kind="stable")
    trim = len(weights) // 4 / len(weights)
    # The part of each value's weight that lies between the two cuts.
    kept = np.diff(np.clip(np.cumsum(weights[order], axis=-1), trim, 1 - trim), prepend=trim)
    return np.asarray(np.sum(np.take_along_axis(values, order, -1) * kept, axis=-1) / kept.sum(axis=-1))


def interquartile_mean_interval(
    problems: Sequence[Array], minus: Sequence[Array] = (), level: float = LEVEL
) -> Interval | None:
    """One (seeds,) array a problem. With `minus`, it is for the lead over that strategy's scores.

    A percentile bootstrap draws seeds anew within each problem. Few seeds make it too narrow, so the
    percentiles move out as far as Student's t would.
    """
    every = [*problems, *minus]
    fewest = min(map(len, every))
    if fewest < MIN_SEEDS_TO_RESAMPLE:
        return None
    rng = np.random.default_rng(0)

    def resampled(side: Sequence[Array]) -> Array:
        return interquartile_mean([rng.choice(scores, (RESAMPLES, len(scores))) for scores in side])

    means = resampled(problems) - (resampled(minus) if minus else 0)
    freedom = sum(len(scores) - 1 for scores in every)
    tail = scipy.special.ndtr(scipy.special.stdtrit(freedom, level / 2) * (fewest / (fewest - 1)) ** 0.5)
    low, high = map(float, np.quantile(means, [tail, 1 - tail]))
    return (low, high) if rounded(low) < rounded(high) else None


def expected_best(samples: Array, k: int) -> float:
    """(n,), finite, with 1 <= k <= n. The mean of the highest value over all subsets of size k."""
    ranked = np.sort(samples)[::-1]
    # The chance that the value at each place is in the subset, and that none above it is.
    remaining = np.arange(len(ranked), k - 1, -1)
    none_above = np.cumprod(np.append(1, 1 - k / remaining[:-1]))
    return float(np.sum(ranked[: len(remaining)] * (none_above * k / remaining)))


def samples_to_match(samples: Array, target: float) -> int | None:
    """The least k whose expected best reaches the target, or None if all the samples would not do."""
    sizes = range(1, len(samples) + 1)
    place = bisect.bisect_left(sizes, rounded(target), key=lambda k: rounded(expected_best(samples, k)))
    return sizes[place] if place < len(sizes) else None
