"""Evolution of Heuristics, after github.com/FeiLiu36/EoH."""

from __future__ import annotations

import random
from collections.abc import Generator
from typing import Literal, NamedTuple

from pydantic import PositiveInt

from autoresearch_bench import BenchError, Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import from_fields
from autoresearch_bench.samplers.builtin.intent import stated_intent

Operator = Literal["e1", "e2", "m1", "m2", "m3"]

INSTRUCTIONS = {
    "i1": "Design a new algorithm.",
    "e1": "Design an algorithm that works in quite another way than any of those shown.",
    "e2": "Work out which principle the programs shown have in common. Build on it, in a form that none has.",
    "m1": "Keep the current program's approach, and change how it is constructed.",
    "m2": "Find the parameters that matter most in the current program, and give them other values.",
    "m3": "Simplify the current program: take out what may fit only the cases that it was scored on.",
}
# In a comment, since some modes allow nothing but code in a reply.
STATE_THE_IDEA = 'Begin your code with a one-line comment: "Idea:", and your idea in one sentence.'
MAX_IDEA = 400


class _Individual(NamedTuple):
    program: Program
    idea: str


@from_fields
class EohSampler(Sampler):
    """Evolves a small population of ideas with their programs, by randomly drawn prompt operators."""

    population_size: PositiveInt = 5
    num_parents: PositiveInt = 2
    operators: tuple[Operator, ...] = ("e1", "e2", "m1", "m2")

    def __post_init__(self) -> None:
        if not self.operators:
            raise BenchError("`sampler.operators` is empty. Name at least one, as in [e1, m1].")

    def search(self, initial: Program, rng: random.Random) -> Generator[list[Proposal], list[Trial], None]:
        population = [_Individual(initial, "")]
        proposals = first = [_proposal("i1", [])] * (2 * self.population_size)
        while True:
            trials = yield proposals
            offspring = [
                _Individual(t.program, stated_intent(t, "Idea", MAX_IDEA)) for t in trials if t.program
            ]
            population = self._survivors(population + offspring)
            proposals = self._generation(population, rng) if population else first

    def _survivors(self, pool: list[_Individual]) -> list[_Individual]:
        """Selects the next population, the best first. Of equal scores, only the oldest survives."""
        by_fitness = {one.program.fitness: one for one in reversed(pool) if one.program.score is not None}
        return [by_fitness[fitness] for fitness in sorted(by_fitness, reverse=True)[: self.population_size]]

    def _generation(self, population: list[_Individual], rng: random.Random) -> list[Proposal]:
        weights = [1 / (rank + 1 + len(population)) for rank in range(len(population))]
        proposals = []
        for operator in rng.choices(self.operators, k=self.population_size):
            count = self.num_parents if operator in ("e1", "e2") else 1
            proposals.append(_proposal(operator, rng.choices(population, weights, k=count)))
        return proposals


def _proposal(operator: str, parents: list[_Individual]) -> Proposal:
    ideas = [
        f"The idea of program {place} of {len(parents)}: {parent.idea}"
        for place, parent in enumerate(parents, 1)
        if parent.idea and operator != "m3"
    ]
    return Proposal(
        parents=[parent.program for parent in parents],
        instructions="\n".join([*ideas, INSTRUCTIONS[operator], STATE_THE_IDEA]),
        show_scores=False,
    )
