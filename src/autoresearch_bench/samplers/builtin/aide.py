"""Draft, debug and improve, after AIDE (github.com/WecoAI/aideml)."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Generator
from textwrap import indent
from typing import NamedTuple

from pydantic import NonNegativeInt

from autoresearch_bench import Program, Proposal, Sampler, Trial
from autoresearch_bench.samplers.arguments import Probability, from_fields
from autoresearch_bench.samplers.builtin.intent import stated_intent

DRAFT = "Keep the design simple, and choose one that has not been tried."
IMPROVE = "Make exactly one change, so that the next score shows its effect."
DEBUG = "The current program failed. Find the cause and repair it. This is what went wrong:"
# In a comment, since some modes allow nothing but code in a reply.
STATE_THE_PLAN = 'Begin your code with a one-line comment: "Plan:", and your plan in three to five sentences.'
MAX_PLAN = 800
MAX_ERROR = 5000


class _Failure(NamedTuple):
    program: Program
    error: str
    repairs: int
    """How many debugging steps in a row led to it."""


@from_fields
class AideSampler(Sampler):
    """Drafts a few programs, and then debugs a failed one or improves the best, one trial at a time."""

    num_drafts: NonNegativeInt = 5
    debug_probability: Probability = 0.5
    max_debug_depth: NonNegativeInt = 3
    memory: NonNegativeInt | None = 20

    def search(self, initial: Program, rng: random.Random) -> Generator[Proposal, Trial, None]:
        best, drafts = initial, 0
        tried: deque[str] = deque(maxlen=self.memory)
        to_debug: list[_Failure] = []
        while True:
            repairs = 0
            memory = ["What has been tried:", *tried] if tried else []
            if drafts >= self.num_drafts and to_debug and rng.random() < self.debug_probability:
                failure = to_debug.pop(rng.randrange(len(to_debug)))
                repairs = failure.repairs + 1
                # Not in `errors`, of which a prompt shows too little to debug with.
                trial = yield _proposal([failure.program], DEBUG, indent(failure.error[-MAX_ERROR:], "    "))
            elif drafts < self.num_drafts or best.score is None:
                drafts += 1
                trial = yield _proposal([], *memory, DRAFT)
            else:
                trial = yield _proposal([best], *memory, IMPROVE)

            if trial.program and trial.score is not None:
                plan = stated_intent(trial, "Plan", MAX_PLAN, default="No plan was stated.")
                tried.append(f"- Score {trial.score:.10g}: {plan}")
                best = max(best, trial.program, key=lambda program: program.fitness)
            elif trial.program and repairs <= self.max_debug_depth:
                to_debug.append(_Failure(trial.program, trial.error or trial.outcome, repairs))


def _proposal(parents: list[Program], *lines: str) -> Proposal:
    return Proposal(parents, instructions="\n".join([*lines, STATE_THE_PLAN]))
