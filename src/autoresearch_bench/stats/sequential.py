"""O'Brien and Fleming's group-sequential design for the rank test, as pure functions.

`looks` holds the number of seeds after each wave. With a share t of all seeds in, the test's z times the
root of t behaves as a Brownian motion does at time t. A comparison is decided when that leaves the band
between -bound and +bound, which takes overwhelming evidence early and little more than usual at the end.
"""

from __future__ import annotations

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
HOPELESS_CHANCE = 0.1
_GRID = 400

Looks = tuple[int, ...]


class Evidence(NamedTuple):
    side: Literal["better", "worse"]
    p_value: float
    """It holds whatever the failed runs would have scored."""
    least_p_value: float
    """The lowest that they could have made it."""


def looks_for(seeds: int) -> Looks:
    waves = min(MAX_WAVES, seeds // MIN_WAVE)
    return tuple(math.ceil(seeds * wave / waves) for wave in range(1, waves + 1))


def decided_at(looks: Looks, level: float) -> Array:
    """(looks,). Without a true difference, the p-value reaches any of these with the chance `level`."""
    return _two_sided(_bound(looks, level) / np.sqrt(_shares(looks)))


def hopeless_above(looks: Looks, level: float) -> Array:
    """(looks,). Over these, the side that leads has less than HOPELESS_CHANCE of a verdict in the end.

    That is the predictive power, with a flat prior on the true lead. `decided_at` does not count on these
    stops, so they can only lower the chance of a false verdict.
    """
    shares = _shares(looks)
    z = _bound(looks, level) * np.sqrt(shares) + scipy.special.ndtri(HOPELESS_CHANCE) * np.sqrt(1 - shares)
    return _two_sided(np.maximum(z, 0))


def adjusted_p_value(p: float, seeds: int, looks: Looks, comparisons: int) -> float:
    """The lowest level of a whole study at which `p` decides a comparison after that many seeds."""
    height = -float(scipy.special.ndtri(p / 2)) * math.sqrt(seeds / looks[-1])
    return min(1.0, comparisons * _crossing_chance(looks, height))


def evidence(strata: Sequence[Stratum]) -> Evidence:
    """The rank test, where NaN stands for a run that failed.

    Leaving such a run out would favour a strategy that fails when it does badly. So the test is made twice,
    with each of them against the challenger and with each for it.
    """

    def with_failures_as(fitness: float) -> list[Stratum]:
        return [(np.where(np.isnan(a), fitness, a), np.where(np.isnan(b), -fitness, b)) for a, b in strata]

    against, in_favour = with_failures_as(-np.inf), with_failures_as(np.inf)
    p_against, p_in_favour = p_value(against), p_value(in_favour)
    least = min(p_against, p_in_favour)
    if probability_of_improvement(against) > 0.5:
        return Evidence("better", p_against, least)
    return Evidence("worse", p_in_favour if probability_of_improvement(in_favour) < 0.5 else 1.0, least)


def _shares(looks: Looks) -> Array:
    return np.asarray(np.divide(looks, looks[-1]))


def _two_sided(z: Array) -> Array:
    return np.asarray(2 * scipy.special.ndtr(-z))


@cache
def _bound(looks: Looks, level: float) -> float:
    from scipy.optimize import brentq  # Slow to import, and few reports need it.

    return float(brentq(lambda bound: _crossing_chance(looks, bound) - level, 0, 10))


def _crossing_chance(looks: Looks, bound: float) -> float:
    """Follows the paths that are still inside the band from look to look, on a grid."""
    edges = np.linspace(-bound, bound, _GRID + 1)
    places, chances, crossed = np.zeros(1), np.ones(1), 0.0
    for step in np.sqrt(np.diff(_shares(looks), prepend=0)):
        # The band is symmetric, so as many paths leave above as below.
        below = chances @ scipy.special.ndtr((edges - places[:, None]) / step)
        crossed += 2 * below[0]
        places, chances = (edges[:-1] + edges[1:]) / 2, np.diff(below)
    return float(crossed)
