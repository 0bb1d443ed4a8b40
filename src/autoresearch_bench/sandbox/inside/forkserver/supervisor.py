"""Starts the fork server, outlives it, and cleans up after it, also when the owner was killed."""

from __future__ import annotations

import json
import os
import signal
import sys
import time
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.sandbox.inside.forkserver import server
from autoresearch_bench.sandbox.inside.linux import folders, namespaces, processes
from autoresearch_bench.sandbox.inside.protocol import Profile

_POLL_S = 0.2


def main() -> None:
    settings = json.loads(sys.argv[1])
    root, owner, control = Path(settings["root"]), settings["owner"], settings["control"]
    _add_packages(settings["packages"])
    processes.reset_signals()
    processes.adopt_orphans()
    own_users = namespaces.unshare_pids()

    outer_pids = [owner, os.getpid()]
    if (pid := os.fork()) == 0:
        server.serve(control, root, Profile(*settings["profile"]), own_users, outer_pids)
    os.close(control)

    try:
        signal.signal(signal.SIGTERM, _stop)
        while os.getppid() == owner and os.waitpid(pid, os.WNOHANG)[0] == 0:
            time.sleep(_POLL_S)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finally:
        with suppress(ChildProcessError):
            if os.waitpid(pid, os.WNOHANG)[0] == 0:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        processes.end_descendants()
        folders.remove(root)
    os._exit(0)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _add_packages(folders: list[str]) -> None:
    """The owner may have found packages through variables that are not passed on."""
    if missing := [folder for folder in folders if folder not in sys.path]:
        sys.path += missing
        os.environ["PYTHONPATH"] = os.pathsep.join(missing)
