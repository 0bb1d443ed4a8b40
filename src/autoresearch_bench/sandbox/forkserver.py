"""The host's end of one fork server."""

import io
import json
import os
import pickle
import select
import socket
import sys
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core import Evaluator, InfrastructureError
from autoresearch_bench.runtime import PIPE
from autoresearch_bench.sandbox import toolchain, workspace
from autoresearch_bench.sandbox.inside import protocol
from autoresearch_bench.sandbox.inside.jobs import Job
from autoresearch_bench.sandbox.inside.linux import folders, libc
from autoresearch_bench.sandbox.inside.linux.wait_time import Pauses
from autoresearch_bench.sandbox.inside.protocol import MB, REPORT, REQUEST, WRAPPERS, Profile
from autoresearch_bench.sandbox.launcher import STOP_GRACE_S, launch

_START_S = 120
_GRACE_S = 30
_POLL_S = 0.1
_CHUNK = 2**16
_PRINTED_KEPT = 2**13
_THREAD_VARIABLES = """OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS
    VECLIB_MAXIMUM_THREADS NUMEXPR_NUM_THREADS NUMBA_NUM_THREADS RAYON_NUM_THREADS PYTHON_CPU_COUNT
    PJRT_NPROC TF_NUM_INTRAOP_THREADS TF_NUM_INTEROP_THREADS"""


class FinishedJob(NamedTuple):
    answer: bytes
    """What the job sent once it was confined. Nothing in it can be trusted."""
    exit_code: int
    limit_hit: int
    seconds: float
    cpu_s: float
    """Like the exit code and the limit, it comes from the server, and the job cannot forge it."""
    waited_s: float
    """The part of `seconds` in which it lacked its cores, or was suspended."""
    printed: bytes = b""
    """The end of its standard output and standard error."""


class ForkServer:
    """Starts a fork server, and runs jobs on it.

    Any method may raise OSError or InfrastructureError, after which only `close` is of use.
    """

    def __init__(self, profile: Profile) -> None:
        self._guards: tuple[str, ...] | None = None
        self._folders: list[int] = []
        """Descriptors of the folders that jobs write to, with the scratch folder first."""
        self._unpacked: dict[str, Path] = {}
        with ExitStack() as stack:
            self.root = stack.enter_context(workspace.temporary_root())
            self.scratch = self.root / "scratch"
            self.scratch.mkdir()
            (self.root / "problems").mkdir()
            toolchain.install_wrappers(self.root / WRAPPERS)
            settings = {"root": str(self.root), "profile": profile}
            env = _environment(self.scratch, profile.threads)
            with libc.fixed_addresses():
                self._supervisor, self._control = launch(
                    "forkserver.server", settings, stderr=PIPE, env=env, readable=profile.readable
                )
            stack.enter_context(self._control)
            stack.callback(self._supervisor.stop, STOP_GRACE_S)
            self._resources = stack.pop_all()
        self.close = weakref.finalize(self, _release, self._resources, os.getpid())

    @property
    def guards(self) -> tuple[str, ...]:
        """The guards that work. Reading it waits until the server is ready."""
        if self._guards is None:
            self._control.settimeout(_START_S)
            greeting, self._folders, _, _ = socket.recv_fds(self._control, 4096, 2)
            for descriptor in self._folders:
                os.set_inheritable(descriptor, False)
                self._resources.callback(os.close, descriptor)
            if not greeting:
                log = self._supervisor.communicate(timeout=_GRACE_S)[1].decode(errors="replace").strip()
                reason = log.rpartition("\n")[2] or "it was killed"
                raise InfrastructureError(f"The sandbox's fork server did not start: {reason}")
            self._control.settimeout(None)
            self._guards = tuple(json.loads(greeting))
        return self._guards

    def unpack(self, evaluator: Evaluator) -> Path:
        """Writes the evaluator's files once, where only evaluators can read them, and returns the folder."""
        if evaluator.hash not in self._unpacked:
            self._unpacked[evaluator.hash] = self.root / "problems" / evaluator.hash
            workspace.unpack(evaluator.files, self._unpacked[evaluator.hash])
        return self._unpacked[evaluator.hash]

    def run(self, job: Job, files: Mapping[str, bytes], timeout_s: float, memory_mb: int) -> FinishedJob:
        """Runs the job with those files in the scratch folder. Afterwards no file or process is left."""
        _ = self.guards  # Waits for the server, before the job's clock starts.
        workspace.write(files, self._folders[0])
        data = pickle.dumps(tuple(job))
        request = REQUEST.pack(timeout_s, memory_mb * MB, len(data))
        started, pauses = time.monotonic(), Pauses()
        channel, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        prints, printing = io.FileIO(read_end, "r"), io.FileIO(write_end, "w")
        with channel, prints:
            with theirs, printing:
                socket.send_fds(self._control, [request], [theirs.fileno(), printing.fileno()])
            channel.settimeout(_GRACE_S)
            with suppress(ConnectionError):
                channel.sendall(data)
            deadline = started + timeout_s + _GRACE_S
            answer, printed = self._gather(channel, prints.fileno(), job.anytime, deadline, pauses)
        report = self._control.recv(REPORT.size)
        if not report:
            raise InfrastructureError("The sandbox's fork server was killed, or could not start a process.")
        exit_code, limit_hit, cpu_s, waited_s = REPORT.unpack(report)
        if not answer.startswith(protocol.CONFINED) and not limit_hit:
            raise InfrastructureError(f"The sandbox could not confine a process (exit code {exit_code}).")
        seconds = time.monotonic() - started
        for folder in self._folders:
            folders.empty(folder)
        # Ctrl-Z may stop this process alone, and the job then waits to be given its input or to answer.
        waited_s = min(max(waited_s, pauses.total_s), seconds)
        return FinishedJob(
            answer[len(protocol.CONFINED) :], exit_code, limit_hit, seconds, cpu_s, waited_s, printed
        )

    def _gather(
        self, channel: socket.socket, prints: int, anytime: bool, deadline: float, pauses: Pauses
    ) -> tuple[bytes, bytes]:
        """Reads the job's answer and the end of what it printed, until the server reports."""
        channel.setblocking(False)
        poll = select.poll()
        for source in channel.fileno(), prints, self._control.fileno():
            poll.register(source, select.POLLIN)
        answer, printed = bytearray(), b""
        while True:
            ready = dict(poll.poll(1000 * _POLL_S))
            pauses.wake(_POLL_S)
            overdue = time.monotonic() > deadline + pauses.total_s
            # Without the `cleanup` guard, a process may outlive the report and print for ever.
            if self._control.fileno() in ready and (len(ready) == 1 or overdue):
                return bytes(answer), printed
            if overdue:
                raise InfrastructureError("The sandbox's fork server has stopped answering.")
            if prints in ready:
                chunk = os.read(prints, _CHUNK)
                printed = (printed + chunk)[-_PRINTED_KEPT:]
                if not chunk:
                    poll.unregister(prints)
            if channel.fileno() in ready:
                chunk = b""
                with suppress(ConnectionError, BlockingIOError):
                    chunk = channel.recv(_CHUNK)
                answer += chunk
                if anytime and b"\n" in chunk:
                    _drop_earlier_lines(answer)
                if not chunk or len(answer) > protocol.MAX_ANSWER_MB * MB + 1:
                    poll.unregister(channel)
                    channel.close()


def _drop_earlier_lines(answer: bytearray) -> None:
    """Keeps CONFINED, the last whole line that is not blank, and what follows it."""
    whole_lines = answer[: answer.rfind(b"\n")].rstrip()
    del answer[len(protocol.CONFINED) : whole_lines.rfind(b"\n") + 1]


def _environment(scratch: Path, threads: int) -> dict[str, str]:
    programs = [scratch.parent / WRAPPERS, Path(sys.executable).parent, "/usr/local/bin", "/usr/bin", "/bin"]
    return {
        "PATH": os.pathsep.join(map(str, programs)),
        "HOME": str(scratch),
        "TMPDIR": str(scratch),
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONINTMAXSTRDIGITS": "0",  # integers of any length reach the evaluator
        "MALLOC_ARENA_MAX": "2",  # each further arena would take 64 MB of the memory limit
        **dict.fromkeys(_THREAD_VARIABLES.split(), str(threads)),
    }


def _release(resources: ExitStack, host: int) -> None:
    if os.getpid() == host:  # not from a fork of the host that exits
        resources.close()
