"""Lets a SQLite store find its artifacts after its folder was moved or copied.

MLflow stores each artifact folder as an absolute URI, and its client cannot change one. So this is the only
code that writes to MLflow's tables itself: to two columns, and only after a move.
"""

import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

from autoresearch_bench.tracking.backend.store import BUSY_WAIT_S, Store
from autoresearch_bench.tracking.backend.uri import ARTIFACTS, artifact_root

_OURS = re.compile(rf"file://(?P<root>.*/{re.escape(ARTIFACTS)})/(?P<rest>.+)")
_COLUMNS = {"runs": "artifact_uri", "experiments": "artifact_location"}


def relocate_artifacts(store: Store) -> None:
    """Points the stored artifact URIs at the folder beside the database, if it has moved."""
    if store.database is None:
        return
    root = artifact_root(store.database)
    if not any(_new_uri(experiment.artifact_location, root) for experiment in store.experiments()):
        return
    with closing(sqlite3.connect(store.database, timeout=BUSY_WAIT_S)) as connection, connection:
        for table, column in _COLUMNS.items():
            rows = connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall()
            moved = [(new, row) for row, uri in rows if (new := _new_uri(uri, root))]
            connection.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", moved)


def _new_uri(uri: str | None, root: Path) -> str | None:
    """Returns the URI under `root`, or None if the artifacts are elsewhere on purpose or did not move."""
    found = _OURS.fullmatch(uri or "")
    if not found or (old_root := Path(unquote(found["root"]))) == root:
        return None
    # `os.access` and not `exists`, which raises for a folder of another user.
    stayed = os.access(old_root / found["rest"], os.F_OK) and not (root / found["rest"]).exists()
    return None if stayed else f"{root.as_uri()}/{found['rest']}"
