"""Truncates runs at one budget, the cutoff, and excludes those that cannot be compared there."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from autoresearch_bench.analysis.compare.report import ExcludedRun
from autoresearch_bench.analysis.compare.selection import KeyValues, Selection
from autoresearch_bench.analysis.score_kind import ScoreKind
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.config import BudgetConfig, Positive, suggest, validate
from autoresearch_bench.core import BenchError, budget_text, fitness_of
from autoresearch_bench.stats import Array
from autoresearch_bench.store import SLACK, UNITS, Budget, Ledger, RunResult, Step

_UNIT_NAMES = {"tokens": "token counts", "usd": "prices", "cpu_s": "CPU times"}


class Cutoff(BudgetConfig):
    """The spend at which runs are compared. CPU time depends on the machine, so only this may limit it."""

    cpu_s: Positive | None = None


class TruncatedRun:
    """A run up to the cutoff `at`. Its trials, its spend and its winner all end there.

    The winner is always the search's own best. `score_kind` says which of its scores is `score`.
    """

    def __init__(self, result: RunResult, at: Budget, score_kind: ScoreKind) -> None:
        self.result = result
        self.name = run_name(result)
        self.score_kind = score_kind
        self.ledger = ledger = result.new_ledger(at)
        self.trials: list[Step] = []
        test_scores = {test.step: test.score for test in result.tests}

        def current_score() -> float | None:
            return test_scores.get(ledger.best_step) if score_kind == "test" else ledger.best_score

        spends, bests = [ledger.spend], [current_score()]
        for trial in ledger.fold(result.steps):
            self.trials.append(trial)
            spends.append(ledger.spend)
            bests.append(current_score())
        self._spends = np.array(spends, dtype=float)
        self.best_so_far = self.fitness_of(*bests)
        """(trials + 1,), as fitness. By the test it may fall, since it is the search that picks the best."""
        self.best_trial, self.best_score = ledger.best_step, ledger.best_score
        self.test_score = test_scores.get(self.best_trial)
        # A run's recheck is of its last winner, which a lower cutoff may never reach.
        self.is_rechecked = result.recheck is not None and self.best_trial == result.best_step
        self.recheck = result.recheck.score if result.recheck and self.is_rechecked else None
        self.score = {"best": self.best_score, "recheck": self.recheck, "test": self.test_score}[score_kind]

    def fitness_of(self, *scores: float | None) -> Array:
        """Converts scores of this run's problem to fitness."""
        return np.array([fitness_of(score, self.result.maximize) for score in scores], dtype=float)

    @property
    def early_end(self) -> str | None:
        """Why it finished before the cutoff with budget left, if it did."""
        is_cut = self.ledger.ended_by or self.ledger.spend.reaches(self.ledger.budget)
        return None if is_cut or self.result.ended_by in UNITS else self.result.ended_by

    def spent(self, unit: str) -> float:
        return self.ledger.spend[UNITS.index(unit)]

    def cumulative_spend(self, unit: str) -> Array:
        """(trials + 1,), from 0."""
        return self._spends[:, UNITS.index(unit)]

    def best_at(self, unit: str, spend: Array | float) -> Array:
        """Returns its best fitness after the last trial that each spend covers."""
        covered = np.searchsorted(self.cumulative_spend(unit), spend * (1 + SLACK), "right")
        return np.asarray(self.best_so_far[covered - 1])

    @cached_property
    def unmetered(self) -> set[str]:
        """The units that the run did not record.

        A request that got no answer may lack its cost, as long as some other trial has one.
        """
        costs = [(unit, cost, trial) for trial in self.result.steps for unit, cost in trial.figures.items()]
        recorded = {unit for unit, cost, _ in costs if cost is not None}
        return {
            unit
            for unit, cost, trial in costs
            if cost is None and (unit not in recorded or trial.outcome not in ("context_overflow", "no_code"))
        }


def run_name(run: RunResult) -> str:
    return f"{run.sweep}/{run.name}"


def parse_cutoff(at: KeyValues) -> Cutoff | None:
    """Parses `--at`."""
    limits = Selection.parse("--at", at, "calls=200").values
    for unit, values in limits.items():
        if unit not in UNITS:
            raise BenchError(f"`--at` does not know the unit `{unit}`. {suggest(unit, UNITS)}")
        if len(values) > 1:
            raise BenchError(f"`--at` sets `{unit}` twice. Keep one.")
    given = {unit: values[0] for unit, values in limits.items()}
    return validate(Cutoff, given, lambda _: "--at") if given else None


def budget_of(run: RunResult) -> Cutoff:
    """Returns the run's own budget or, if it had none, its length."""
    return Cutoff.model_validate(stored_settings(run).limits or {"calls": len(run.steps) or 1})


def usable_score_kind(kind: ScoreKind, runs: Iterable[RunResult], at: Cutoff) -> ScoreKind:
    """Returns the best score in place of the recheck, where some run has no recheck at the cutoff."""
    if kind != "recheck":
        return kind
    cut = (truncate(run, at, kind) for run in runs)
    return "best" if any(isinstance(run, ExcludedRun) and run.reason == "no recheck" for run in cut) else kind


def most_common(budgets: Iterable[Cutoff]) -> Cutoff:
    """Returns the most common budget. Of equally common ones it takes the lowest, which more runs reach."""
    counts = Counter(budgets)
    return min(counts, key=lambda budget: (-counts[budget], [budget.limits.get(u, np.inf) for u in UNITS]))


def truncate(result: RunResult, at: Cutoff, score_kind: ScoreKind) -> TruncatedRun | ExcludedRun:
    """Returns the run up to the cutoff, or the reason why it cannot be compared there."""
    name, limits = run_name(result), at.limits
    if result.status != "finished":
        advice = f"It has made {result.ledger().spend.calls} calls. Resume its sweep, or let it finish."
        return ExcludedRun(name, result.status, result.error or advice)
    run = TruncatedRun(result, limits, score_kind)
    if unmetered := [unit for unit in limits if unit in run.unmetered]:
        detail = f"It has no {_UNIT_NAMES[unmetered[0]]}. Compare `--at calls=N` to include it."
        return ExcludedRun(name, "unmetered", detail)
    if _is_short(result, run.ledger):
        spent = budget_text({unit: run.spent(unit) for unit in limits})
        detail = f"It ends at {spent}, short of {budget_text(limits)}. Lower `--at` to include it."
        return ExcludedRun(name, "short", detail)
    if score_kind == "test" and result.test_parameters is None:
        return ExcludedRun(name, "no test", "It has no held-out test. Compare `--score best` to include it.")
    if score_kind == "test" and run.best_score is not None and not result.test_of(run.best_trial):
        return ExcludedRun(name, "no test", "Its winner was not tested.")
    if score_kind != "recheck":
        return run
    if len(run.trials) < len(result.steps):
        if at != budget_of(result):
            # Only the final winner was rechecked. Using the longer runs whose winner came before the cutoff
            # would favour runs that stopped improving.
            detail = f"Its winner was rechecked later than {budget_text(limits)}."
            return ExcludedRun(name, "no recheck", detail)
        # A run that kept the call that crossed its own budget is no longer run, so it counts whole.
        run = TruncatedRun(result, {}, score_kind)
    if result.recheck is None and result.best_score is not None:
        return ExcludedRun(name, "no recheck", "Its winner was not evaluated again.")
    return run


def _is_short(run: RunResult, ledger: Ledger) -> bool:
    """Tells whether the run ended before the cutoff because its own budget was lower."""
    at = ledger.budget
    # A run that was stopped among its candidates might have had more of them before its next call.
    has_more = run.ended_by == "evaluations" and any(not trial.is_call for trial in run.steps)
    if ledger.ended_by or (ledger.spend.reaches(at) and not has_more):
        return False
    if run.ended_by is None:
        return True
    own = budget_of(run).limits
    if run.ended_by in UNITS:
        # Its next call crossed the budget, so it would have crossed this cutoff as well.
        return at.get(run.ended_by, np.inf) > own[run.ended_by]
    # It finished early. Above its budget the other runs are short, so keeping it would favour stalling.
    return all(limit > own.get(unit, np.inf) for unit, limit in at.items())
