"""Finds sweeps that have finished on disk and not in the store. A gate would judge without them."""

import os
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, counted
from autoresearch_bench.store import MANIFEST, RunResult, load_runs
from autoresearch_bench.tracking.backend.store import TrackedRun
from autoresearch_bench.tracking.backend.uri import sqlite_path
from autoresearch_bench.tracking.fields import ms
from autoresearch_bench.tracking.history import History
from autoresearch_bench.tracking.locate import TrackedSweep, read_sweep


def possibly_lagging_sweeps(history: History, uri: str, experiment: str | None) -> list[TrackedSweep]:
    """Returns the sweeps that the store shows as running, and the newest of each output folder nearby."""
    running = history.runs({}, status="RUNNING")
    folders = {Path(run.tags.get("output_dir", ""), run.tags.get("sweep", "")) for run in running}
    sweeps = [sweep for folder in folders for sweep in _readable(folder)]
    database = sqlite_path(uri)
    for root in {Path("outputs").resolve(), *([database.parent] if database else [])}:
        manifests = sorted(root.glob(f"*/{MANIFEST}"), key=lambda path: -path.stat().st_mtime)
        nearby = (sweep for manifest in manifests for sweep in _readable(manifest.parent))
        if newest := next((sweep for sweep in nearby if _writes_to(sweep, uri, experiment)), None):
            sweeps.append(newest)
    return list({sweep.sweep_id: sweep for sweep in sweeps}.values())


def describe_lag(history: History, sweep: TrackedSweep, problem: str | None) -> str | None:
    """Describes the finished runs whose end the store lacks, or returns None. Deleted runs do not count."""
    runs = history.runs({"sweep_id": sweep.sweep_id})
    stored = {run.tags.get(tag): run for run in runs for tag in ("run_id", "mlflow.runName")}
    lacking = [
        run
        for run in load_runs([sweep.folder], lambda _: None).runs
        if run.sweep_id == sweep.sweep_id and problem in (None, run.problem)
        if run.status == "finished" and not _has_end(stored.get(run.run_id) or stored.get(run.name), run)
    ]
    if not lacking:
        return None
    return (
        f"{history.name} lacks the end of {counted(len(lacking), 'run')} of {sweep.folder}. Fill it with "
        f"`autoresearch-bench import {shlex.quote(str(sweep.folder))}` and this store's --tracking-uri."
    )


def _has_end(stored: TrackedRun | None, run: RunResult) -> bool:
    if stored is None or stored.is_deleted:
        return stored is not None
    return stored.status != "RUNNING" and (stored.ended_at or 0) >= ms(run.ended_at or 0)


def _readable(folder: Path) -> Iterator[TrackedSweep]:
    """Yields the folder's sweep if it can be read. The folder may be on another machine."""
    with suppress(BenchError):
        if os.access(folder / MANIFEST, os.R_OK):
            yield read_sweep(folder)


def _writes_to(sweep: TrackedSweep, uri: str, experiment: str | None) -> bool:
    with suppress(BenchError):  # Its URI has a password, and the environment names another store.
        return sweep.uri() == uri and experiment in (None, sweep.tracking.experiment)
    return False
