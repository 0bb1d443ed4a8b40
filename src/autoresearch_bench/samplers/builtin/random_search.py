"""Random search, the baseline: independent samples."""

from __future__ import annotations

import random

from autoresearch_bench import Proposal, Sampler
from autoresearch_bench.samplers.arguments import Count, checked


class RandomSampler(Sampler):
    """Samples independently: every call starts from the initial program, or from the task alone."""

    from_task: bool | None = None  # Also for a subclass that does not call this constructor.

    @checked
    def __init__(self, *, width: Count = 256, from_task: bool | None = None) -> None:
        self.width = width
        self.from_task = from_task

    def ask(self, rng: random.Random) -> Proposal:
        return Proposal(parents=[] if self.from_task else [self.initial])
