"""Runs an evaluator that calls the program as two jobs at once, each on a fork server of its own.

So the two share no process, folder or limit. The host only joins them: it opens the FIFOs that a process of
the evaluator has made, and hands them to the program's job. The calls themselves do not pass through here.
"""

from __future__ import annotations

import json
import os
import socket
import stat
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core import Evaluator, PathFormat, join_files
from autoresearch_bench.sandbox import decoding, workspace
from autoresearch_bench.sandbox.forkserver import FinishedJob, ForkServer, JobLimits, RunningJob
from autoresearch_bench.sandbox.inside.apart import program_text, workplace
from autoresearch_bench.sandbox.inside.jobs import Job
from autoresearch_bench.sandbox.inside.linux import folders
from autoresearch_bench.sandbox.inside.protocol import WRAPPERS
from autoresearch_bench.sandbox.inside.results import MAX_TEXT, EvaluatorResult

_INSIDE = Path(__file__).parent / "inside"
_PACKAGES = ("autoresearch_bench", "autoresearch_bench/sandbox", "autoresearch_bench/sandbox/inside")


class Notes(NamedTuple):
    """What the stand-ins saw of the program."""

    raised_calls: int = 0
    in_place: frozenset[str] = frozenset()
    """The changes that it made to its arguments, if they were watched."""
    failure: str | None = None
    """How it broke off a call."""
    exit: str | None = None
    """Where it raised SystemExit."""
    refusal: str | None = None
    """What the evaluator did that would have run the program with its own rights."""

    @classmethod
    def parse(cls, data: bytes, program: PlannedJob) -> Notes:
        texts: dict[str, list[str]] = {}
        for line in data.splitlines():
            with suppress(ValueError, TypeError, RecursionError):
                kind, text = json.loads(line)
                text = text and decoding.normalize(text[:MAX_TEXT], program.job.folder, program.server.root)
                texts.setdefault(kind, []).append(text)
        first = (
            texts.get(kind, [None])[0] for kind in (workplace.FAILED, workplace.EXITED, workplace.REFUSED)
        )
        return cls(len(texts.get(workplace.RAISED, ())), frozenset(texts.get(workplace.CHANGED, ())), *first)

    def overrule(self, value: bytes | EvaluatorResult) -> bytes | EvaluatorResult:
        """Returns the evaluator's result, unless it went on after something that ends an evaluation."""
        if self.refusal:
            return EvaluatorResult("invalid", error=f"The evaluator {self.refusal}, which isolation forbids.")
        has_credit = isinstance(value, bytes) or (value.score or 0) > 0
        if failure := self.failure or (None if has_credit else self.exit):
            return EvaluatorResult("crashed", error=failure)
        return value


class EndedJob(NamedTuple):
    finished: FinishedJob
    value: bytes | EvaluatorResult
    """Its encoded output, or else its score or failure."""
    printed: str
    notes: Notes = Notes()
    blames_evaluator: bool = False


class PlannedJob(NamedTuple):
    server: ForkServer
    job: Job
    files: Mapping[str, bytes]
    limits: JobLimits

    def start(self) -> AbstractContextManager[RunningJob]:
        return self.server.start(self.job, self.files, self.limits)

    def run(self, keep: str) -> EndedJob:
        """Runs the job by itself, and keeps that file of its scratch folder."""
        with self.start() as running:
            return self.read(running.wait(keep))

    def read(self, finished: FinishedJob) -> EndedJob:
        root = self.server.root
        value = decoding.read(finished, self.job, root, self.limits)
        return EndedJob(finished, value, decoding.printed(finished, self.job, root))


def run_pair(caller: PlannedJob, program: PlannedJob, keep: str) -> EndedJob:
    """Runs both jobs. The result is the evaluator's, unless the program's process died or reached a limit."""
    with program.start() as serving:
        with Switchboard.opened(caller.server, serving) as switchboard, caller.start() as calling:
            finished = calling.wait(workplace.NOTES, switchboard.readers)
        serving.release()
        second = program.read(serving.wait(keep))
    # A MemoryError that reaches the evaluator met the program's limit.
    first = caller._replace(limits=caller.limits._replace(memory_mb=program.limits.memory_mb)).read(finished)
    notes = Notes.parse(finished.kept, program)
    has_failed = isinstance(second.value, EvaluatorResult) and not notes.refusal
    value = second.value if has_failed else notes.overrule(first.value)
    return EndedJob(_join(first.finished, second.finished), value, second.printed + first.printed, notes)


def with_stand_in(
    caller: PlannedJob, evaluator: Evaluator, files: Mapping[str, bytes], in_place: list[str] | None
) -> PlannedJob:
    """Gives the job the evaluator's `files` in place of the program's, and a stand-in for the program."""
    server, name = caller.server, evaluator.program_file
    library = server.root / WRAPPERS / "python"
    if isinstance(evaluator.format, PathFormat) and not library.exists():
        workspace.unpack(_library_files(), library)
    settings = workplace.Settings(
        name, [name for name in files if name.endswith(".py")], in_place, str(library)
    )
    added = {
        name: program_text.stand_in(str(library), str(server.scratch)),
        workplace.TEXT: caller.files.get(name, b""),
        workplace.SETTINGS: json.dumps(settings).encode(),
    }
    if evaluator.editable:  # An evaluator may import the main file by its name, and reads all as one text.
        own = caller.files.keys() - evaluator.files.keys() - {evaluator.loader_file, "config.yaml"}
        text = join_files({path: caller.files[path].decode(errors="replace") for path in own})
        added |= {evaluator.main: added[name], workplace.TEXT: text.encode()}
    return caller._replace(files={**files, **added})


@cache
def _library_files() -> dict[str, bytes]:
    """Returns the stand-ins' source, for the evaluator's subprocesses: they cannot read this package."""
    needed = [_INSIDE / f"{name}.py" for name in ("optional_numpy", "protocol", "results", "serialization")]
    sources = {
        path.relative_to(_INSIDE): path.read_bytes() for path in (*needed, *_INSIDE.glob("apart/*.py"))
    }
    files = {f"{_PACKAGES[-1]}/{name}": source for name, source in sources.items()}
    return files | {f"{package}/__init__.py": b"" for package in _PACKAGES}


def _join(caller: FinishedJob, program: FinishedJob) -> FinishedJob:
    """Returns the pair as one job, which lasted as long as the evaluator's, less the time spent crossing."""
    seconds = max(caller.seconds - caller.crossed_s, 0)
    return caller._replace(
        seconds=seconds,
        cpu_s=caller.cpu_s + program.cpu_s,
        waited_s=min(caller.waited_s + program.waited_s, seconds),
        exit_code=program.exit_code or caller.exit_code,
        limit_hit=caller.limit_hit or program.limit_hit,
        kept=program.kept,
    )


class Switchboard:
    """Connects each of the evaluator's processes that asks to a new process of the program."""

    def __init__(self, folder: int, requests: int, program: RunningJob) -> None:
        self._folder, self._requests, self._program = folder, requests, program
        self.readers = {**program.readers, requests: self._connect}

    @classmethod
    @contextmanager
    def opened(cls, server: ForkServer, program: RunningJob) -> Iterator[Switchboard]:
        os.mkdir(workplace.FOLDER, dir_fd=server.scratch_descriptor)
        with folders.opened(workplace.FOLDER, server.scratch_descriptor) as folder:
            os.mkfifo(workplace.REQUESTS, dir_fd=folder)
            requests = os.open(workplace.REQUESTS, os.O_RDWR, dir_fd=folder)
            try:
                yield cls(folder, requests, program)
            finally:
                os.close(requests)

    def _connect(self) -> bool:
        for name in filter(bytes.isalnum, os.read(self._requests, 2**16).split()):
            # If the program's job has ended, the evaluator finds the FIFOs closed.
            with suppress(OSError), ExitStack() as stack:
                answers = self._open(name + b".answers", os.O_WRONLY, stack)
                calls = self._open(name + b".calls", os.O_RDONLY, stack)
                os.write(answers, b".")
                socket.send_fds(self._program.channel, [name[:1]], [calls, answers])
        return True

    def _open(self, name: bytes, access: int, stack: ExitStack) -> int:
        descriptor = os.open(name, access | os.O_NONBLOCK | os.O_NOFOLLOW, dir_fd=self._folder)
        stack.callback(os.close, descriptor)
        if not stat.S_ISFIFO(os.fstat(descriptor).st_mode):
            raise OSError("not a FIFO")
        return descriptor
