"""Brings MLflow runs up to date with the runs that they show."""

import json
import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import NamedTuple

import yaml

from autoresearch_bench.config import is_overridable
from autoresearch_bench.core import INITIAL, BenchError, InfrastructureError, digest, safe_files
from autoresearch_bench.store import BEST_PROGRAM, RESULT, Journal, RunResult, Transcript
from autoresearch_bench.tracking import fields
from autoresearch_bench.tracking.backend.relocation import relocate_artifacts
from autoresearch_bench.tracking.backend.store import MetricPoint, Store, TrackedRun, is_deleted
from autoresearch_bench.tracking.traces import spans_of, traced_trials

TRACE_BATCH = 50
_STATUS = {"finished": "FINISHED", "failed": "FAILED", "interrupted": "KILLED"}
_ARTIFACT_ERROR = "artifact_error"
_FINAL_TAGS = (_ARTIFACT_ERROR, "error", "recheck_scores", "test_outcome", "trials", "ended_by")


class _Progress(NamedTuple):
    """What the store is known to hold of a run that goes on."""

    trials: int
    config: str


class RunWriter:
    """Writes runs to one experiment. Any call may be repeated without doubling a run or a point."""

    def __init__(self, uri: str, experiment: str) -> None:
        self._store = Store(uri, create=True)
        self.store_name = self._store.name
        self._ids: dict[str, str] = {}
        self._progress: dict[str, _Progress] = {}
        self._last_traced: dict[str, int] = {}
        """The last traced trial of each MLflow run. To write a trace again is harmless."""
        self.warnings: dict[str, str] = {}
        """Why some `artifacts` or `traces` could not be written."""
        with self._store.wrap_errors():
            relocate_artifacts(self._store)
            self._experiment_id = self._open_experiment(experiment)

    def write(self, run: RunResult, journal: Journal | None = None) -> None:
        """Writes what MLflow lacks of a run. Pass its open `journal` to save reading the file again."""
        transcript = Transcript(run, journal)
        # Forgotten until the write succeeds, so that after a fault the store is asked what it holds.
        known, mlflow_id = self._progress.pop(run.run_id, None), self._ids.pop(run.run_id, None)
        progress = _Progress(len(run.steps), digest(run.config))
        with self._store.wrap_errors():
            if mlflow_id and known and run.ended_at is None and known.config == progress.config:
                if progress.trials > known.trials:
                    self._store.log(mlflow_id, points=fields.points_of(run, known.trials))
                    self._trace(mlflow_id, run, transcript)
            else:
                stored = self._reconcile(run, mlflow_id, transcript)
                if stored.is_deleted:
                    return
                mlflow_id = stored.id
        self._ids[run.run_id] = mlflow_id
        if run.ended_at is None:
            self._progress[run.run_id] = progress

    def annotate(self, run_ids: Iterable[str], metrics: Mapping[str, float]) -> None:
        """Logs figures of a whole sweep on its runs."""
        figures, now = fields.finite_metrics(metrics), fields.ms(time.time())
        with self._store.wrap_errors():
            for run_id in run_ids:
                stored = self._find(run_id, self._ids.get(run_id))
                if stored and not stored.is_deleted:
                    self._store.log(stored.id, points=fields.new_points(figures, stored, now, step=0))

    def _open_experiment(self, name: str) -> str:
        store = self._store
        if (experiment := store.client.get_experiment_by_name(name)) is None:
            try:
                with store.lock():
                    return store.create_experiment(name)
            except Exception:
                # Another launch may have been faster.
                if (experiment := store.client.get_experiment_by_name(name)) is None:
                    raise
        if is_deleted(experiment):
            raise InfrastructureError(
                f"The experiment `{name}` in {store.name} is deleted. Choose another name, or run "
                f"`mlflow experiments restore --experiment-id {experiment.experiment_id}`."
            )
        return str(experiment.experiment_id)

    def _find(self, run_id: str, mlflow_id: str | None) -> TrackedRun | None:
        if mlflow_id:
            return self._store.get(mlflow_id)
        return next(iter(self._store.search([self._experiment_id], {"run_id": run_id})), None)

    def _reconcile(self, run: RunResult, mlflow_id: str | None, transcript: Transcript) -> TrackedRun:
        """Compares a run with the store and writes the difference. The final status goes last."""
        store, tags = self._store, fields.tags_of(run)
        status = "RUNNING" if run.ended_at is None else _STATUS[run.status]
        ended_at = None if run.ended_at is None else fields.ms(run.ended_at)
        with store.lock():
            if (stored := self._find(run.run_id, mlflow_id)) is None:
                name, started_at = fields.as_text(run.name, fields.MAX_NAME), fields.ms(run.started_at)
                stored = TrackedRun.of(store.client.create_run(self._experiment_id, started_at, tags, name))
            changes = _tag_changes(tags, stored)
            is_complete = ended_at and (stored.status, stored.ended_at) == (status, ended_at) and not changes
            if stored.is_deleted or is_complete:
                return stored
            logged = self._trials_logged(stored)
            ended_later = ended_at and stored.ended_at and ended_at > stored.ended_at
            if logged > len(run.steps) and not ended_later:
                return stored  # An older copy of a run that has since been extended.
            if stored.status != "RUNNING":
                store.client.update_run(stored.id, "RUNNING")
            params = {key: value for key, value in fields.params_of(run).items() if key not in stored.params}
            points = fields.points_of(run, logged)
            if ended_at:
                points += self._final_points(run, stored, ended_at, has_new_trials=bool(points))
            if fields.TREND_SLOPE in changes and fields.TREND_SLOPE in stored.metrics:
                # Its tag is being removed. A metric cannot be, but no filter matches NaN.
                points.append(MetricPoint(fields.TREND_SLOPE, math.nan, fields.ms(time.time()), 0))
            store.log(stored.id, points=points, params=params, tags=changes)
        self._trace(stored.id, run, transcript)
        if ended_at:
            self._upload_or_warn(stored, run)
            store.client.set_terminated(stored.id, status, ended_at)
        return stored

    def _final_points(
        self, run: RunResult, stored: TrackedRun, ended_at: int, *, has_new_trials: bool
    ) -> list[MetricPoint]:
        """Returns the points that make MLflow show a run's final values.

        MLflow cannot delete a value. It shows the one at the highest step, and of those the latest.
        """
        ledger = run.ledger()
        # An extended run's new winner may have failed where the old one had a score.
        scores = stored.metrics.keys() & {fields.RECHECK_SCORE, fields.TEST_SCORE}
        final = dict.fromkeys(scores, math.nan)
        final |= fields.final_metrics(run, ledger)
        step = ledger.spend.calls
        if not has_new_trials:
            # After a rollback, the store's curves may end in trials that the run no longer has.
            final |= {point.metric: point.value for point in fields.points_of(run, logged=0)}
            final |= fields.finite_metrics({"best_score": run.best_score})  # Also for a run without trials.
            step = max(step, self._store.last_step(stored.id, fields.VALID_RATE))
        at = fields.ms(time.time()) if stored.ended_at else ended_at
        return fields.new_points(final, stored, at, step)

    def _trials_logged(self, stored: TrackedRun) -> int:
        """Counts the trials that the store has, as `fields.TRIALS` explains."""
        if not stored.metrics:
            return 0
        calls = self._store.last_step(stored.id, fields.VALID_RATE)
        return max(calls, int(stored.metrics.get(fields.TRIALS, 0)))

    def _trace(self, mlflow_id: str, run: RunResult, transcript: Transcript) -> None:
        """Logs the traces that are due. A failure only warns, since some servers take no traces."""
        due = [index for index in traced_trials(run) if index > self._last_traced.get(mlflow_id, INITIAL)]
        try:
            with self._store.wrap_errors():
                for start in range(0, len(due), TRACE_BATCH):
                    entries = [transcript.entry(index) for index in due[start : start + TRACE_BATCH]]
                    spans = [span for entry in entries for span in spans_of(mlflow_id, run, entry)]
                    self._store.log_spans(self._experiment_id, mlflow_id, spans)
                    self._last_traced[mlflow_id] = entries[-1]["step"]
        except BenchError as error:
            if run.ended_at is not None:
                advice = "Some traces were not logged; tracking.traces=none turns them off."
                self.warnings["traces"] = f"{advice} {error}"

    def _upload_or_warn(self, stored: TrackedRun, run: RunResult) -> None:
        """Uploads the artifacts. A failure only warns, since no trend counts a run that never ends."""
        try:
            self._upload(stored, run)
        except Exception as error:
            cause = self._store.describe_error(error)
            self.warnings["artifacts"] = (
                f"MLflow has the runs' scores, but not all their artifacts: {cause}. "
                "Once that is mended, `autoresearch-bench import` uploads them."
            )
            self._store.log(stored.id, tags={_ARTIFACT_ERROR: fields.as_text(cause)})

    def _upload(self, stored: TrackedRun, run: RunResult) -> None:
        client = self._store.client
        # Another tool's own file holds its API key.
        if not run.foreign and (run.path / RESULT).is_file():
            client.log_artifact(stored.id, str(run.path / RESULT))
        else:
            figures = {key: value for key, value in asdict(run).items() if key not in ("path", "programs")}
            client.log_text(stored.id, json.dumps({"imported": figures}, default=str), RESULT)
        config = yaml.safe_dump(run.config, sort_keys=False, allow_unicode=True)
        client.log_text(stored.id, config, "config.yaml")
        if run.best_code:
            code = run.best_code.encode(errors="backslashreplace").decode()
            if run.suffix:
                client.log_text(stored.id, code, BEST_PROGRAM + run.suffix)
            for path, text in ({} if run.suffix else safe_files(code)).items():
                client.log_text(stored.id, text, f"{BEST_PROGRAM}/{path}")


def _tag_changes(tags: Mapping[str, str], stored: TrackedRun) -> dict[str, str | None]:
    """Returns the tags to set, with None for those of ours to remove. A user's own tags stay."""

    def is_outdated(key: str) -> bool:
        if key.startswith("trend."):
            return stored.tags.get("budget") != tags.get("budget")  # It has moved to another series.
        return key in (*_FINAL_TAGS, fields.TREND_SETTINGS) or is_overridable(key)

    outdated = filter(is_outdated, stored.tags.keys() - tags.keys())
    changed = dict(tags.items() - stored.tags.items())
    return {**dict.fromkeys(outdated), **changed}
