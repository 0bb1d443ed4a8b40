"""Successive halving over whole searches, after arXiv 2607.18235."""

from __future__ import annotations

import math
import random
import sys
from collections import deque
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

from pydantic import PositiveInt

import autoresearch_bench
from autoresearch_bench import BenchError, Candidate, Program, Proposal, Question, Sampler, Trial
from autoresearch_bench.samplers.builtin.open_trials import OpenTrials


@dataclass(eq=False)
class _Search:
    sampler: Sampler
    asked: int = 0
    open: int = 0
    best: float = -math.inf


class HalvingSampler(Sampler):
    """Runs several searches of another sampler in turn, and keeps only the best at set counts of trials."""

    width = sys.maxsize  # Each search keeps to its own width.
    extra_settings: ClassVar[dict[str, Any]] = {"defaults": [{"/sampler@inner": "iterative"}, "_self_"]}

    def __init__(
        self,
        *,
        inner: dict[str, Any] | str,
        num_searches: PositiveInt = 4,
        drop_at: tuple[PositiveInt, ...] = (10, 20),
        keep: tuple[PositiveInt, ...] = (2, 1),
    ) -> None:
        if isinstance(inner, str):
            raise BenchError(f"To choose the sampler inside `halving`, write sampler@sampler.inner={inner}")
        _check_schedule(num_searches, drop_at, keep)
        self._rungs = deque(zip(drop_at, keep, strict=True))  # Those that are still ahead.
        try:
            self._searches = [_Search(autoresearch_bench.build_sampler(inner)) for _ in range(num_searches)]
        except BenchError as error:
            raise BenchError(str(error).replace("`sampler.", "`sampler.inner.")) from error

    def start(self, initial: Program) -> None:
        self._open: OpenTrials[_Search] = OpenTrials()
        for search in self._searches:
            search.sampler.start(initial)

    def ask(self, rng: random.Random) -> Proposal | Question | Candidate | None:
        limit = self._rungs[0][0] if self._rungs else math.inf
        for search in sorted(self._searches, key=lambda search: search.asked):
            has_room = search.asked < limit and search.open < search.sampler.width
            if has_room and (request := search.sampler.ask(rng)) is not None:
                search.asked += 1
                search.open += 1
                return self._open.add(request, search)
        if any(search.open for search in self._searches):
            return None
        # Every search has reached the rung or finished. One that has finished needs no place.
        self._searches = [search for search in self._searches if not search.sampler.finished]
        self.finished = not self._searches
        if not self._rungs:
            return None
        _, keep = self._rungs.popleft()
        self._searches = sorted(self._searches, key=lambda search: search.best, reverse=True)[:keep]
        return self.ask(rng)

    def tell(self, trial: Trial) -> None:
        search = self._open.pop(trial)
        search.open -= 1
        search.best = max(search.best, trial.fitness)
        search.sampler.tell(trial)


def _check_schedule(num_searches: int, drop_at: tuple[int, ...], keep: tuple[int, ...]) -> None:
    if len(drop_at) != len(keep):
        raise BenchError(
            f"`sampler.keep` should have one number for each in `sampler.drop_at` "
            f"(they are {list(keep)} and {list(drop_at)})."
        )
    if any(earlier >= later for earlier, later in pairwise(drop_at)):
        raise BenchError(f"`sampler.drop_at` should rise (it is {list(drop_at)}).")
    if any(earlier < later for earlier, later in pairwise([num_searches, *keep])):
        raise BenchError(
            f"`sampler.keep` should fall from `sampler.num_searches` "
            f"(they are {list(keep)} and {num_searches})."
        )
