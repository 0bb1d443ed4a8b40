"""Forks a confined service, outlives it, and cleans up after it, also when the host was killed."""

import json
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from autoresearch_bench.sandbox.inside.confinement import Ancestors
from autoresearch_bench.sandbox.inside.linux import folders, namespaces, processes

_POLL_S = 0.2


def main() -> None:
    request = json.loads(sys.argv[1])
    host, settings, control = request["host"], request["settings"], socket.socket(fileno=request["control"])
    control.setblocking(True)
    control.set_inheritable(False)
    _add_packages(request["packages"])
    service = import_module(f"{__package__}.{request['service']}")
    processes.reset_signals()
    processes.adopt_orphans()
    ancestors = Ancestors([host, os.getpid()], own_users=namespaces.unshare_pids())
    if (pid := os.fork()) == 0:
        try:
            service.serve(control, ancestors, **settings)
        except Exception:
            sys.excepthook(*sys.exc_info())
        finally:
            os._exit(1)  # Never on into the supervisor's code.
    control.close()

    try:
        signal.signal(signal.SIGTERM, _stop)
        while os.getppid() == host and os.waitpid(pid, os.WNOHANG)[0] == 0:
            time.sleep(_POLL_S)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    finally:
        with suppress(ChildProcessError):
            if os.waitpid(pid, os.WNOHANG)[0] == 0:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
        processes.end_descendants()
        if "root" in settings:
            folders.remove(Path(settings["root"]))
        if request["host_folder"] and os.getppid() != host:
            folders.remove(Path(request["host_folder"]))
    os._exit(0)


def _stop(*_: object) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    raise SystemExit


def _add_packages(folders: list[str]) -> None:
    """Extends `sys.path`: the host may have found packages through variables that are not passed on."""
    if missing := [folder for folder in folders if folder not in sys.path]:
        sys.path += missing
        os.environ["PYTHONPATH"] = os.pathsep.join(missing)
