"""A group-sequential design for the rank test, by Lan and DeMets's error spending.

`looks` holds the number of seeds after each wave. The test's z times the root of the seeds behaves as a
Brownian motion does. Each look's bound is set so that it adds a given chance of a false verdict.
"""

import math
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import scipy

from autoresearch_bench.stats.significance import Array, Stratum, p_value, probability_of_improvement

MAX_WAVES = 5
WAVE_GROWTH = 1.4
FUTILITY_POWER = 0.1
_GRID = 400

Looks = tuple[int, ...]
RankTestFunction = Callable[[Sequence[Stratum]], float]


class WorstCaseTest(NamedTuple):
    """The result of a rank test in which some runs may have failed."""

    side: Literal["better", "worse"]
    p_value: float
    """It holds whatever the failed runs would have scored."""
    lowest_p_value: float
    """The lowest that they could have made it."""


def looks_between(first: int, last: int) -> Looks:
    """Spaces looks from `first` seeds to `last`, each about the same multiple of the one before."""
    if first >= last:
        return (last,)
    waves = min(MAX_WAVES, 1 + math.ceil(math.log(last / first, WAVE_GROWTH)))
    return tuple(sorted({round(seeds) for seeds in np.geomspace(first, last, waves).tolist()}))


def efficacy_bounds(looks: Looks, levels: Sequence[float]) -> tuple[float, ...]:
    """Returns for each look the p-value at or under which a comparison is decided.

    Without a true difference, each look is the first to decide with the chance that `levels` gives it. A
    bound depends only on the looks up to its own, so more can follow. It tracks the open paths on a grid.
    """
    positions, chances, bounds = np.zeros(1), np.ones(1), []
    for seeds, step, level in zip(looks, np.sqrt(np.diff(looks, prepend=0)), levels, strict=True):
        edge = _edge(positions / step, chances, level) * step
        bounds.append(-edge / math.sqrt(seeds))
        edges = np.linspace(-edge, edge, _GRID + 1)
        chances = np.diff(chances @ scipy.special.ndtr((edges - positions[:, None]) / step))
        positions = (edges[:-1] + edges[1:]) / 2
    return tuple((2 * scipy.special.ndtr(bounds)).tolist())


def futility_bounds(looks: Looks, last_bound: float) -> tuple[float, ...]:
    """Returns for each look the p-value over which a comparison is given up.

    Over it the chance of reaching `last_bound`, with a flat prior on the true lead, is under FUTILITY_POWER.
    The efficacy bounds do not count on these, so they can only lower the rate of false verdicts.
    """
    fractions = np.divide(looks, looks[-1])
    allowance = scipy.special.ndtri(FUTILITY_POWER) * np.sqrt(1 - fractions)
    z = -scipy.special.ndtri(last_bound / 2) * np.sqrt(fractions) + allowance
    return tuple((2 * scipy.special.ndtr(-np.maximum(z, 0))).tolist())


def worst_case_test(strata: Sequence[Stratum], test: RankTestFunction = p_value) -> WorstCaseTest:
    """Makes the rank test, where NaN stands for a run that failed.

    Leaving such a run out would favour a strategy that fails when it does badly. So the test is made twice,
    with each of them against the challenger and with each for it.
    """
    if not any(np.isnan(side).any() for stratum in strata for side in stratum):
        p = test(strata)
        return WorstCaseTest("better" if probability_of_improvement(strata) > 0.5 else "worse", p, p)

    def with_failures_as(fitness: float) -> list[Stratum]:
        return [(np.where(np.isnan(a), fitness, a), np.where(np.isnan(b), -fitness, b)) for a, b in strata]

    against, in_favour = with_failures_as(-np.inf), with_failures_as(np.inf)
    p_against, p_in_favour = test(against), test(in_favour)
    lowest = min(p_against, p_in_favour)
    if probability_of_improvement(against) > 0.5:
        return WorstCaseTest("better", p_against, lowest)
    return WorstCaseTest("worse", p_in_favour if probability_of_improvement(in_favour) < 0.5 else 1.0, lowest)


def _edge(positions: Array, chances: Array, level: float) -> float:
    """Returns the half width of the band that paths leave with the chance `level`, in a step of size 1."""
    from scipy.optimize import brentq  # Slow to import, and only a launch needs it.

    # The band is symmetric, so as many paths leave above as below.
    def excess(edge: float) -> float:
        return float(2 * chances @ scipy.special.ndtr(-edge - positions) - level)

    return float(brentq(excess, 0, positions.max() + 40))
