"""Runs a framework's command under guards, measures its process tree, and leaves no process behind.

    host -> supervisor -> monitor (process 1 of its namespace, where there is one) -> the command

The host and the monitor speak over one socket, a JSON value to a line:
1. The monitor sends the socket on which the command will look for the gateway, and the guards that work.
2. The host sends the command.
3. The monitor reports the tree's CPU time twice a second. Its last report says how the command ended.

When the host stops writing to the socket, or dies, every process ends.
"""

import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.confinement import Ancestors
from autoresearch_bench.sandbox.inside.framework_confinement import CommandConfinement
from autoresearch_bench.sandbox.inside.linux import processes
from autoresearch_bench.sandbox.inside.linux.cpu_time import CpuMeter
from autoresearch_bench.sandbox.inside.protocol import MB

_REPORT_EVERY_S = 0.5
_CANNOT_RUN = 127


def serve(control: socket.socket, ancestors: Ancestors, root: str, is_agent: bool, starts: int) -> None:
    os.dup2(2, 1)  # Both streams go to the log.
    try:
        with suppress(ConnectionError):
            _monitor(control, CommandConfinement(ancestors, Path(root), is_agent, starts))
    finally:
        processes.end_descendants()


def _monitor(control: socket.socket, confinement: CommandConfinement) -> None:
    socket.send_fds(control, [b"\n"], [confinement.listener.fileno()])
    confinement.listener.close()
    _send(control, confinement.guards)
    if not (line := control.makefile("rb").readline()):
        return
    job, meter = json.loads(line), CpuMeter()
    if (command := os.fork()) == 0:
        _exec_command(job, confinement)
    status, out_of_memory = None, False
    while status is None and not out_of_memory and not select.select([control], [], [], _REPORT_EVERY_S)[0]:
        status = _reap(command)
        tree = processes.descendants()
        out_of_memory = processes.memory_exceeds(tree, job["memory_mb"] * MB)
        meter.sample(tree)
        _send(control, {"cpu_s": meter.total_s(tree)})
    with suppress(ProcessLookupError):
        if status is None:
            os.killpg(command, signal.SIGKILL)  # All that can be done where descendants cannot be listed.
    processes.end_descendants()
    _send(control, {"cpu_s": meter.total_s(), "exit_status": status, "out_of_memory": out_of_memory})


def _exec_command(job: dict[str, Any], confinement: CommandConfinement) -> NoReturn:
    try:
        os.setsid()
        for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(ignored_by_python, signal.SIG_DFL)
        confinement.enter(job["folder"], job["readable"])
        os.chdir(job["folder"])
        os.execvpe(job["arguments"][0], job["arguments"], job["environment"])
    except OSError as error:
        print(f"Cannot run `{job['arguments'][0]}`: {error.strerror}.", file=sys.stderr, flush=True)
    finally:
        os._exit(_CANNOT_RUN)


def _reap(command: int) -> int | None:
    """Waits for the orphans that have ended. Returns the command's exit status, once it has one."""
    while True:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if pid == 0:
            return None
        if pid == command:
            return os.waitstatus_to_exitcode(status)


def _send(control: socket.socket, value: object) -> None:
    control.sendall(json.dumps(value).encode() + b"\n")
