"""Adds up a run's trials: the spend in every unit, the best so far, and the cut at a budget.

The engine and every view read their figures from a `Ledger`, so no two of them can disagree.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from autoresearch_bench.core import CUT_OFF, DEFAULT_MODEL, INITIAL, NOT_EVALUATED, Kind, Outcome, fitness_of

Budget = Mapping[str, float]
"""A limit for each of some units of `Spend`. The first that is reached ends the run."""

SLACK = 1e-12
"""Relative tolerance of a budget: ten calls at $0.1 sum to a hair under $1, and three to a hair over $0.3."""


class Spend(NamedTuple):
    """An amount in each unit that a budget can limit."""

    calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    evaluations: int = 0
    cpu_s: float = 0.0

    def plus(self, other: Spend) -> Spend:
        return Spend._make(map(operator.add, self, other))

    def reaches(self, budget: Budget) -> str | None:
        """Returns the first unit that is used up, if any."""
        return next((u for u, limit in budget.items() if getattr(self, u) >= limit * (1 - SLACK)), None)

    def exceeds(self, budget: Budget) -> str | None:
        """Returns the first unit that is over its limit, if any."""
        return next((u for u, limit in budget.items() if getattr(self, u) > limit * (1 + SLACK)), None)


UNITS = Spend._fields


@dataclass(frozen=True, slots=True)
class Step:
    """A trial's figures and its error, without its long texts. A cost is None where it was not recorded."""

    step: int
    outcome: Outcome
    score: float | None
    parents: list[int] = field(default_factory=list)
    """The indices of the programs that it built on. The last is the one that was rewritten or edited."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    total_tokens: int | None = None
    usd: float | None = None
    at: float | None = None
    kind: Kind = "proposal"
    model: str | None = DEFAULT_MODEL
    cpu_s: float | None = None
    error: str | None = None
    starved: bool = False
    raised_calls: int = 0
    finish_reason: str | None = None
    asked_max_tokens: int | None = None
    """The limit that a framework's request asked for, if that was above the run's."""

    @property
    def is_call(self) -> bool:
        return self.kind != "candidate"

    @property
    def is_cut_off(self) -> bool:
        """Whether its reply ended at the token limit."""
        return self.finish_reason in CUT_OFF or self.outcome == "truncated"

    @property
    def is_evaluation(self) -> bool:
        return self.outcome not in NOT_EVALUATED

    @property
    def figures(self) -> dict[str, float | None]:
        """The costs that a trial of its kind has, by unit."""
        call = {"tokens": self.total_tokens, "usd": self.usd} if self.is_call else {}
        return {**call, "cpu_s": self.cpu_s} if self.is_evaluation else call

    @property
    def cost(self) -> Spend:
        tokens, usd, cpu_s = self.total_tokens or 0, self.usd or 0.0, self.cpu_s or 0.0
        return Spend(int(self.is_call), tokens, usd, int(self.is_evaluation), cpu_s)


class Ledger:
    """Adds up a run's trials in order, until the first that does not fit the budget.

    So N calls keep every evaluation before call N+1, and tokens or dollars end just before the call that
    crosses them. N evaluations end with the Nth, since no call after it could lead to a score.
    """

    def __init__(
        self, initial_score: float | None, maximize: bool, budget: Budget | None = None, kept_trials: int = 0
    ) -> None:
        """The first `kept_trials` trials are admitted whatever they cost."""
        self._kept_trials = kept_trials
        self.budget = budget or {}
        self.trials = 0
        self.spend = Spend()
        self.spend_by_model: dict[str, Spend] = {}
        self.best_score = initial_score
        self.best_step = INITIAL
        """The index of the best program. Of equally good ones, the first."""
        self._earlier_winners: list[int] = []
        self.outcomes: Counter[Outcome] = Counter()
        self.starved = 0
        """How many trials reached a time limit without having had their cores."""
        self.cut_off = 0
        """How many replies ended at the token limit, whether or not they still gave a program."""
        self.cut_below_asked = 0
        """How many of those had asked for a higher limit than the run's."""
        self.attempts = 0
        """How many trials were meant to give a program, which is all but the questions."""
        self.idle = 0
        """How many evaluations in a row came without a call."""
        self.ended_by: str | None = None
        """The unit that cut the run. Nothing is entered after that."""
        self.recorded: set[str] = set()
        self.unrecorded: set[str] = set()
        """The units that some trial has a figure for, and those that some trial lacks one for."""
        self._maximize = maximize

    @property
    def winners(self) -> list[int]:
        """Each program that has been the best, oldest first. The winner at any earlier cut is among them."""
        return [] if self.best_score is None else [*self._earlier_winners, self.best_step]

    @property
    def valid_rate(self) -> float | None:
        return self.outcomes["scored"] / self.attempts if self.attempts else None

    @property
    def refused(self) -> int:
        """How many calls the server would not answer, with those whose prompt was too long."""
        return self.outcomes["refused"] + self.outcomes["context_overflow"]

    def total(self, unit: str) -> float | None:
        """Returns the spend in that unit, or None if a trial lacks the figure."""
        return None if unit in self.unrecorded else getattr(self.spend, unit)

    def totals(self, unpriced: Collection[str]) -> dict[str | None, dict[str, float | None]]:
        """Returns each model's spend, and under None the run's. `usd` is None for unpriced models."""
        totals: dict[str | None, dict[str, Any]] = {None: self.spend._asdict()}
        for model, spend in self.spend_by_model.items():
            totals[model] = spend._asdict()
            if model in unpriced:
                totals[model]["usd"] = totals[None]["usd"] = None
        return totals

    def admits(self, cost: Spend) -> bool:
        """Whether the next trial may cost this. If not, the run is cut here."""
        if self.budget and not self.ended_by and self.trials >= self._kept_trials:
            # A budget that is exactly used up still holds a trial that needs no call.
            used_up = self.spend.reaches(self.budget) if cost.calls else None
            self.ended_by = used_up or self.spend.plus(cost).exceeds(self.budget)
        return not self.ended_by

    def enter(self, step: Step) -> bool:
        """Adds the next trial. Returns False, and adds nothing, if it lies beyond the cut."""
        cost = step.cost
        if not self.admits(cost):
            return False
        self.trials += 1
        self.spend = self.spend.plus(cost)
        if step.model is not None:
            self.spend_by_model[step.model] = self.spend_by_model.get(step.model, Spend()).plus(cost)
        if fitness_of(step.score, self._maximize) > fitness_of(self.best_score, self._maximize):
            self._earlier_winners = self.winners
            self.best_score, self.best_step = step.score, step.step
        self.outcomes[step.outcome] += 1
        self.starved += step.starved
        self.cut_off += step.is_cut_off
        self.cut_below_asked += step.is_cut_off and step.asked_max_tokens is not None
        self.attempts += step.kind != "question"
        self.idle = 0 if step.is_call else self.idle + 1
        for unit, figure in step.figures.items():
            (self.unrecorded if figure is None else self.recorded).add(unit)
        if self.spend.evaluations == self.budget.get("evaluations"):
            self.ended_by = "evaluations"
        return True

    def fold(self, steps: Iterable[Step]) -> Iterator[Step]:
        """Yields each trial within the budget, just after it is entered."""
        for step in steps:
            if not self.enter(step):
                return
            yield step
