"""Hill climbing in steps."""

from __future__ import annotations

import random

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import Count, NonNegativeInt, checked


class IterativeSampler(Sampler):
    """Shows every call of a step the best program so far, and the previous step's errors."""

    @checked
    def __init__(self, *, samples_per_step: Count = 5, max_errors: NonNegativeInt = 3) -> None:
        self.width = self.samples_per_step = samples_per_step
        self.max_errors = max_errors

    def start(self, initial: Program) -> None:
        super().start(initial)
        self.best = initial
        self._errors: list[str] = []
        self._begin_step()

    def ask(self, rng: random.Random) -> Proposal | None:
        if self._asked == self.samples_per_step:
            return None
        self._asked += 1
        return Proposal(parents=[self._parent], errors=self._shown_errors)

    def tell(self, trial: Trial) -> None:
        if trial.program and trial.fitness > self.best.fitness:
            self.best = trial.program
        if trial.error and trial.score is None:
            self._errors.append(trial.error)
        self._told += 1
        if self._told == self.samples_per_step:
            self._begin_step()

    def _begin_step(self) -> None:
        self._parent = self.best
        self._shown_errors = tuple(dict.fromkeys(reversed(self._errors)))[: self.max_errors]
        self._errors = []
        self._asked = self._told = 0
