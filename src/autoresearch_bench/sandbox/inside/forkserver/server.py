"""The fork server: it forks once per request, holds the fork to its limits, and ends all that it started."""

import gc
import importlib
import io
import json
import os
import signal
import socket
import struct
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.sandbox.inside import protocol
from autoresearch_bench.sandbox.inside.confinement import Ancestors
from autoresearch_bench.sandbox.inside.forkserver.confinement import JobConfinement
from autoresearch_bench.sandbox.inside.linux import processes
from autoresearch_bench.sandbox.inside.linux.cpu_time import CpuMeter
from autoresearch_bench.sandbox.inside.linux.libc import libc, succeeds
from autoresearch_bench.sandbox.inside.linux.wait_time import WaitMeter
from autoresearch_bench.sandbox.inside.protocol import REPORT, REQUEST, Profile

_WATCH_S, _LONGEST_WATCH_S = 0.1, 0.5
_LINE_BUFFERED_WRITES = 10_000
_DESCRIPTORS = struct.Struct("ii")
_COMMON_MODULES = ("numpy.typing", "numpy.ma", "numpy.fft", "dataclasses", "fractions", "heapq")


def serve(control: socket.socket, ancestors: Ancestors, root: str, profile: list[Any]) -> None:
    os.setsid()
    fixed = Profile(*profile)
    confinement = JobConfinement(ancestors, Path(root), fixed)
    _prepare_interpreter(fixed)
    _Server(control, confinement, fixed.threads, f"{root}/scratch").run()


def _prepare_interpreter(profile: Profile) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # A pool's default size then fits the cores that were reserved, and is the same on every node.
    os.cpu_count = lambda: profile.threads
    for name in *_COMMON_MODULES, *profile.preload:
        with suppress(Exception):  # A problem's own environment may lack it. A job that needs it finds out.
            importlib.import_module(name)
    sys.stdout = _LineBufferedAtFirst()
    sys.dont_write_bytecode = True
    sys.argv = [protocol.PROGRAM_FILE]


class _LineBufferedAtFirst(io.TextIOWrapper):
    """Flushes each line, so that a job keeps its last lines when it is ended at a limit.

    That makes printing several times slower, so a job that prints a lot goes back to an ordinary buffer.
    """

    def __init__(self) -> None:
        super().__init__(sys.stdout.buffer, sys.stdout.encoding, sys.stdout.errors, line_buffering=True)
        self.mode = "w"  # type: ignore[misc]
        self._writes = 0

    def write(self, text: str) -> int:
        self._writes += 1
        if self._writes == _LINE_BUFFERED_WRITES:
            self.reconfigure(line_buffering=False)
            vars(self)["write"] = super().write  # later calls no longer pass through here
        return super().write(text)


class _Server:
    """Answers each request with one report, and runs one job at a time.

    - It sends a report only when the job's processes have all ended. So, given the `cleanup` guard, every
      descendant belongs to the current job, and no job can reach the next.
    - It never reads a job or an answer, so a fork inherits nothing of an earlier one.
    - `_watch` is a signal handler, which runs between the main loop's statements. It acts only while `_job`
      is set, and it waits for no process: `_wait_for` alone does that.
    """

    def __init__(self, control: socket.socket, confinement: JobConfinement, cores: int, scratch: str) -> None:
        self._control, self._scratch = control, scratch
        self._confinement = confinement
        self._job = 0
        self._deadline = self._crossing_s = self._cpu_limit_s = self._waited_s = 0.0
        self._memory = 0
        self._limit_hit = protocol.NO_LIMIT
        self._cpu = CpuMeter()
        self._cores = cores
        self._waits = WaitMeter(cores)
        self._interval_s = _WATCH_S

    def run(self) -> None:
        # It loads numpy, which may start threads, so it comes after the confinement.
        from autoresearch_bench.sandbox.inside.forkserver import job

        job.warm_up()
        signal.signal(signal.SIGALRM, self._watch)
        gc.collect()
        gc.freeze()  # a collection in a fork would copy every page that holds an object
        self._confinement.measure()
        self._greet()
        ancillary_size = socket.CMSG_SPACE(_DESCRIPTORS.size)
        while True:
            request, ancillary, _, _ = self._control.recvmsg(REQUEST.size, ancillary_size)
            if not request:
                return
            channel, printed = _DESCRIPTORS.unpack(ancillary[0][2])
            seconds, self._crossing_s, self._cpu_limit_s, self._memory, size = REQUEST.unpack(request)
            self._deadline, self._waited_s = time.monotonic() + seconds, 0.0
            self._cpu, self._waits = CpuMeter(), WaitMeter(self._cores)
            # Not `os.fork`: its hooks mend locks and generators for threads that this process never
            # has, and each page that they touch must be copied.
            pid = libc.fork()
            if pid == 0:
                self._control.close()
                job.run(channel, printed, size, self._confinement, self._memory)
            os.close(channel)
            os.close(printed)
            if pid < 0:
                return
            exit_code = self._wait_for(pid)
            cpu_s = self._cpu.total_s()
            if 0 < self._cpu_limit_s < cpu_s:
                self._limit_hit = self._limit_hit or protocol.CPU_LIMIT
            self._control.sendall(REPORT.pack(exit_code, self._limit_hit, cpu_s, self._waits.waited_s(cpu_s)))

    def _greet(self) -> None:
        folders = [os.open(path, os.O_RDONLY) for path in self._confinement.folders]
        socket.send_fds(self._control, [json.dumps(self._confinement.guards).encode()], folders)
        # The host reads this stream only if the server fails to start.
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 2)
        for descriptor in null, *folders:
            os.close(descriptor)

    def _wait_for(self, pid: int) -> int:
        self._job, self._limit_hit = pid, protocol.NO_LIMIT
        self._watch_in(_WATCH_S)
        ended = 0
        while ended != pid:
            ended, status = os.waitpid(-1, 0)
        self._job = 0
        signal.setitimer(signal.ITIMER_REAL, 0)
        self._waits.sample(0, self._interval_s)  # a pause may have come since the last look
        self._waited_s = self._waits.waited_s(self._cpu.total_s())
        if not self._limit_hit and self._time_left_s() < 0:
            self._limit_hit = protocol.TIME_LIMIT
        if os.getpid() != 1:
            succeeds(os.killpg, pid, signal.SIGKILL)
        processes.end_descendants()
        return os.waitstatus_to_exitcode(status)

    def _time_left_s(self) -> float:
        crossed_s = self._crossing_s and min(protocol.crossed_s(self._scratch), self._crossing_s)
        waited_s = min(self._waited_s, protocol.MAX_WAIT * self._cpu_limit_s)
        return self._deadline + crossed_s + waited_s - time.monotonic()

    def _watch_in(self, seconds: float) -> None:
        self._interval_s = max(min(seconds, self._time_left_s()), 1e-4)
        signal.setitimer(signal.ITIMER_REAL, self._interval_s)

    def _watch(self, *_: object) -> None:
        """Holds the whole tree of processes to the limits that the kernel applies to each, or not to root."""
        if not self._job:
            return
        started = time.process_time()
        tree = processes.descendants()
        self._cpu.sample(tree)
        self._waits.sample(sum(map(processes.ready_threads, tree)), self._interval_s)
        cpu_s = self._cpu.total_s(tree)
        self._waited_s = self._waits.waited_s(cpu_s)
        if 0 < self._cpu_limit_s < cpu_s:
            self._limit_hit = protocol.CPU_LIMIT
        elif self._time_left_s() <= 0:
            self._limit_hit = protocol.TIME_LIMIT
        elif sum(process.threads for process in tree) > self._confinement.max_tasks:
            self._limit_hit = protocol.TASK_LIMIT
        elif processes.memory_exceeds(tree, self._memory + self._confinement.resident):
            self._limit_hit = protocol.MEMORY_LIMIT
        else:
            # Where a look is slow because the machine is crowded, look less often.
            self._watch_in(min(max(_WATCH_S, 20 * (time.process_time() - started)), _LONGEST_WATCH_S))
            return
        succeeds(os.kill, self._job, signal.SIGKILL)
