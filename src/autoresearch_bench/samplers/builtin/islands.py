"""FunSearch's islands, after Romera-Paredes et al. (github.com/google-deepmind/funsearch)."""

from __future__ import annotations

import math
import random

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import Count, Positive, from_fields
from autoresearch_bench.samplers.builtin.open_trials import OpenTrials

MAX_CLUSTERS = 100
MAX_CLUSTER_SIZE = 10


@from_fields
class IslandsSampler(Sampler):
    """Evolves separate islands, and periodically restarts the weaker half from a survivor's best."""

    num_islands: Count = 4
    num_parents: Count = 2
    temperature: Positive = 1.5
    reset_every: Count | None = 40
    width: Count = 8

    def start(self, initial: Program) -> None:
        super().start(initial)
        self._islands = [_Island(initial) for _ in range(self.num_islands)]
        self._open: OpenTrials[int] = OpenTrials()
        self._told_since_reset = 0

    def ask(self, rng: random.Random) -> Proposal:
        if self.reset_every and self._told_since_reset >= self.reset_every:
            self._reset_weaker_half(rng)
        island = rng.randrange(self.num_islands)
        proposal = Proposal(parents=self._islands[island].draw(self.num_parents, self.temperature, rng))
        return self._open.add(proposal, island)

    def tell(self, trial: Trial) -> None:
        island = self._islands[self._open.pop(trial)]
        if trial.program and trial.score is not None:
            island.add(trial.program)
        self._told_since_reset += 1

    def _reset_weaker_half(self, rng: random.Random) -> None:
        ranked = rng.sample(range(self.num_islands), self.num_islands)  # Shuffled, to break ties.
        ranked.sort(key=lambda index: self._islands[index].best.fitness)
        half = self.num_islands // 2
        for index in ranked[:half]:
            self._islands[index] = _Island(self._islands[rng.choice(ranked[half:])].best)
        self._told_since_reset = 0


class _Island:
    """Programs in clusters of equal score, so that many copies of one idea count once."""

    def __init__(self, founder: Program) -> None:
        self.best = founder
        self._clusters = {founder.fitness: [founder]}

    def add(self, program: Program) -> None:
        self._clusters.pop(-math.inf, None)  # An unscored founder serves only until now.
        cluster = self._clusters.setdefault(program.fitness, [])
        if all(program.code != other.code for other in cluster):
            cluster.append(program)
        if len(cluster) > MAX_CLUSTER_SIZE:
            del cluster[1]  # The oldest but the first, which may be the run's best.
        if len(self._clusters) > MAX_CLUSTERS:
            del self._clusters[min(self._clusters)]
        if program.fitness > self.best.fitness:
            self.best = program

    def draw(self, count: int, temperature: float, rng: random.Random) -> list[Program]:
        """Draws programs of different clusters, by rank and not by score. Returns the best last."""
        ranked = sorted(self._clusters, reverse=True)
        weights = [math.exp(-rank / temperature) for rank in range(len(ranked))]
        drawn: list[float] = []
        while ranked and len(drawn) < count:
            (fitness,) = rng.choices(ranked, weights[: len(ranked)])
            ranked.remove(fitness)
            drawn.append(fitness)
        return [_favour_short(self._clusters[fitness], rng) for fitness in sorted(drawn)]


def _favour_short(cluster: list[Program], rng: random.Random) -> Program:
    longest = max(1, *(len(program.code) for program in cluster))
    return rng.choices(cluster, [math.exp(-len(program.code) / longest) for program in cluster])[0]
