"""Feeds a journal's trials to a ledger, in the order of their indices."""

from collections.abc import Iterator
from functools import reduce

from autoresearch_bench.core import INITIAL
from autoresearch_bench.store.files import pick
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.ledger import Budget, Ledger, Spend, Step
from autoresearch_bench.store.journal.records import Call, Overspend, TrialRecord


def cost_of(call: Call | Overspend) -> Spend:
    return Spend(1, call.reply.total_tokens or 0, call.usd or 0.0)


def starved_besides_trials(journal: Journal) -> int:
    """Counts the starved evaluations that no ledger sees: the initial program's, rechecks and tests."""
    # Repeats and rescores are counted with their trial.
    again = (record for record in journal.reevaluations.values() if record.purpose in ("recheck", "test"))
    count = sum(evaluation.starved for record in again for evaluation in record.evaluations)
    return count + (INITIAL in still_starved(journal, trials=0))


def still_starved(journal: Journal, trials: int) -> list[int]:
    """Returns the starved programs, up to that many trials, that have had no fair evaluation since."""
    rescores = {i: journal.reevaluations.get(("rescore", i)) for i in sorted(journal.starved) if i < trials}
    return [index for index, rescore in rescores.items() if rescore is None or rescore.starved]


class TrialReader:
    """Enters a growing journal's trials in `ledger`, once the initial program has been evaluated."""

    def __init__(self, journal: Journal, maximize: bool, budget: Budget, kept_trials: int = 0) -> None:
        self._journal = journal
        self._programs: set[int] = set()
        """The `hash` of each program that was evaluated."""
        self.initial: TrialRecord | None = None
        self.ledger = Ledger(None, maximize, budget, kept_trials)

    def read(self) -> Iterator[tuple[TrialRecord, Step]]:
        """Enters the trials that became complete since the last call, up to the first gap or the cut."""
        journal, ledger = self._journal, self.ledger
        if self.initial is None:
            if (initial := journal.trial(INITIAL)) is None:
                return
            self.initial, ledger.best_score = initial, initial.evaluation.score
            self._remember_program(initial)
        while not ledger.ended_by and (trial := journal.trial(ledger.trials)):
            if ledger.enter(step := self._step(trial)):
                yield trial, step
        # The call that crosses the budget makes the cut by itself, so its program need not be evaluated.
        if ledger.budget.keys() & {"tokens", "usd"} and (call := journal.call(ledger.trials)):
            ledger.admits(cost_of(call))

    def overspend(self, *, finished: bool) -> Spend:
        """Returns the cost of calls that are not trials, with those beyond the cut once it has finished."""
        beyond = [index for index in self._journal.calls if finished and index >= self.ledger.trials]
        calls = [*self._journal.overspend_records(), *filter(None, map(self._journal.call, beyond))]
        return reduce(Spend.plus, map(cost_of, calls), Spend())

    def _remember_program(self, trial: TrialRecord) -> None:
        """Marks the program as paid for, unless it was starved: then its next trial runs it again."""
        if not trial.evaluation.starved:
            self._programs.add(hash(trial.code))

    def _step(self, trial: TrialRecord) -> Step:
        call, evaluation = trial.call, trial.evaluation
        # Whichever of a repeated program's trials happened to run it, the first by index is charged for it.
        is_new = trial.code is not None and hash(trial.code) not in self._programs
        self._remember_program(trial)
        cpu_s = evaluation.cpu_s if is_new else 0.0
        if cpu_s is not None:
            cpu_s += self._journal.command_cpu.get(trial.index, 0)
        return Step(
            step=trial.index,
            **pick(trial, "kind", "parents", "at"),
            **pick(evaluation, "outcome", "score", "metrics", "error", "starved", "raised_calls"),
            model=call.model if call else None,
            finish_reason=call.reply.finish_reason if call else None,
            asked_max_tokens=call.asked_max_tokens if call else None,
            total_tokens=call.reply.total_tokens if call else 0,
            usd=call.usd if call else 0.0,
            cpu_s=cpu_s,
        )
