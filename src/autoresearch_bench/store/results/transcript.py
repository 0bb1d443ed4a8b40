"""Reads the prompts, replies and code of a run's trials, which a `RunResult` leaves on disk."""

from functools import cached_property
from typing import Any

from autoresearch_bench.config import read_json
from autoresearch_bench.core import INITIAL, BenchError
from autoresearch_bench.store.files import DAMAGE, describe_damage, load_record, pick
from autoresearch_bench.store.journal.conversations import Request, restored
from autoresearch_bench.store.journal.journal import JOURNAL, Journal
from autoresearch_bench.store.journal.ledger import Step
from autoresearch_bench.store.journal.records import Continuation
from autoresearch_bench.store.migrations.chain import migrate_file
from autoresearch_bench.store.results.result_file import MAX_RESULT_MB, RESULT, step_entry
from autoresearch_bench.store.results.run_result import RunResult

Entry = dict[str, Any]
"""An item of `steps` in `result.json`. A key that was not recorded may be missing. Its request is whole."""

_TEXTS = ("prompt_messages", "raw_response", "reasoning_content", "generated_code")


class Transcript:
    """Reads one trial at a time from the run's journal, or else its result file. Both open on demand."""

    def __init__(self, run: RunResult, journal: Journal | None = None) -> None:
        """`journal` is the run's, for a caller that has read it already."""
        self._run = run
        self._given = journal
        self.suffix = run.suffix

    def entry(self, index: int) -> Entry:
        """Returns a trial with its texts, or the initial program for the index `INITIAL`."""
        run = self._run
        step = self.step(index)
        if self._journal and (trial := self._journal.trial(index)):
            # The initial program has no step in the run, so only its evaluation has these.
            own = pick(trial.evaluation, "outcome", "error", "metrics", "cpu_s") if index == INITIAL else {}
            return step_entry(trial, step) | own
        stored = self._stored[index] if index != INITIAL else {"generated_code": run.initial_program}
        if run.foreign:
            stored = {key: stored.get(key) for key in _TEXTS}  # Its other values were never checked.
        known = pick(step, "step", "kind", "parents", "outcome", "score", "error", "metrics", "total_tokens")
        return stored | known

    def code(self, index: int) -> str | None:
        """Returns a trial's program, more quickly than `entry`. None for an index that the run lacks."""
        if self._journal:
            record = self._journal.evaluation(index)
            return record.code if record else None
        return self.entry(index).get("generated_code") if INITIAL <= index < len(self._run.steps) else None

    def last_call(self, index: int) -> int | None:
        """Returns the index of the latest call up to and including that trial."""
        return next((step.step for step in reversed(self._run.steps[: index + 1]) if step.is_call), None)

    @property
    def is_unevaluated(self) -> bool:
        """Whether not even the initial program has an outcome yet."""
        return not self._run.steps and self.code(INITIAL) is None

    def step(self, index: int) -> Step:
        """Returns a trial without its texts, or the initial program for the index `INITIAL`."""
        if index != INITIAL:
            return self._run.steps[index]
        score, trial = self._run.initial_score, self._journal.trial(INITIAL) if self._journal else None
        outcome = trial.evaluation.outcome if trial else "invalid" if score is None else "scored"
        return Step(INITIAL, outcome, score, kind="candidate", model=None)

    @cached_property
    def _journal(self) -> Journal | None:
        return self._given or (Journal(self._run.path) if (self._run.path / JOURNAL).is_file() else None)

    @cached_property
    def _stored(self) -> list[Entry]:
        path = self._run.path / RESULT if self._run.path.is_dir() else self._run.path
        fields: Any = read_json(path, MAX_RESULT_MB)
        if not self._run.foreign:
            fields = migrate_file("result", fields, path)
            try:
                _restore_requests(fields["steps"])
            except DAMAGE as error:
                raise BenchError(f"{path} is damaged ({describe_damage(error)}).") from error
        if len(fields["steps"]) < len(self._run.steps):
            raise BenchError(f"{path} has changed since it was read. Try again.")
        return sorted(fields["steps"], key=lambda entry: float(entry["step"]))


def continuation_of(entry: Entry) -> Continuation | None:
    return load_record(Continuation, entry["continues"]) if entry.get("continues") else None


def _restore_requests(entries: list[Entry]) -> None:
    requests: dict[int, Request] = {}
    for entry in entries:
        request = entry.get("prompt_messages", []), entry.get("parameters", {})
        if continues := continuation_of(entry):
            request = restored(request, continues, requests.get(continues.index))
            entry["prompt_messages"], entry["parameters"] = request
        requests[entry["step"]] = request
