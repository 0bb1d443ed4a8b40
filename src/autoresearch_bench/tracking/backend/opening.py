"""Opens a store, and creates a SQLite one that does not exist yet."""

from __future__ import annotations

import tempfile
from pathlib import Path

from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.tracking.backend.store import Store, connect
from autoresearch_bench.tracking.backend.uri import sqlite_uri


def open_store(uri: str, *, create: bool = False) -> Store:
    store = Store(uri)
    if "://" not in uri and not uri.startswith(("databricks", "file:")):
        raise InfrastructureError(
            f"`{store.name}` is not an MLflow store. Give a URI such as sqlite:///outputs/mlflow.db "
            "or http://localhost:5000."
        )
    if (database := store.database) is None:
        return store
    with store.wrap_errors():
        if _is_missing(database):
            if not create:
                raise BenchError(
                    f"There is no MLflow store at {database}. Run a sweep, `import` a sweep's folder, "
                    "or name the store with --tracking-uri."
                )
            database.parent.mkdir(parents=True, exist_ok=True)
            with store.lock():
                if _is_missing(database):
                    _create(database.resolve())
        # MLflow would add its tables to anybody's database.
        if "latest_metrics" not in store.tables():
            raise InfrastructureError(f"{database} is a database, but no MLflow store. Name another.")
    return store


def _is_missing(database: Path) -> bool:
    return not database.exists() or database.stat().st_size == 0


def _create(database: Path) -> None:
    """Builds the database aside and moves it in, since MLflow cannot open a half-made one."""
    # SQLite would roll a deleted store's unfinished transaction into the new one.
    Path(f"{database}-journal").unlink(missing_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=database.parent) as folder:
        draft = Path(folder, "draft.db")
        connect(sqlite_uri(draft))
        draft.replace(database)
