"""Starts a confined service under its supervisor: a fork server, or the monitor of a framework."""

import json
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from autoresearch_bench.runtime import ChildProcess, Stream
from autoresearch_bench.sandbox.inside.linux import paths

STOP_GRACE_S = 30
"""How long a supervisor may take to clean up after SIGTERM."""

# Loads `inside` under its own name without running the packages above it, whose imports forks would pay for.
_BOOTSTRAP = """
import sys
del sys.path[0]
for name in "autoresearch_bench", "autoresearch_bench.sandbox":
    sys.modules[name] = type(sys)(name)
    sys.modules[name].__path__ = [sys.argv[2]]
from autoresearch_bench.sandbox.inside.supervisor import main
main()
"""


def launch(
    service: str,
    settings: Mapping[str, object],
    *,
    stderr: Stream,
    env: Mapping[str, str],
    readable: Sequence[str] = (),
    python: Path | None = None,
    host_folder: Path | None = None,
) -> tuple[ChildProcess, socket.socket]:
    """Starts the module `service` of `inside`, and returns its supervisor and its control socket.

    The module's `serve` gets `settings` as keywords. The folder `settings["root"]`, if given, is removed
    when it ends. It can import installed packages, and those entries of `sys.path` that are `readable`.
    Under another `python`, it has only the packages of that one. `host_folder` is a temporary folder of
    the caller's, which is removed only if the caller is killed.
    """
    packages = [path for path in sys.path if paths.is_package_folder(path) or path in readable]
    ours, theirs = socket.socketpair()
    with theirs:
        request = {
            "service": service,
            "settings": settings,
            "host": os.getpid(),
            "host_folder": host_folder and str(host_folder),
            "control": theirs.fileno(),
            "packages": [] if python else packages,
        }
        command = [python or sys.executable, "-c", _BOOTSTRAP, json.dumps(request), Path(__file__).parent]
        env = {**env, **paths.library_variable()}
        try:
            return ChildProcess(command, stderr=stderr, env=env, cwd="/", pass_fds=[theirs.fileno()]), ours
        except BaseException:
            ours.close()
            raise
