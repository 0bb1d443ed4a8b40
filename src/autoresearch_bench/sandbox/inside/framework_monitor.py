"""Runs a framework's command under guards, measures its process tree, and leaves no process behind.

    owner -> this supervisor -> monitor (process 1 of its namespace, where there is one) -> the command

The owner and the monitor speak over one socket, a JSON value to a line:
1. The monitor sends the socket on which the command will look for the gateway, and the guards that work.
2. The owner sends the command.
3. The monitor reports the tree's CPU time twice a second. Its last report says how the command ended.

When the owner stops writing to the socket, or dies, every process ends.
"""

from __future__ import annotations

import json
import os
import resource
import select
import signal
import socket
import sys
from contextlib import suppress
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.framework_confinement import CommandGuards
from autoresearch_bench.sandbox.inside.linux import namespaces, processes
from autoresearch_bench.sandbox.inside.linux.cpu_time import CpuMeter
from autoresearch_bench.sandbox.inside.protocol import MB

_REPORT_EVERY_S = 0.5
_MAX_FILE_MB = 1024
_CANNOT_RUN = 127


def main() -> None:
    settings = json.loads(sys.argv[1])
    control = socket.socket(fileno=settings["control"])
    control.setblocking(True)
    control.set_inheritable(False)
    processes.reset_signals()
    processes.adopt_orphans()
    own_users = namespaces.unshare_pids()
    outer_pids = [os.getppid(), os.getpid()]
    if (monitor := os.fork()) == 0:
        try:
            with suppress(ConnectionError):
                guards = CommandGuards(own_users, outer_pids, settings["is_agent"], settings["starts"])
                _watch_over(control, guards)
        finally:
            processes.end_descendants()
        os._exit(0)
    control.close()
    os.waitpid(monitor, 0)
    processes.end_descendants()


def _watch_over(control: socket.socket, guards: CommandGuards) -> None:
    socket.send_fds(control, [b"\n"], [guards.listener.fileno()])
    guards.listener.close()
    _send(control, guards.active)
    if not (line := control.makefile("rb").readline()):
        return
    job, meter = json.loads(line), CpuMeter()
    if (command := os.fork()) == 0:
        _become(job, guards)
    status, out_of_memory = None, False
    while status is None and not out_of_memory and not select.select([control], [], [], _REPORT_EVERY_S)[0]:
        status = _reap(command)
        tree = processes.descendants()
        out_of_memory = processes.memory_exceeds(tree, job["memory_mb"] * MB)
        meter.sample(tree)
        _send(control, {"cpu_s": meter.so_far_s(tree)})
    with suppress(ProcessLookupError):
        if status is None:
            os.killpg(command, signal.SIGKILL)  # All that can be done where descendants cannot be listed.
    processes.end_descendants()
    _send(control, {"cpu_s": meter.total_s(), "exit_status": status, "out_of_memory": out_of_memory})


def _become(job: dict[str, Any], guards: CommandGuards) -> NoReturn:
    try:
        os.setsid()
        os.chdir(job["folder"])
        namespaces.lower_limit(resource.RLIMIT_FSIZE, _MAX_FILE_MB * MB)
        namespaces.lower_limit(resource.RLIMIT_CORE, 0)
        for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(ignored_by_python, signal.SIG_DFL)
        guards.enter(job["folder"], job["readable"])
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
