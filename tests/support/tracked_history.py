"""Fills a real MLflow store with sweeps, and reads it back through MLflow's own client."""

import json
import tempfile
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.store.results.run_result import RunFollower
from autoresearch_bench.tracking import RunWriter, resolve_uri
from autoresearch_bench.tracking.backend.store import Store
from tests.support.stored_runs import store_run

AWKWARD_FOLDER = "a b é%41#" + "?" * (not version("sqlalchemy").startswith("2.0."))
DAY = 86400
FIRST_DAY = 1_700_000_000.0


@cache
def _blank_database():
    with tempfile.TemporaryDirectory() as folder:
        return Store(resolve_uri(None, Path(folder)), create=True).database.read_bytes()


def blank_store(folder):
    """The URI of an empty store in that folder. It is a copy, since MLflow takes seconds to make one."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "mlflow.db").write_bytes(_blank_database())
    return resolve_uri(None, folder)


def result_of(sweep_dir, scores, **options):
    return RunFollower(store_run(sweep_dir, scores, **options)).poll()


def mlflow_runs(uri, query="", experiment="autoresearch"):
    """Oldest first."""
    client = mlflow_client(uri)
    experiment_id = client.get_experiment_by_name(experiment).experiment_id
    return client.search_runs([experiment_id], query, order_by=["start_time", "run_name"])


def mlflow_client(uri):
    from mlflow import MlflowClient

    return MlflowClient(uri)


class TrackedHistory:
    def __init__(self, folder):
        self.folder = folder
        self.uri = blank_store(folder)

    def sweep(self, day, scores, *, experiment="autoresearch", first_seed=None, **options):
        """A run for each score, with fresh seeds by default. Returns the sweep's id."""
        writer = RunWriter(self.uri, experiment)
        options = {"initial_score": None, "started_at": FIRST_DAY + day * DAY, **options}
        first_seed = day * 100 if first_seed is None else first_seed
        for seed, score in enumerate(scores if isinstance(scores, list) else [scores], first_seed):
            trials = score if isinstance(score, tuple) else [score]
            run = result_of(self.folder / f"day{day}", trials, seed=seed, **options)
            run.config["tracking"]["traces"] = "none"  # They cost time, and no trend reads them.
            writer.write(replace(run, run_id=digest(run.run_id, experiment)))
        return run.sweep_id

    def sweeps(self, points, **options):
        return [self.sweep(day, scores, **options) for day, scores in enumerate(points)]


def store_workspace(root, task, day, score, *, items=(), **meta):
    timestamp = f"202501{day:02}_120000"
    folder = root / f"{task}_{timestamp}"
    folder.mkdir(parents=True, exist_ok=True)
    names = {"task_id": task, "run_id": folder.name, "agent_name": "agent"}
    fields = {**names, "timestamp": timestamp, "status": "completed", "model": "m", "duration_seconds": 60}
    (folder / "_meta.json").write_text(json.dumps({**fields, **meta}))
    if score is not None:
        (folder / "_score.json").write_text(json.dumps({**names, "total_score": score, "items": items}))
    return folder
