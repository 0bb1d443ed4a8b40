"""Resolves tracking URIs, and converts between SQLite's URIs and paths."""

import os
import re
from functools import cache
from importlib.metadata import version
from pathlib import Path
from urllib.parse import unquote

from autoresearch_bench.config import TrackingConfig
from autoresearch_bench.core import BenchError

DATABASE = "mlflow.db"
ARTIFACTS = ".mlartifacts"
_SQLITE = "sqlite:///"


def resolve_uri(uri: str | None, output_dir: Path) -> str:
    """Returns `uri`, or `MLFLOW_TRACKING_URI`, or SQLite in `output_dir`. A SQLite path becomes absolute."""
    uri = (uri or os.environ.get("MLFLOW_TRACKING_URI", "")).strip()
    if not uri:
        return sqlite_uri(output_dir / DATABASE)
    if path := sqlite_path(uri):
        _, mark, options = uri.partition("?")
        return sqlite_uri(path) + mark + options
    if "://" not in uri:
        path = Path(uri).expanduser()
        if os.path.isfile(path / DATABASE):  # noqa: PTH113 (it never raises)
            return sqlite_uri(path / DATABASE)
        if path.suffix in (".db", ".sqlite", ".sqlite3"):
            return sqlite_uri(path)
    return uri


def default_experiment() -> str:
    return os.environ.get("MLFLOW_EXPERIMENT_NAME", "").strip() or TrackingConfig().experiment


def sqlite_uri(path: Path) -> str:
    text = str(path.expanduser().resolve())
    if _paths_are_escaped():
        return _SQLITE + text.replace("%", "%25").replace("?", "%3F")
    if "?" in text:
        raise BenchError(
            f"SQLAlchemy 2.0 cannot open {text}, for its `?`. Set tracking.uri to another place."
        )
    return _SQLITE + text


def sqlite_path(uri: str) -> Path | None:
    if not uri.startswith(_SQLITE):
        return None
    text = uri.removeprefix(_SQLITE).partition("?")[0]
    return Path(unquote(text) if _paths_are_escaped() else text)


@cache
def _paths_are_escaped() -> bool:
    """Says whether SQLAlchemy unescapes paths. It does from 2.1, which Python 3.10 cannot have."""
    return not version("sqlalchemy").startswith("2.0.")


def is_database(uri: str) -> bool:
    return bool(re.match(r"(sqlite|postgresql|mysql|mssql)(\+\w+)?://", uri))


def artifact_root(database: Path) -> Path:
    # Hidden, so that `compare` and `import` do not take its copies of result.json for runs.
    return database.resolve().with_name(ARTIFACTS)
