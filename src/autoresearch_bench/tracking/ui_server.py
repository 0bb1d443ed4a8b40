"""Runs MLflow's UI as a child process that listens only on loopback."""

import socket
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, InfrastructureError
from autoresearch_bench.runtime import ChildProcess
from autoresearch_bench.tracking.backend.relocation import relocate_artifacts
from autoresearch_bench.tracking.backend.store import Store, mlflow_environment
from autoresearch_bench.tracking.backend.uri import DATABASE, artifact_root

HOST = "127.0.0.1"
DEFAULT_PORT = 5000
STARTUP_S = 180
SHUTDOWN_S = 60


def choose_port(wanted: int | None) -> int:
    """Returns the wanted port if it is free. By default it is MLflow's usual port, or any free one."""
    for port in [DEFAULT_PORT, 0] if wanted is None else [wanted]:
        try:
            with socket.create_server((HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except (OSError, OverflowError) as error:
            fault = error
    raise BenchError(f"Cannot listen on port {wanted} ({fault}). Choose another with --port.")


@contextmanager
def serving(uri: str, port: int) -> Iterator[ChildProcess]:
    """Starts the server, waits until it answers, and stops it when the block ends."""
    store = Store(uri)
    with suppress(InfrastructureError), store.wrap_errors():  # A read-only store is still worth showing.
        relocate_artifacts(store)
    environment = {
        **mlflow_environment(),
        "MLFLOW_BACKEND_STORE_URI": uri,  # Not an argument, which other users could read.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    artifacts = artifact_root(store.database or Path(DATABASE))
    command = [sys.executable, "-m", "mlflow", "server", "--host", HOST, "--port", str(port)]
    command += ["--workers", "1", "--artifacts-destination", artifacts.as_uri()]
    # MLflow's start-up hook tidies after its assistant, for which it calls the Docker daemon.
    command += ["--uvicorn-opts", "--lifespan off"]
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        server = ChildProcess(command, env=environment, stdout=log, stderr=log, detached=False)
        try:
            deadline = time.monotonic() + STARTUP_S
            while not _accepts(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    last_line = store.redact(log.read().strip().rpartition("\n")[2])
                    raise InfrastructureError(f"MLflow's server did not start on {store.name}: {last_line}")
                time.sleep(0.1)
            yield server
        finally:
            server.stop(SHUTDOWN_S)


def _accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
