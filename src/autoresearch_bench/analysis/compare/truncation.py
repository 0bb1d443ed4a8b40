"""Cuts runs at one budget, and says why a run cannot take part."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from autoresearch_bench.config.settings import BudgetConfig, Positive
from autoresearch_bench.core.records import INITIAL, fitness_of
from autoresearch_bench.reports.wording.notes import spend_text
from autoresearch_bench.stats.significance import Array
from autoresearch_bench.store.journal.ledger import UNITS, Budget, Ledger, Step
from autoresearch_bench.store.results.run_result import RunResult

Score = Literal["best", "recheck", "test"]

_FIGURE_NAMES = {"tokens": "token counts", "usd": "prices", "cpu_s": "CPU times"}


class Cut(BudgetConfig):
    """Where runs are compared. CPU time depends on the machine, so it can cut a run but is no budget."""

    cpu_s: Positive | None = None


@dataclass(frozen=True)
class SetAside:
    run: str
    reason: Literal[
        "failed",
        "interrupted",
        "running",
        "not started",
        "short",
        "unmetered",
        "no recheck",
        "no test",
        "relaunched",
        "unfinished wave",
    ]
    detail: str


class Entry:
    """A run as far as the comparison's budget, `at`. Its steps, spend and winner all end there.

    `measure` says which of the winner's scores is `score`. The winner is always the search's own best.
    """

    def __init__(self, run: RunResult, at: Budget, measure: Score) -> None:
        self.run = run
        self.measure = measure
        self.ledger = ledger = run.new_ledger(at)
        self.steps: list[Step] = []
        test_scores = {test.step: test.score for test in run.tests}

        def of_winner() -> float | None:
            return test_scores.get(ledger.best_step) if measure == "test" else ledger.best_score

        spends, bests = [ledger.spend], [of_winner()]
        for step in ledger.fold(run.steps):
            self.steps.append(step)
            spends.append(ledger.spend)
            bests.append(of_winner())
        self._spends = np.array(spends, dtype=float)
        self.best_so_far: Array = np.array([fitness_of(best, run.maximize) for best in bests], dtype=float)
        """(trials + 1,), as fitness. By the test it may fall, since it is the search that picks the best."""

    @cached_property
    def fitness(self) -> Array:
        """(trials + 1,), the initial program's first."""
        scores = [self.run.initial_score, *(step.score for step in self.steps)]
        return np.array([fitness_of(score, self.run.maximize) for score in scores], dtype=float)

    @property
    def winner(self) -> int:
        return self.ledger.best_step

    @property
    def best(self) -> float | None:
        return self.ledger.best_score

    @property
    def rechecked(self) -> bool:
        """A run's recheck is of its last winner, which a lower budget may never have seen."""
        return self.run.recheck is not None and self.winner == self.run.best_step

    @property
    def recheck(self) -> float | None:
        return (self.run.recheck or {}).get("score") if self.rechecked else None

    @property
    def test(self) -> float | None:
        """The test score of the winner at the cut. None too if it failed the test."""
        result = self.run.test_of(self.winner)
        return result.score if result else None

    @property
    def score(self) -> float | None:
        return {"best": self.best, "recheck": self.recheck, "test": self.test}[self.measure]

    def score_at(self, index: int) -> float | None:
        return self.run.initial_score if index == INITIAL else self.steps[index].score

    def spent(self, unit: str) -> Array | None:
        """(trials + 1,), the running total from 0. None if the run did not record the unit."""
        return None if unit in self.unmetered else self._spends[:, UNITS.index(unit)]

    @cached_property
    def unmetered(self) -> set[str]:
        """The units that the run did not record.

        A request that got no answer may lack its cost, as long as some other trial has one.
        """
        figures = [(unit, figure, step) for step in self.run.steps for unit, figure in step.figures.items()]
        recorded = {unit for unit, figure, _ in figures if figure is not None}
        return {
            unit
            for unit, figure, step in figures
            if figure is None
            and (unit not in recorded or step.outcome not in ("context_overflow", "no_code"))
        }


def run_name(run: RunResult) -> str:
    return f"{run.sweep}/{run.name}"


def budget_of(run: RunResult) -> Cut:
    budget = Cut(**run.config["budget"])
    return budget if budget.limits else Cut(calls=len(run.steps) or 1)


def most_common(budgets: Iterable[Cut]) -> Cut:
    """Of equally common budgets the lowest, which more runs reach."""
    counts = Counter(budgets)
    return min(counts, key=lambda budget: (-counts[budget], [getattr(budget, u) or np.inf for u in UNITS]))


def cut_run(run: RunResult, at: Cut, measure: Score) -> Entry | SetAside:
    """The run as far as the cut, or why it cannot be compared there."""
    name, limits = run_name(run), at.limits
    entry = Entry(run, limits, measure)
    if unmetered := [unit for unit in limits if unit in entry.unmetered]:
        detail = f"It has no {_FIGURE_NAMES[unmetered[0]]}. Compare `--at calls=N` to include it."
        return SetAside(name, "unmetered", detail)
    if _is_short(run, entry.ledger):
        spent = spend_text({unit: getattr(entry.ledger.spend, unit) for unit in limits})
        detail = f"It ends at {spent}, short of {spend_text(limits)}. Lower `--at` to include it."
        return SetAside(name, "short", detail)
    if measure == "test" and run.test_parameters is None:
        return SetAside(name, "no test", "It has no held-out test. Compare `--score best` to include it.")
    if measure == "test" and entry.best is not None and not run.test_of(entry.winner):
        return SetAside(name, "no test", "Its winner was not tested.")
    if measure != "recheck":
        return entry
    left_out = len(run.steps) - len(entry.steps)
    # Format 1 counted the call that crossed the budget, and rechecked the winner that it had then.
    if run.format_version == 1 and left_out == 1 and not entry.ledger.spend.reaches(limits):
        entry, left_out = Entry(run, {}, measure), 0
    if left_out:
        # Only the final winner was rechecked. Using the longer runs whose winner came before the cut
        # would favour runs that stopped improving.
        return SetAside(name, "no recheck", f"Its winner was rechecked later than {spend_text(limits)}.")
    if run.recheck is None and run.best_score is not None:
        return SetAside(name, "no recheck", "Its winner was not evaluated again.")
    return entry


def _is_short(run: RunResult, ledger: Ledger) -> bool:
    """Whether the run ended before the cut, and was not offered as much as the cut allows."""
    at = ledger.budget
    # A run that was stopped among its candidates might have had more of them before its next call.
    has_more = run.ended_by == "evaluations" and any(not step.is_call for step in run.steps)
    if ledger.ended_by or (ledger.spend.reaches(at) and not has_more):
        return False
    if run.ended_by is None:
        return True
    offered = budget_of(run).limits
    if run.ended_by in UNITS:
        # Its next call crossed the budget, so it would have crossed this cut as well.
        return at.get(run.ended_by, np.inf) > offered[run.ended_by]
    # It finished early. Above its budget the other runs are short, so keeping it would favour stalling.
    return all(limit > offered.get(unit, np.inf) for unit, limit in at.items())
