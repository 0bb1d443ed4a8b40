"""O'Brien and Fleming's group-sequential design for the rank test.

`looks` holds the number of seeds after each wave. With a share t of all seeds in, the test's z times the
root of t behaves as a Brownian motion does at time t. A comparison is decided when that leaves the band
between -bound and +bound, which takes overwhelming evidence early and little more than usual at the end.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
import scipy

from autoresearch_bench.stats.significance import Array, Stratum, p_value, probability_of_improvement

MAX_WAVES = 4
MIN_WAVE = 4
MIN_SEEDS = 2 * MIN_WAVE
FUTILITY_POWER = 0.1
_GRID = 400

Looks = tuple[int, ...]


class WorstCaseTest(NamedTuple):
    """The result of a rank test in which some runs may have failed."""

    side: Literal["better", "worse"]
    p_value: float
    """It holds whatever the failed runs would have scored."""
    lowest_p_value: float
    """The lowest that they could have made it."""


def looks_for(seeds: int) -> Looks:
    """Splits the seeds into waves of about equal size."""
    waves = min(MAX_WAVES, seeds // MIN_WAVE)
    return tuple(math.ceil(seeds * wave / waves) for wave in range(1, waves + 1))


def efficacy_bounds(looks: Looks, level: float) -> tuple[float, ...]:
    """Returns for each look the p-value at or under which a comparison is decided.

    Without a true difference, any of them is reached with the chance `level`.
    """
    return _two_sided(_bound(looks, level) / np.sqrt(_information_fractions(looks)))


def futility_bounds(looks: Looks, level: float) -> tuple[float, ...]:
    """Returns for each look the p-value over which a comparison is given up.

    Over it the predictive power, with a flat prior on the true lead, is under FUTILITY_POWER. The bounds are
    non-binding: the efficacy bounds do not count on them, so they can only lower the rate of false verdicts.
    """
    fractions = _information_fractions(looks)
    allowance = scipy.special.ndtri(FUTILITY_POWER) * np.sqrt(1 - fractions)
    return _two_sided(np.maximum(_bound(looks, level) * np.sqrt(fractions) + allowance, 0))


def adjusted_p_value(p: float, seeds: int, looks: Looks, comparisons: int) -> float:
    """Returns the lowest level of a whole study at which `p` decides a comparison after that many seeds."""
    height = -float(scipy.special.ndtri(p / 2)) * math.sqrt(seeds / looks[-1])
    return min(1.0, comparisons * _crossing_chance(looks, height))


def worst_case_test(strata: Sequence[Stratum]) -> WorstCaseTest:
    """Makes the rank test, where NaN stands for a run that failed.

    Leaving such a run out would favour a strategy that fails when it does badly. So the test is made twice,
    with each of them against the challenger and with each for it.
    """

    def with_failures_as(fitness: float) -> list[Stratum]:
        return [(np.where(np.isnan(a), fitness, a), np.where(np.isnan(b), -fitness, b)) for a, b in strata]

    against, in_favour = with_failures_as(-np.inf), with_failures_as(np.inf)
    p_against, p_in_favour = p_value(against), p_value(in_favour)
    lowest = min(p_against, p_in_favour)
    if probability_of_improvement(against) > 0.5:
        return WorstCaseTest("better", p_against, lowest)
    return WorstCaseTest("worse", p_in_favour if probability_of_improvement(in_favour) < 0.5 else 1.0, lowest)


def _information_fractions(looks: Looks) -> Array:
    return np.asarray(np.divide(looks, looks[-1]))


def _two_sided(z: Array) -> tuple[float, ...]:
    return tuple((2 * scipy.special.ndtr(-z)).tolist())


@cache
def _bound(looks: Looks, level: float) -> float:
    from scipy.optimize import brentq  # Slow to import, and few reports need it.

    return float(brentq(lambda bound: _crossing_chance(looks, bound) - level, 0, 10))


def _crossing_chance(looks: Looks, bound: float) -> float:
    """Returns the chance of leaving the band at any look, by following the paths inside it on a grid."""
    edges = np.linspace(-bound, bound, _GRID + 1)
    positions, chances, crossed = np.zeros(1), np.ones(1), 0.0
    for step in np.sqrt(np.diff(_information_fractions(looks), prepend=0)):
        # The band is symmetric, so as many paths leave above as below.
        below = chances @ scipy.special.ndtr((edges - positions[:, None]) / step)
        crossed += 2 * below[0]
        positions, chances = (edges[:-1] + edges[1:]) / 2, np.diff(below)
    return float(crossed)
