"""MAP-Elites on islands, of AlphaEvolve's and OpenEvolve's kind."""

from __future__ import annotations

import random
import re
from typing import Annotated, NamedTuple

from pydantic import Field

from autoresearch_bench import BenchError, Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import (
    Count,
    NonNegativeInt,
    OneOrMany,
    Probability,
    from_fields,
    suggest,
)
from autoresearch_bench.samplers.builtin.open_trials import OpenTrials


@from_fields
class MapElitesSampler(Sampler):
    """Keeps, on each island, the best program of every cell in a grid of features."""

    features: Annotated[OneOrMany[str], Field(min_length=1)] = ("length", "novelty")
    bins: Count = 8
    num_islands: Count = 3
    num_inspirations: NonNegativeInt = 2
    exploration: Probability = 0.25
    migrate_every: Count | None = 20
    width: Count = 8

    def start(self, initial: Program) -> None:
        super().start(initial)
        self._initial_tokens = _tokens(initial.code)
        self._grids = [_Grid(self.bins) for _ in range(self.num_islands)]
        self._open: OpenTrials[_Grid] = OpenTrials()
        self._asked = self._told = 0
        self._features_checked = False
        if initial.score is not None:
            for grid in self._grids:
                grid.add(self._with_features(initial))

    def ask(self, rng: random.Random) -> Proposal:
        grid = self._grids[self._asked % self.num_islands]
        self._asked += 1
        elites = [elite.program for elite in grid.ranked()] or [self.initial]
        parent = elites.pop(rng.randrange(len(elites)) if rng.random() < self.exploration else 0)
        others = elites[:1] + rng.sample(elites[1:], min(self.num_inspirations, len(elites[1:])))
        proposal = Proposal(parents=[parent], inspirations=others[: self.num_inspirations])
        return self._open.add(proposal, grid)

    def tell(self, trial: Trial) -> None:
        grid = self._open.pop(trial)
        if trial.program and trial.score is not None:
            grid.add(self._with_features(trial.program))
        self._told += 1
        if self.migrate_every and self._told % self.migrate_every == 0:
            migrants = [grid.ranked()[:1] for grid in self._grids]
            for index, grid in enumerate(self._grids):
                for elite in migrants[index - 1]:
                    grid.add(elite)

    def _with_features(self, program: Program) -> _Elite:
        tokens, initial = _tokens(program.code), self._initial_tokens
        novelty = len(tokens ^ initial) / max(1, len(tokens | initial))
        values = {"length": len(program.code), "novelty": novelty, **program.metrics}
        numbers = {name: value for name, value in values.items() if isinstance(value, (int, float))}
        # A wrong name shows on the first program. Later ones may lack a metric, and share a bin for that.
        for name in () if self._features_checked else self.features:
            if name not in numbers:
                raise BenchError(
                    f"`sampler.features` names `{name}`, which is not among the evaluator's numeric metrics "
                    f"or the features of code. {suggest(name, numbers)}"
                )
        self._features_checked = True
        return _Elite(program, tuple(numbers.get(name) for name in self.features))


class _Elite(NamedTuple):
    program: Program
    features: tuple[float | None, ...]


class _Grid:
    """One island's elites by cell. The bins span the values seen so far, and are redone when that grows."""

    def __init__(self, bins: int) -> None:
        self._bins = bins
        self._spans: dict[int, tuple[float, float]] = {}
        self._cells: dict[tuple[int | None, ...], _Elite] = {}

    def ranked(self) -> list[_Elite]:
        """Returns the elites, the best first."""
        return sorted(self._cells.values(), key=_rank_key, reverse=True)

    def add(self, elite: _Elite) -> None:
        before, entrants = dict(self._spans), [elite]
        for axis, value in enumerate(elite.features):
            if value is not None:
                low, high = self._spans.get(axis, (value, value))
                self._spans[axis] = min(low, value), max(high, value)
        if self._spans != before:
            entrants += self._cells.values()
            self._cells = {}
        for entrant in entrants:
            cell = tuple(self._bin(axis, value) for axis, value in enumerate(entrant.features))
            self._cells[cell] = max(self._cells.get(cell, entrant), entrant, key=_rank_key)

    def _bin(self, axis: int, value: float | None) -> int | None:
        if value is None:
            return None
        low, high = self._spans[axis]
        span = high / 2 - low / 2  # Halved, so that huge values do not overflow.
        return min(self._bins - 1, int((value / 2 - low / 2) / span * self._bins)) if span else 0


def _rank_key(elite: _Elite) -> tuple[float, int]:
    return elite.program.fitness, -elite.program.index


def _tokens(code: str) -> set[str]:
    distinct_words = " ".join(set(code.split()))  # Much shorter than the code, and with the same tokens.
    return set(re.findall(r"\w+|\S", distinct_words))
