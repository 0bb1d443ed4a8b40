"""Sample sizes for the rank test. They assume normal scores."""

from __future__ import annotations

import math

import numpy as np
import scipy

from autoresearch_bench.stats.significance import LEVEL, Interval, minimum_seeds

POWER = 0.8
_SMALLEST_EFFECT = 1e-6
"""In standard deviations. It would take trillions of seeds, and much below it the arithmetic fails."""


def sample_size(effect: float, comparisons: int) -> int:
    """Returns the seeds a side that find a lead of `effect` standard deviations, by Noether's formula."""
    improvement = scipy.special.ndtr(max(effect, _SMALLEST_EFFECT) / math.sqrt(2))
    z = scipy.special.ndtri(1 - LEVEL / comparisons / 2) + scipy.special.ndtri(POWER)
    return max(math.ceil(z**2 / (6 * (improvement - 0.5) ** 2)), minimum_seeds(1, comparisons))


def deviation_interval(deviation: float, degrees_of_freedom: int) -> Interval:
    """Returns the chi-squared confidence interval of a standard deviation."""
    quantiles = scipy.special.chdtri(degrees_of_freedom, [LEVEL / 2, 1 - LEVEL / 2])
    low, high = deviation * np.sqrt(degrees_of_freedom / quantiles)
    return float(low), float(high)
