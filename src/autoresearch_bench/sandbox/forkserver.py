"""The host's end of one fork server."""

from __future__ import annotations

import io
import json
import os
import pickle
import select
import socket
import stat
import sys
import time
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core import Evaluator, InfrastructureError
from autoresearch_bench.runtime import PIPE
from autoresearch_bench.sandbox import toolchain, workspace
from autoresearch_bench.sandbox.inside import protocol
from autoresearch_bench.sandbox.inside.jobs import Job
from autoresearch_bench.sandbox.inside.linux import folders, libc
from autoresearch_bench.sandbox.inside.linux.wait_time import Pauses
from autoresearch_bench.sandbox.inside.protocol import FIXED, MB, REPORT, REQUEST, WRAPPERS, Profile
from autoresearch_bench.sandbox.launcher import STOP_GRACE_S, launch

_START_S = 120
_GRACE_S = 30
_POLL_S = 0.1
_CHUNK = 2**16
_PRINTED_KEPT = 2**13
_THREAD_VARIABLES = """OMP_NUM_THREADS OPENBLAS_NUM_THREADS MKL_NUM_THREADS BLIS_NUM_THREADS
    VECLIB_MAXIMUM_THREADS NUMEXPR_NUM_THREADS NUMBA_NUM_THREADS RAYON_NUM_THREADS PYTHON_CPU_COUNT
    PJRT_NPROC TF_NUM_INTRAOP_THREADS TF_NUM_INTEROP_THREADS"""

Readers = dict[int, Callable[[], bool]]
"""For each descriptor, what to call when it can be read. That returns whether more may come."""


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
    crossed_s: float = 0.0
    """The part of `seconds` in which its calls were crossing to a program in another job."""
    kept: bytes = b""
    """The file that was to be kept from its scratch folder. It cannot be trusted either."""


class JobLimits(NamedTuple):
    timeout_s: float
    memory_mb: int
    crossing_s: float = 0.0
    """How much time spent crossing to a program does not count towards `timeout_s`."""
    cpu_s: float = 0.0
    """A limit on CPU time, unless 0. With one, waiting for a core does not count towards `timeout_s`."""

    @property
    def longest_s(self) -> float:
        return self.timeout_s + self.crossing_s + protocol.MAX_WAIT * self.cpu_s


class ForkServer:
    """Starts a fork server, and runs jobs on it.

    Any method may raise OSError or InfrastructureError, after which only `close` is of use.
    """

    def __init__(self, profile: Profile, fixed: Mapping[str, bytes] | None = None) -> None:
        """The `fixed` files are written once. A job that is given one of them gets a link to it."""
        self._fixed = fixed or {}
        self._guards: tuple[str, ...] | None = None
        self._folders: list[int] = []
        """Descriptors of the folders that jobs write to, with the scratch folder first."""
        self._unpacked: dict[str, Path] = {}
        with ExitStack() as stack:
            self.root = stack.enter_context(workspace.temporary_root())
            self.scratch = self.root / "scratch"
            self.scratch.mkdir()
            (self.root / "problems").mkdir()
            (self.root / FIXED).mkdir()
            with folders.opened(self.root / FIXED) as folder:
                workspace.write(self._fixed, folder)
            toolchain.install_wrappers(self.root / WRAPPERS)
            settings = {"root": str(self.root), "profile": profile}
            python = Path(profile.environment, "bin", "python") if profile.environment else None
            env = _environment(self.scratch, profile.threads, python or Path(sys.executable))
            with libc.fixed_addresses():
                self._supervisor, self._control = launch(
                    "forkserver.server",
                    settings,
                    stderr=PIPE,
                    env=env,
                    readable=profile.readable,
                    python=python,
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

    def interrupt(self) -> None:
        """Ends the server's processes. Unlike the other methods, any thread may call it."""
        self._supervisor.terminate()

    def unpack(self, evaluator: Evaluator) -> Path:
        """Writes the evaluator's files once, where only evaluators can read them, and returns the folder."""
        if evaluator.hash not in self._unpacked:
            self._unpacked[evaluator.hash] = self.root / "problems" / evaluator.hash
            workspace.unpack(evaluator.files, self._unpacked[evaluator.hash])
        return self._unpacked[evaluator.hash]

    @property
    def scratch_descriptor(self) -> int:
        _ = self.guards  # Waits for the server.
        return self._folders[0]

    @contextmanager
    def start(self, job: Job, files: Mapping[str, bytes], limits: JobLimits) -> Iterator[RunningJob]:
        """Starts the job with those files in the scratch folder. It must be waited for."""
        linked = {name for name, data in self._fixed.items() if files.get(name) == data}
        workspace.write({name: files[name] for name in files if name not in linked}, self.scratch_descriptor)
        workspace.link(linked, self.root / FIXED, self.scratch_descriptor)
        data = pickle.dumps(tuple(job))
        request = REQUEST.pack(
            limits.timeout_s, limits.crossing_s, limits.cpu_s, limits.memory_mb * MB, len(data)
        )
        channel, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        prints, printing = io.FileIO(read_end, "r"), io.FileIO(write_end, "w")
        running = RunningJob(self._control, self._folders, channel, read_end, job.anytime, limits)
        with channel, prints:
            with theirs, printing:
                socket.send_fds(self._control, [request], [theirs.fileno(), printing.fileno()])
            channel.settimeout(_GRACE_S)
            with suppress(ConnectionError):
                channel.sendall(data)
            channel.setblocking(False)
            yield running


class RunningJob:
    """Gathers a job's answer and the end of what it prints, until its server reports."""

    def __init__(
        self,
        control: socket.socket,
        written: list[int],
        channel: socket.socket,
        prints: int,
        anytime: bool,
        limits: JobLimits,
    ) -> None:
        self._control, self._folders, self.channel, self._prints = control, written, channel, prints
        self._anytime, self._limits = anytime, limits
        self._started, self._pauses = time.monotonic(), Pauses()
        self._answer, self._printed = bytearray(), b""
        self.readers: Readers = {channel.fileno(): self._read_answer, prints: self._read_prints}

    def wait(self, keep: str = "", others: Readers | None = None) -> FinishedJob:
        """Returns when the job has ended, with the file `keep`. Then no file or process of it is left."""
        self._gather(others or {})
        report = self._control.recv(REPORT.size)
        if not report:
            raise InfrastructureError("The sandbox's fork server was killed, or could not start a process.")
        exit_code, limit_hit, cpu_s, waited_s = REPORT.unpack(report)
        if not self._answer.startswith(protocol.CONFINED) and not limit_hit:
            raise InfrastructureError(f"The sandbox could not confine a process (exit code {exit_code}).")
        seconds, scratch = time.monotonic() - self._started, self._folders[0]
        crossed_s = self._limits.crossing_s and protocol.crossed_s(".", scratch)
        kept = _read_file(keep, scratch) if keep else b""
        for folder in self._folders:
            folders.empty(folder)
        # Ctrl-Z may stop this process alone, and the job then waits to be given its input or to answer.
        waited_s = min(max(waited_s, self._pauses.total_s), seconds)
        answer = bytes(self._answer[len(protocol.CONFINED) :])
        return FinishedJob(
            answer, exit_code, limit_hit, seconds, cpu_s, waited_s, self._printed, crossed_s, kept
        )

    def release(self) -> None:
        """Tells a job that waits on its socket that nothing more will come."""
        self._pauses = Pauses()  # The host was not asleep while it waited for another job.
        with suppress(OSError):
            self.channel.shutdown(socket.SHUT_WR)

    def _gather(self, others: Readers) -> None:
        poll, control, readers = select.poll(), self._control.fileno(), {**others, **self.readers}
        for source in control, *readers:
            poll.register(source, select.POLLIN)
        deadline = self._started + self._limits.longest_s + _GRACE_S
        while True:
            ready = dict(poll.poll(1000 * _POLL_S))
            self._pauses.wake(_POLL_S)
            overdue = time.monotonic() > deadline + self._pauses.total_s
            # Without the `cleanup` guard, a process may outlive the report and print for ever.
            if control in ready and (ready.keys().isdisjoint(self.readers) or overdue):
                return
            if overdue:
                raise InfrastructureError("The sandbox's fork server has stopped answering.")
            for source in ready:
                if source != control and not readers[source]():
                    poll.unregister(source)

    def _read_prints(self) -> bool:
        chunk = os.read(self._prints, _CHUNK)
        self._printed = (self._printed + chunk)[-_PRINTED_KEPT:]
        return bool(chunk)

    def _read_answer(self) -> bool:
        chunk = b""
        with suppress(ConnectionError, BlockingIOError):
            chunk = self.channel.recv(_CHUNK)
        self._answer += chunk
        if self._anytime and b"\n" in chunk:
            _drop_earlier_lines(self._answer)
        if chunk and len(self._answer) <= protocol.MAX_ANSWER_MB * MB + 1:
            return True
        del self.readers[self.channel.fileno()]
        self.channel.close()
        return False


def _read_file(name: str, folder: int) -> bytes:
    """Reads a file that a job may have left, or may have replaced with a link or a FIFO."""
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    with suppress(OSError), open(name, "rb", opener=lambda *_: os.open(name, flags, dir_fd=folder)) as file:
        if stat.S_ISREG((status := os.fstat(file.fileno())).st_mode):
            return file.read(min(status.st_size, protocol.MAX_ANSWER_MB * MB))
    return b""


def _drop_earlier_lines(answer: bytearray) -> None:
    """Keeps CONFINED, the last whole line that is not blank, and what follows it."""
    whole_lines = answer[: answer.rfind(b"\n")].rstrip()
    del answer[len(protocol.CONFINED) : whole_lines.rfind(b"\n") + 1]


def _environment(scratch: Path, threads: int, python: Path) -> dict[str, str]:
    programs = [scratch.parent / WRAPPERS, python.parent, "/usr/local/bin", "/usr/bin", "/bin"]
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
