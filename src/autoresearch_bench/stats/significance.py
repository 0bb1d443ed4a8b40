"""Tests whether one set of runs is better than another, by the ranks of their fitness. Higher is better.

A stratum is one problem's pair of arrays, of shapes (n,) and (m,): the challenger's runs and the
baseline's. Only ranks within a stratum count, so minus infinity may stand for a run without a score.
"""

import itertools
import math
from collections.abc import Iterable, Sequence
from functools import lru_cache, reduce

import numpy as np
import scipy  # Not `from scipy import special`: every sweep imports this package, and few need that.
from numpy.typing import NDArray

LEVEL = 0.05
MAX_EXACT_PAIRS = 10_000
PERMUTATIONS = 20_000

Array = NDArray[np.float64]
Stratum = tuple[Array, Array]
Interval = tuple[float, float]


def probability_of_improvement(strata: Sequence[Stratum]) -> float:
    """Returns the share of pairs of runs that the challenger wins. A tie is half a win."""
    return sum(map(_half_wins, strata)) / (2 * _pairs(strata))


def improvement_interval(strata: Sequence[Stratum]) -> Interval:
    """Returns the score interval of the probability of improvement, with Hanley and McNeil's variance.

    A bootstrap would give [1, 1] for three wins out of three seeds; this stays wide.
    """
    candidates = np.linspace(0, 1, 1001)
    spread = (1 - candidates) / (2 - candidates) + candidates / (1 + candidates)
    weight = sum(len(a) * len(b) * (1 + ((len(a) + len(b)) / 2 - 1) * spread) for a, b in strata)
    half_width = scipy.special.ndtri(1 - LEVEL / 2) * np.sqrt(candidates * (1 - candidates) * weight) + 0.5
    kept = candidates[abs(candidates - probability_of_improvement(strata)) <= half_width / _pairs(strata)]
    return round(float(kept[0]), 3), round(float(kept[-1]), 3)


def p_value(strata: Sequence[Stratum], seed: int = 0) -> float:
    """Makes a two-sided permutation test of Mann and Whitney's U, shuffling runs within each stratum.

    It is exact, ties included, up to MAX_EXACT_PAIRS, and draws PERMUTATIONS shuffles beyond.
    """
    observed = sum(map(_half_wins, strata))
    if _pairs(strata) <= MAX_EXACT_PAIRS:
        each = (null_distribution(tuple(np.sort(_ranks(s))), len(s[0])) for s in strata)
        chances = reduce(np.convolve, each)
        tails = chances[: observed + 1].sum(), chances[observed:].sum()
    else:
        rng = np.random.default_rng(seed)
        shuffled = np.append(sum(_shuffled(stratum, rng) for stratum in strata), observed)
        tails = np.mean(shuffled <= observed), np.mean(shuffled >= observed)
    return min(1.0, 2 * float(min(tails)))


def shift_interval(stratum: Stratum, level: float) -> Interval | None:
    """Returns the Hodges-Lehmann interval: every size of lead that the rank test does not reject.

    None where too few seeds, runs without a score or ties leave it unbounded or without any width.
    """
    a, b = stratum
    n, m = len(a), len(b)
    # Ties only make the interval safer, so the chances without ties serve.
    if n * m <= MAX_EXACT_PAIRS:
        at_most = np.cumsum(null_distribution(tuple(range(2, 2 * (n + m) + 1, 2)), n)[::2])
    else:
        at_most = scipy.special.ndtr((np.arange(n * m) + 0.5 - n * m / 2) / (n * m * (n + m + 1) / 12) ** 0.5)
    # How far in from each end of the sorted pairwise leads the interval's ends lie.
    depth = int(np.sum(2 * at_most <= level))
    if not depth:
        return None
    with np.errstate(all="ignore"):
        leads = np.subtract.outer(list(map(rounded, a)), list(map(rounded, b)))
    # Two runs without a score are tied.
    leads = np.sort(np.where(np.isnan(leads), 0, leads), axis=None)
    low, high = float(leads[depth - 1]) + 0.0, float(leads[-depth]) + 0.0  # Never minus zero.
    return (low, high) if -np.inf < low < high < np.inf else None


def correct(p_values: Sequence[float], tests: Sequence[Sequence[Stratum]]) -> list[tuple[float, int | None]]:
    """Applies Holm's correction to the p-values of several tests, each of which is given as its strata.

    Returns each adjusted p-value, and the seeds a side that it takes if even the clearest result would fail.
    """
    # A test with too few seeds to pass even alone cannot err, so it need not burden the others.
    floors = np.array([_smallest_p_value((len(a), len(b)) for a, b in strata) for strata in tests])
    can_pass = floors <= LEVEL
    adjusted = np.ones(len(tests))
    adjusted[can_pass] = holm(np.array(p_values)[can_pass])
    too_few = (adjusted > LEVEL) & (floors * max(1, can_pass.sum()) > LEVEL)
    return [
        (float(p), minimum_seeds(len(strata), len(tests)) if lacks_seeds else None)
        for strata, p, lacks_seeds in zip(tests, adjusted, too_few, strict=True)
    ]


def _smallest_p_value(sizes: Iterable[tuple[int, int]]) -> float:
    """Returns what `p_value` gives when the challenger wins every pair, in strata of these sizes."""
    return 2 / math.prod(math.comb(n + m, n) for n, m in sizes)


def minimum_seeds(strata: int, comparisons: int) -> int:
    """Returns the fewest seeds a side with which the clearest possible result survives the correction."""
    return next(n for n in itertools.count(1) if _smallest_p_value([(n, n)] * strata) * comparisons <= LEVEL)


def holm(p_values: Array) -> Array:
    """Returns Holm's adjusted p-values, which control the family-wise error rate. (k,) -> (k,)"""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def rounded(fitness: float) -> float:
    """Rounds to twelve digits, so that 0.49999999999999994 does not lose to 0.5."""
    return float(f"{fitness:.12g}")


def _pairs(strata: Sequence[Stratum]) -> int:
    return sum(len(a) * len(b) for a, b in strata)


def _ranks(stratum: Stratum) -> NDArray[np.int64]:
    """Returns twice the midranks, which makes them whole numbers; the challenger's come first."""
    values = [rounded(value) for value in np.concatenate(stratum)]
    _, tie, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(2 * np.cumsum(counts) - counts + 1)[tie]


def _half_wins(stratum: Stratum) -> int:
    """Returns twice Mann and Whitney's U: two for each pair that the challenger wins, and one for a tie."""
    n = len(stratum[0])
    return int(_ranks(stratum)[:n].sum()) - n * (n + 1)


@lru_cache(maxsize=256)
def null_distribution(ranks: tuple[int, ...], n: int) -> Array:
    """Returns the chance of each number of half wins when any `n` of the ranks may be the challenger's."""
    m = len(ranks) - n
    if n > m:
        return null_distribution(ranks, m)[::-1]
    # ways[k, s] counts the choices of k of the ranks so far that sum to s. The least sum, n(n+1), is no win.
    ways = np.zeros((n + 1, n * (n + 1) + 2 * n * m + 1))
    ways[0, 0] = 1
    for rank in ranks:
        ways[1:, rank:] += ways[:-1, :-rank]
    return np.asarray(ways[n, n * (n + 1) :] / ways[n].sum())


def _shuffled(stratum: Stratum, rng: np.random.Generator) -> NDArray[np.int64]:
    """Returns the half wins of PERMUTATIONS random shuffles."""
    n, ranks = len(stratum[0]), np.tile(np.sort(_ranks(stratum)), (1000, 1))
    sums = [rng.permuted(ranks, axis=1)[:, :n].sum(axis=1) for _ in range(PERMUTATIONS // 1000)]
    return np.asarray(np.concatenate(sums) - n * (n + 1))
