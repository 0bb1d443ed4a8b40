"""Reflective evolution, after ReEvo (github.com/ai4co/reevo)."""

from __future__ import annotations

import random
from collections.abc import Generator, Sequence
from textwrap import indent, shorten
from typing import Any

from pydantic import NonNegativeFloat, PositiveInt

from autoresearch_bench import Program, Proposal, Question, Sampler, Trial
from autoresearch_bench.samplers.arguments import from_fields

INVENT = "Be inventive: write a version that differs from it in substance."
COMPARE = """\
{task}

Two programs for this task follow. This one did worse:

{worse}

This one did better:

{better}

What does the difference teach about designing a better one? Answer in fewer than 20 words, without code."""
CROSS = "The current program did better than the earlier one. Combine their strengths."
SUM_UP = """\
{task}

Your notes so far on designing programs for this task:
{notes}

New lessons, each from comparing two programs:
{lessons}

Rewrite your notes so that they hold what is most useful. Answer in fewer than 50 words, without code."""
MUTATE = "The current program is the best so far. Try a variation of it."


@from_fields
class ReEvoSampler(Sampler):
    """Runs a genetic search whose crossover and mutation follow the model's reflections on pairs."""

    first_population: PositiveInt = 30
    population_size: PositiveInt = 10
    mutation_rate: NonNegativeFloat = 0.5
    first_temperature: NonNegativeFloat | None = None
    reflection_model: str | None = None

    def search(self, initial: Program, rng: random.Random) -> Generator[Any, Any, None]:
        self._elite, notes = initial, ""
        sampling = {} if self.first_temperature is None else {"temperature": self.first_temperature}
        first = Proposal([initial], instructions=INVENT, sampling=sampling, show_scores=False)
        population = self._collect((yield [first] * self.first_population))
        while True:
            pairs = self._draw_pairs(population, rng)
            if not pairs:  # There is nothing to compare, so it starts again from the elite.
                population = self._collect((yield [_proposal([self._elite], INVENT)] * self.population_size))
                continue

            answers = yield [
                self._question(COMPARE, worse=indent(worse.code, "    "), better=indent(better.code, "    "))
                for worse, better in pairs
            ]
            lessons = [_advice(answer) for answer in answers]
            crossed = [_proposal(pair, CROSS, lesson) for pair, lesson in zip(pairs, lessons, strict=True)]
            population = self._collect((yield crossed))

            listed = "\n".join(f"- {lesson}" for lesson in lessons if lesson)
            summary = yield self._question(SUM_UP, notes=notes or "None.", lessons=listed or "None.")
            notes = _advice(summary) or notes
            mutants = int(self.population_size * self.mutation_rate)
            population += self._collect((yield [_proposal([self._elite], MUTATE, notes)] * mutants))

    def _collect(self, trials: list[Trial]) -> list[Program]:
        """Returns the valid programs, and updates the elite."""
        valid = [trial.program for trial in trials if trial.program and trial.score is not None]
        self._elite = max([self._elite, *valid], key=lambda program: program.fitness)
        return valid

    def _draw_pairs(self, population: list[Program], rng: random.Random) -> list[tuple[Program, Program]]:
        """Draws pairs of a worse program and a better one."""
        pool = population if self._elite in population else [*population, self._elite]
        pairs = [(worse, better) for worse in pool for better in pool if worse.fitness < better.fitness]
        return rng.choices(pairs, k=self.population_size) if pairs else []

    def _question(self, template: str, **parts: str) -> Question:
        return Question(template.format(task=self.initial.task.strip(), **parts), model=self.reflection_model)


def _proposal(parents: Sequence[Program], goal: str, advice: str = "") -> Proposal:
    return Proposal(parents, instructions=f"{goal}\nAdvice: {advice}" if advice else goal, show_scores=False)


def _advice(trial: Trial) -> str:
    """Returns a reflection on one line, cut short, since a model may ignore the limit on words."""
    return shorten(trial.answer, 1000)
