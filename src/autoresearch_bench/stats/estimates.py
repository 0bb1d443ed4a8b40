"""Estimates from scores, and sample sizes. An interval is None where the seeds cannot support one."""

import bisect
import math
import sys
from collections.abc import Sequence

import numpy as np
import scipy

from autoresearch_bench.stats.significance import LEVEL, Array, Interval, rounded
from autoresearch_bench.stats.spending import Allowance

RESAMPLES = 4000
MIN_SEEDS_TO_RESAMPLE = 3
POWER = 0.8
_SMALLEST_EFFECT = 1e-6
"""In standard deviations. It would take trillions of seeds, and much below it the arithmetic fails."""


def mean(values: Array) -> float:
    """Returns the mean of finite values. Dividing first keeps the largest scores from overflowing."""
    return float(np.clip(np.sum(values / len(values)), values.min(), values.max()))


def median(values: Array) -> Array:
    """Returns the median along the first axis, without overflow. Minus infinity ranks last."""
    ranked = np.sort(values, axis=0)
    return np.asarray(ranked[(len(ranked) - 1) // 2] / 2 + ranked[len(ranked) // 2] / 2)


def median_interval(values: Array) -> Interval | None:
    """Returns the distribution-free interval of the median, from order statistics. It takes six values."""
    n, ranked = len(values), np.sort(values)
    # How far in from each end they may lie: the count of values under the median is binomial.
    depth = int(np.sum(2 * scipy.special.bdtr(np.arange(n), n, 0.5) <= LEVEL))
    return (float(ranked[depth - 1]), float(ranked[-depth])) if depth else None


def interquartile_mean(problems: Sequence[Array]) -> Array:
    """Returns the mean of the middle half of all values, with every problem weighing the same.

    Takes one (..., seeds) array for each problem, and returns (...).
    """
    values = np.concatenate(problems, axis=-1)
    weights = np.concatenate([np.full(p.shape[-1], 1 / p.shape[-1] / len(problems)) for p in problems])
    order = np.argsort(values, axis=-1, kind="stable")
    trim = len(weights) // 4 / len(weights)
    # The part of each value's weight that lies between the two cuts.
    kept = np.diff(np.clip(np.cumsum(weights[order], axis=-1), trim, 1 - trim), prepend=trim)
    return np.asarray(np.sum(np.take_along_axis(values, order, -1) * kept, axis=-1) / kept.sum(axis=-1))


def interquartile_mean_interval(problems: Sequence[Array]) -> Interval | None:
    """Returns a stratified bootstrap interval of the interquartile mean.

    Takes one (seeds,) array for each problem. Few seeds make a percentile bootstrap too narrow, so the
    percentiles move out as far as Student's t would.
    """
    fewest = min(map(len, problems))
    if fewest < MIN_SEEDS_TO_RESAMPLE:
        return None
    rng = np.random.default_rng(0)
    means = interquartile_mean([rng.choice(scores, (RESAMPLES, len(scores))) for scores in problems])
    freedom = sum(len(scores) - 1 for scores in problems)
    tail = scipy.special.ndtr(scipy.special.stdtrit(freedom, LEVEL / 2) * (fewest / (fewest - 1)) ** 0.5)
    low, high = map(float, np.quantile(means, [tail, 1 - tail]))
    return (low, high) if rounded(low) < rounded(high) else None


def expected_best(samples: Array, k: int) -> float:
    """Returns the mean of the highest value over all subsets of size k. Samples are finite, and k <= n."""
    ranked = np.sort(samples)[::-1]
    # The chance that the value at each place is in the subset, and that none above it is.
    remaining = np.arange(len(ranked), k - 1, -1)
    none_above = np.cumprod(np.append(1, 1 - k / remaining[:-1]))
    return float(np.sum(ranked[: len(remaining)] * (none_above * k / remaining)))


def samples_to_match(samples: Array, target: float) -> int | None:
    """Returns the least k whose expected best reaches the target, or None if all the samples would not do."""
    sizes = range(1, len(samples) + 1)
    place = bisect.bisect_left(sizes, rounded(target), key=lambda k: rounded(expected_best(samples, k)))
    return sizes[place] if place < len(sizes) else None


def expected_of_chosen(chosen_by: Array, judged_by: Array, k: int) -> float:
    """Returns the mean `judged_by` of the run with the highest `chosen_by`, over all sets of k runs.

    Of equals, any is as likely to be chosen. It is minus infinity if a run without a score can be.
    """
    _, tie, counts = np.unique(list(map(rounded, chosen_by)), return_inverse=True, return_counts=True)
    # The chance that all k runs are at or under each key, and from it that their highest is that key.
    at_most = scipy.special.comb(np.cumsum(counts), k) / scipy.special.comb(len(chosen_by), k)
    weights = (np.diff(at_most, prepend=0) / counts)[tie]
    return float(np.sum(judged_by[weights > 0] * weights[weights > 0]))


def sample_size(effects: Sequence[float], share: float) -> int:
    """Returns the seeds a side that find these leads in one launch, by Noether's formula.

    `effects` has each problem's lead in standard deviations, and `share` is the comparison's share of the
    level. It assumes normal scores, as `deviation_interval` does.
    """
    strata, allowance = len(effects), Allowance()
    lead = np.mean(scipy.special.ndtr(np.maximum(effects, _SMALLEST_EFFECT) / math.sqrt(2))) - 0.5

    def is_enough(n: int) -> bool:
        z = scipy.special.ndtri(POWER) - scipy.special.ndtri(share * allowance.level([(n, n)] * strata) / 2)
        return bool(lead >= z * math.sqrt((2 * n + 1) / (12 * n**2 * strata)))

    candidates = range(max(2, allowance.minimum_seeds(strata, share)), sys.maxsize // 2)
    return candidates[bisect.bisect_left(candidates, True, key=is_enough)]


def deviation_interval(deviation: float, degrees_of_freedom: int) -> Interval:
    """Returns the chi-squared confidence interval of a standard deviation."""
    quantiles = scipy.special.chdtri(degrees_of_freedom, [LEVEL / 2, 1 - LEVEL / 2])
    low, high = deviation * np.sqrt(degrees_of_freedom / quantiles)
    return float(low), float(high)
