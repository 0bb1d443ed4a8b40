"""Wraps MLflow's client so that it is quiet, sends no telemetry, and fails within seconds."""

from __future__ import annotations

import gc
import os
import re
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock

from autoresearch_bench.core import BenchError, InfrastructureError, digest
from autoresearch_bench.runtime import redact, redact_url, url_secrets
from autoresearch_bench.tracking.backend.uri import artifact_root, is_database, sqlite_path, sqlite_uri

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment, Run, RunInfo

LOCK_WAIT_S = 120
BUSY_WAIT_S = 20
"""For a locked SQLite file: as long as MLflow waits."""
PAGE = 1000
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}
"""Makes the UI open on the table of runs, not on its GenAI view."""

_NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    # To repeat "create run" after a lost answer would double the run. Our callers retry, and look first.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    # MLflow keeps its connections for as long as the process lives, even to a file that was since replaced.
    "MLFLOW_SQLALCHEMYSTORE_POOL_RECYCLE": "1",
}


class MetricPoint(NamedTuple):
    metric: str
    value: float
    at: int
    step: int


@dataclass(frozen=True)
class TrackedRun:
    """A run as MLflow holds it. Times are milliseconds since the epoch."""

    id: str
    experiment_id: str
    status: str
    started_at: int
    ended_at: int | None
    is_deleted: bool
    tags: dict[str, str]
    params: dict[str, str]
    metrics: dict[str, float]
    """The last value of each metric."""

    @classmethod
    def of(cls, run: Run) -> TrackedRun:
        info, data = run.info, run.data
        state = info.status, info.start_time, info.end_time, is_deleted(info)
        return cls(info.run_id, info.experiment_id, *state, data.tags, data.params, data.metrics)


def is_deleted(entity: Experiment | RunInfo) -> bool:
    return bool(entity.lifecycle_stage != "active")


def mlflow_environment() -> dict[str, str]:
    """Returns the environment that MLflow must be imported in."""
    return {**_DEFAULTS, **os.environ, **_NO_TELEMETRY}


def import_mlflow() -> None:
    """Imports MLflow, which takes seconds and touches no store."""
    os.environ.update(mlflow_environment())
    with _gc_paused():
        import mlflow  # noqa: F401


def connect(uri: str) -> MlflowClient:
    """Returns MLflow's client, which creates its tables in a database that lacks them."""
    import_mlflow()
    from mlflow import MlflowClient

    with _gc_paused():
        return MlflowClient(uri)


class Store:
    """An open store: MLflow's `client`, and the operations that take more than one call of it.

    - Use both within `wrap_errors`, which makes any failure an `InfrastructureError`.
    - A method returns once the store has the change, but it is no transaction: after a fault, any part of
      the change may be there. Read the run again, and write what it lacks.
    - `client.create_run` makes another run each time, so search first, within `lock`. The other writes
      to a run may be repeated as they are, but for the removal of a tag.
    - Reads include what the user deleted, marked as such. A deleted run refuses writes.
    - A call costs milliseconds whatever it carries, and so does each run that is read. Write in batches,
      and narrow a search by tags.
    """

    def __init__(self, uri: str, *, create: bool = False) -> None:
        """`create` makes a SQLite store that does not exist yet."""
        self.uri = uri
        self.database = sqlite_path(uri)
        self.name = str(self.database or redact_url(uri))
        """The store as messages call it."""
        if "://" not in uri and not uri.startswith(("databricks", "file:")):
            raise InfrastructureError(
                f"`{self.name}` is not an MLflow store. Give a URI such as sqlite:///outputs/mlflow.db "
                "or http://localhost:5000."
            )
        if self.database:
            with self.wrap_errors():
                self._open_file(self.database, create=create)

    def _open_file(self, database: Path, *, create: bool) -> None:
        if _is_missing(database):
            if not create:
                raise BenchError(
                    f"There is no MLflow store at {database}. Run a sweep, `import` a sweep's folder, "
                    "or name the store with --tracking-uri."
                )
            database.parent.mkdir(parents=True, exist_ok=True)
            with self.lock():
                if _is_missing(database):
                    _create(database.resolve())
        # MLflow would add its tables to anybody's database.
        if "latest_metrics" not in self._tables():
            raise InfrastructureError(f"{database} is a database, but no MLflow store. Name another.")

    @cached_property
    def client(self) -> MlflowClient:
        if is_database(self.uri):
            self._tables()  # MLflow would try a dead database again and again for minutes.
        return connect(self.uri)

    def _tables(self) -> list[str]:
        """Lists a database's tables. Unlike MLflow's client, this does not add any."""
        import sqlalchemy

        timeout = {"timeout": BUSY_WAIT_S} if self.database else {}
        engine = sqlalchemy.create_engine(self.uri, poolclass=sqlalchemy.NullPool, connect_args=timeout)
        return sqlalchemy.inspect(engine).get_table_names()

    @contextmanager
    def wrap_errors(self) -> Iterator[None]:
        """Turns whatever MLflow and its drivers raise into an `InfrastructureError` without secrets."""
        try:
            yield
        except BenchError:
            raise
        except Exception as error:
            raise InfrastructureError(
                f"Cannot use the MLflow store at {self.name}: {self.describe_error(error)}. "
                "Check the tracking URI, and that the store is up and not locked."
            ) from None

    def describe_error(self, error: BaseException) -> str:
        """Returns the error's root cause, in one short line without secrets."""
        while cause := error.__cause__ or error.__context__:
            error = cause
        return self.redact(" ".join(str(error).split()).rstrip(".") or type(error).__name__)[:400]

    def lock(self) -> AbstractContextManager[object]:
        """Locks a SQLite store, so that two processes do not create the same thing. Others have no lock."""
        return FileLock(f"{self.database}.lock", timeout=LOCK_WAIT_S) if self.database else nullcontext()

    def experiments(self) -> list[Experiment]:
        return list(_search_all(self.client.search_experiments))

    def create_experiment(self, name: str) -> str:
        """Creates an experiment and returns its id. It fails if the name is taken, even by a deleted one."""
        # Left to MLflow, a SQLite store's artifacts would go to the working directory.
        artifacts = (artifact_root(self.database) / digest(name)).as_uri() if self.database else None
        return self.client.create_experiment(name, artifacts, EXPERIMENT_TAGS)

    def search(
        self, experiment_ids: Sequence[str], tags: Mapping[str, str], status: str | None = None
    ) -> list[TrackedRun]:
        """Returns the runs that have all these tags and that status, in any order."""
        # Filters have no escapes, so an awkward value is compared only afterwards.
        plain = {key: value for key, value in tags.items() if not re.search(r"['\"`\\\n]", value)}
        conditions = [f"tags.`{key}` = '{value}'" for key, value in plain.items()]
        query = " and ".join([*conditions, f"attributes.status = '{status}'"] if status else conditions)
        runs = _search_all(self.client.search_runs, list(experiment_ids), query) if experiment_ids else ()
        return [TrackedRun.of(run) for run in runs if tags.items() <= run.data.tags.items()]

    def get(self, run_id: str) -> TrackedRun:
        return TrackedRun.of(self.client.get_run(run_id))

    def last_step(self, run_id: str, metric: str) -> int:
        """Returns a metric's highest step, or 0 if the run lacks it. This reads the whole curve."""
        return max((point.step for point in self.client.get_metric_history(run_id, metric)), default=0)

    def log(
        self,
        run_id: str,
        *,
        points: Sequence[MetricPoint] = (),
        params: Mapping[str, str] | None = None,
        tags: Mapping[str, str | None] | None = None,
    ) -> None:
        """Writes one batch, which MLflow's client splits where it is too large.

        Points arrive in order, and one that the store has already is not doubled. A param cannot get another
        value. A tag of None is removed, and the run must have it.
        """
        client, params, tags = self.client, params or {}, tags or {}
        from mlflow.entities import Metric, Param, RunTag

        client.log_batch(
            run_id,
            metrics=[Metric(*point) for point in points],
            params=[Param(key, value) for key, value in params.items()],
            tags=[RunTag(key, value) for key, value in tags.items() if value is not None],
            synchronous=True,
        )
        for key, value in tags.items():
            if value is None:
                client.delete_tag(run_id, key)

    def log_spans(self, experiment_id: str, run_id: str, spans: Sequence[dict[str, Any]]) -> None:
        """Writes the spans of at most 100 traces, since MLflow links no more to a run at once."""
        client = self.client
        from mlflow.entities import Span
        from mlflow.tracing.client import TracingClient

        TracingClient(self.uri).log_spans(experiment_id, [Span.from_dict(span) for span in spans])
        client.link_traces_to_run(sorted({span["trace_id"] for span in spans}), run_id)

    def redact(self, text: str) -> str:
        """Removes the URI's secrets from a text."""
        return redact(text, url_secrets(self.uri))


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pauses the garbage collector, whose scans of MLflow's many objects can double its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _search_all(search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    """Yields the results of one of the client's searches, from all its pages and with the deleted ones."""
    from mlflow.entities import ViewType

    token = None
    while True:
        with _gc_paused():
            page = search(*arguments, ViewType.ALL, PAGE, page_token=token)
        yield from page
        if not (token := page.token):
            return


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
