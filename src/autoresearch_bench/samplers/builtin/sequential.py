"""Sequential conditioned sampling, after Gideoni, Risi and Gal (arXiv 2602.16805)."""

from __future__ import annotations

import random

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import Count, from_fields

BEAT_THEM = "These are earlier attempts at the task. Do better than all of them."


@from_fields
class SequentialSampler(Sampler):
    """Shows each call a few programs drawn at random from the previous generation's valid ones."""

    generation_size: Count = 10
    num_parents: Count = 3
    restart_every: Count | None = None
    best_last: bool = True
    from_task: bool | None = None

    def __post_init__(self) -> None:
        self.width = self.generation_size

    def start(self, initial: Program) -> None:
        super().start(initial)
        self._previous = [] if self.from_task else [initial]
        self._valid: dict[str, Program] = {}
        self._generation = self._asked = self._told = 0

    def ask(self, rng: random.Random) -> Proposal | None:
        if self._asked == self.generation_size:
            return None
        self._asked += 1
        parents = rng.sample(self._previous, min(self.num_parents, len(self._previous)))
        if self.best_last:
            parents.sort(key=lambda program: program.fitness)
        if self.from_task:
            return Proposal(inspirations=parents, instructions=BEAT_THEM if parents else None)
        return Proposal(parents=parents)

    def tell(self, trial: Trial) -> None:
        if trial.program and trial.score is not None:
            self._valid.setdefault(trial.program.code, trial.program)
        self._told += 1
        if self._told == self.generation_size:
            self._begin_generation()

    def _begin_generation(self) -> None:
        self._generation += 1
        if self.restart_every and self._generation % self.restart_every == 0:
            self._previous = [] if self.from_task else [self.initial]
        elif self._valid:
            self._previous = list(self._valid.values())
        self._valid = {}
        self._asked = self._told = 0
