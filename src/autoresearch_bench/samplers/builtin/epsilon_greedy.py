"""Epsilon-greedy search, after arXiv 2607.18235."""

from __future__ import annotations

import random
from collections.abc import Generator

from pydantic import PositiveInt

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import Probability, from_fields


@from_fields
class EpsilonGreedySampler(Sampler):
    """Builds each step on the best program so far or, with probability `epsilon`, on any valid one."""

    epsilon: Probability = 0.2
    samples_per_step: PositiveInt = 4

    def search(self, initial: Program, rng: random.Random) -> Generator[list[Proposal], list[Trial], None]:
        history = [] if initial.score is None else [initial]
        while True:
            if history and rng.random() < self.epsilon:
                parent = rng.choice(history)
            else:
                parent = max(history, key=lambda program: program.fitness, default=initial)
            trials = yield [Proposal([parent])] * self.samples_per_step
            history += [trial.program for trial in trials if trial.program and trial.score is not None]
