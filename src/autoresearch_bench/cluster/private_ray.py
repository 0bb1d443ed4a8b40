"""Runs a private Ray on loopback, under a supervisor process that removes its processes and files.

Ray's own clean-up leaves its agents running for a minute after a SIGKILL, and its logs for good.

The supervisor leads a process group that holds all of Ray. It reads a pipe whose other end only the driver
holds, so it notices when the driver exits or is killed.
"""

import json
import os
import secrets
import shutil
import signal
import site
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from autoresearch_bench.cluster import ray_internals
from autoresearch_bench.core import InfrastructureError, brief
from autoresearch_bench.runtime import PIPE, ChildProcess, cache_folder, python_calling

AUTH_VARIABLES = {
    "RAY_AUTH_MODE": "token",
    # One for the process, since Ray keeps the first token that it reads.
    "RAY_AUTH_TOKEN": os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32),
}
# Ray puts Unix sockets under its folder, and their paths end at 103 bytes on macOS.
_LONGEST_TEMP_DIR = 24
_START_TRIES = 3
_TRY_AGAIN = 75
"""The exit code of a start that timed out."""


class PrivateRay:
    """Starts the supervisor, and stops it in `close`."""

    def __init__(self, options: Mapping[str, Any], variables: Mapping[str, str]) -> None:
        """`options` go to `ray.init`, and `variables` to every process of Ray."""
        self._supervisor = ChildProcess(
            [*python_calling(__name__, "supervise"), json.dumps(options)],
            env={**os.environ, **variables, "PYTHONUSERBASE": site.getuserbase()},
            stdin=PIPE,
            stdout=PIPE,
        )

    def address(self) -> str:
        """Returns Ray's address once it is up. It blocks until then, or until `close`."""
        assert self._supervisor.stdout
        with self._supervisor.stdout as answers:
            answer = json.loads(answers.readline() or '{"error": "its supervisor process died"}')
        if "error" in answer:
            raise InfrastructureError(f"Ray could not start ({answer['error']}).")
        return str(answer["address"])

    def close(self) -> None:
        assert self._supervisor.stdin
        self._supervisor.stdin.close()
        self._supervisor.wait()


def supervise() -> None:
    """Runs the supervisor: starts Ray, waits until the driver closes the pipe or dies, and cleans up."""
    short = len(tempfile.gettempdir()) <= _LONGEST_TEMP_DIR
    home = Path(tempfile.mkdtemp(prefix="ar", dir=None if short else "/tmp"))
    try:
        ray_internals.prevent_cloud_lookup(home)
        os.environ["XDG_CACHE_HOME"] = str(cache_folder().parent)  # It has the problems' environments.
        os.environ["HOME"] = os.environ["RAY_TMPDIR"] = str(home)
        if short:
            os.environ["TMPDIR"] = str(home)
        # In a child, since a `ray.init` that hangs does so holding the GIL.
        if os.fork() == 0:
            _start_with_retries(json.loads(sys.argv[1]))
        # A scheduler signals every process of a job, and this one has to outlast the rest.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.close(1)
        sys.stdin.read()
    finally:
        _kill_descendants()
        shutil.rmtree(home, ignore_errors=True)
        # Takes with it whatever was started in the last instant.
        os.killpg(0, signal.SIGKILL)


def _start_with_retries(options: dict[str, Any]) -> NoReturn:
    """Starts Ray, again if it times out: a busy or suspended machine can miss its fixed 30 s."""
    for tries_left in reversed(range(_START_TRIES)):
        if os.fork() == 0:  # A start that failed leaves Ray's modules half set up.
            _start_ray(options, may_try_again=tries_left > 0)
        if os.waitstatus_to_exitcode(os.wait()[1]) != _TRY_AGAIN:
            break
    os._exit(0)


def _start_ray(options: dict[str, Any], *, may_try_again: bool) -> NoReturn:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        import ray

        options["num_cpus"] = options.get("num_cpus") or ray_internals.usable_cpus()
        with ray_internals.without_unused_services():
            context = ray.init(address="local", include_dashboard=False, log_to_driver=False, **options)
        answer = {"address": context["gcs_address"]}  # type: ignore[index]
    except Exception as error:
        if may_try_again and "timed out" in str(error).lower():
            _kill_descendants()
            os._exit(_TRY_AGAIN)
        answer = {"error": brief(error)}
    print(json.dumps(answer), file=answers, flush=True)
    while True:
        signal.pause()


def _kill_descendants() -> None:
    import psutil

    for process in (descendants := psutil.Process().children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    for process in descendants:
        with suppress(psutil.NoSuchProcess):
            for _ in range(1000):
                if process.status() == psutil.STATUS_ZOMBIE:
                    break
                time.sleep(0.005)
