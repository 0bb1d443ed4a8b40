"""Spends a comparison's 5% over its looks, so that it may be looked at any number of times.

Each look is tested at a share of the level that the earlier ones left. The shares add up to less than the
whole, so the bound holds whatever changed between the looks.
"""

import itertools
from dataclasses import dataclass

from autoresearch_bench.stats.significance import LEVEL, Sizes, smallest_p_value

LARGEST_SHARE = 0.8


@dataclass(frozen=True)
class Allowance:
    """What is left of a comparison's level, and how many looks have drawn on it."""

    left: float = LEVEL
    looks: int = 0

    def level(self, sizes: Sizes) -> float:
        """Returns the level of the next look.

        A small study is likely to grow, so it keeps more back: half with 5 runs a side, and a fifth from 20.
        Later looks take smaller shares, so that what is left shrinks slowly.
        """
        runs = sum(map(min, sizes))
        return self.left * min(0.4 + runs / 50, LARGEST_SHARE, 2 / (self.looks + 2))

    def after(self, sizes: Sizes) -> "Allowance":
        """Returns what a look leaves. One with too few runs to pass cannot err, and so is free."""
        level = self.level(sizes)
        return Allowance(self.left - level, self.looks + 1) if smallest_p_value(sizes) <= level else self

    def minimum_seeds(self, strata: int, share: float) -> int:
        """Returns the fewest seeds a side with which the next look can pass, at this share of its level."""
        candidates = ([(n, n)] * strata for n in itertools.count(1))
        return next(it[0][0] for it in candidates if smallest_p_value(it) <= share * self.level(it))
