"""Finds the store that a sweep wrote to."""

import os
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.config import TrackingConfig, TrendConfig, validate
from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import HIDDEN, redact_url
from autoresearch_bench.store import MANIFEST, read_manifest
from autoresearch_bench.tracking.backend.uri import DATABASE, resolve_uri, sqlite_path, sqlite_uri


class TrackedSweep(NamedTuple):
    """A stored sweep's id, and its settings for tracking and trends."""

    folder: Path
    sweep_id: str
    tracking: TrackingConfig
    trend: TrendConfig

    def uri(self) -> str:
        """Returns the store's URI, with any password taken from the environment."""
        uri, beside = self.tracking.uri, self.folder.resolve().parent / DATABASE
        database = sqlite_path(uri or "")
        # The output folder may have moved since, as it does from one CI job to the next.
        if not uri or (database and not database.exists() and beside.exists()):
            return sqlite_uri(beside)
        if HIDDEN not in uri:
            return resolve_uri(uri, beside.parent)
        if redact_url(from_environment := os.environ.get("MLFLOW_TRACKING_URI", "")) == uri:
            return from_environment
        raise BenchError(f"The secret in {uri} was not stored. Give the whole URI with --tracking-uri.")


def read_sweep(folder: Path) -> TrackedSweep:
    manifest = read_manifest(folder)
    config = manifest.runs[0].config if manifest.runs else {}
    return TrackedSweep(
        folder,
        manifest.sweep_id,
        validate(TrackingConfig, config.get("tracking", {}), lambda _: str(folder / MANIFEST)),
        validate(TrendConfig, config.get("trend", {}), lambda _: str(folder / MANIFEST)),
    )


def find_sweep(path: Path) -> TrackedSweep | None:
    """Returns the sweep that a folder, a run's folder or a file belongs to. An output folder has none."""
    folder = path.parent if path.is_file() else path
    candidates = (folder, folder.resolve().parent)
    return next((read_sweep(found) for found in candidates if (found / MANIFEST).is_file()), None)


def find_store(folder: Path) -> tuple[str, str | None]:
    """Returns the store's URI for a run's, a sweep's or an output folder, and any known experiment."""
    if folder.is_file():
        return (sqlite_uri(folder), None) if folder.suffix == ".db" else find_store(folder.parent)
    if not folder.is_dir():
        raise BenchError(f"{folder} does not exist. Name a sweep's folder, or the folder that holds sweeps.")
    if (sweep := find_sweep(folder)) is None:
        if (folder / DATABASE).is_file():
            return sqlite_uri(folder / DATABASE), None
        if not (manifests := list(folder.glob(f"*/{MANIFEST}"))):
            raise BenchError(f"{folder} holds no sweep and no {DATABASE}. Name the `output_dir` of a sweep.")
        sweep = read_sweep(max(manifests, key=lambda path: path.stat().st_mtime).parent)
    return sweep.uri(), sweep.tracking.experiment
