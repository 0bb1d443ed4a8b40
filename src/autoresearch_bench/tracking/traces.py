"""Logs a run's trials as MLflow traces, so that prompts and replies can be read in its UI."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from autoresearch_bench.config.settings import TrackingConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.store.results.error_groups import ErrorKind, has_failed, kind_of
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.results.transcript import Transcript
from autoresearch_bench.tracking.backend.store import Store
from autoresearch_bench.tracking.spans import spans_of

FAILURES_PER_KIND = 3
MAX_FAILURES = 30
"""The limit for one run, since an evaluator may word each error differently."""
BATCH = 50


class TraceWriter:
    """Writes traces. It keeps an error in `fault` and goes on, since some servers take no traces."""

    def __init__(self, store: Store, experiment_id: str) -> None:
        self.fault: str | None = None
        """Why a run that has ended lacks some of its traces."""
        self._store = store
        self._experiment_id = experiment_id
        self._last_written: dict[str, int] = {}
        """The last traced trial of each MLflow run. To write a trace again is harmless."""

    def write(self, mlflow_id: str, run: RunResult, transcript: Transcript) -> None:
        last = self._last_written.get(mlflow_id, INITIAL)
        due = [index for index in _traced_trials(run) if index > last]
        try:
            with self._store.wrap_errors():
                for start in range(0, len(due), BATCH):
                    entries = [transcript.entry(index) for index in due[start : start + BATCH]]
                    spans = [span for entry in entries for span in spans_of(mlflow_id, run, entry)]
                    self._store.log_spans(self._experiment_id, mlflow_id, spans)
                    self._last_written[mlflow_id] = entries[-1]["step"]
        except BenchError as error:
            if run.ended_at is not None:
                self.fault = f"Some traces were not logged; tracking.traces=none turns them off. {error}"


def _traced_trials(run: RunResult) -> list[int]:
    """Returns the indices of the trials to trace. Each choice depends only on earlier trials."""
    setting = run.config.get("tracking", {}).get("traces", TrackingConfig().traces)
    if setting == "notable":
        return sorted({*_first_failures(run), *(index for index in run.ledger().winners if index != INITIAL)})
    return [step.step for step in run.steps] if setting == "all" else []


def _first_failures(run: RunResult) -> Iterator[int]:
    chosen: Counter[ErrorKind] = Counter()
    for step in filter(has_failed, run.steps):
        if chosen[kind := kind_of(step)] < FAILURES_PER_KIND:
            chosen[kind] += 1
            yield step.step
        if chosen.total() == MAX_FAILURES:
            return
