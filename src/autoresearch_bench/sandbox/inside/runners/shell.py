"""Builds and runs a program through its problem's shell commands. The job is confined by now."""

import _signal  # type: ignore[import-not-found]
import json
import os
import socket
from binascii import b2a_base64
from pathlib import Path
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside import serialization
from autoresearch_bench.sandbox.inside.jobs import Build, Job, RunCommand, RunInteractive
from autoresearch_bench.sandbox.inside.results import MAX_TEXT, EvaluatorResult

_SHELL = "/bin/sh"
_INCLUDE_PATH = "CPLUS_INCLUDE_PATH"
# Python ignores these, and a command would inherit that.
_IGNORED_SIGNALS = (_signal.SIGPIPE, _signal.SIGXFSZ)


def build(task: Build, job: Job) -> bytes | EvaluatorResult:
    """Returns the files that the command made or changed, as a JSON object of base64 texts."""
    import subprocess

    before = _files()
    if task.headers:
        os.environ[_INCLUDE_PATH] = os.pathsep.join(filter(None, (os.getenv(_INCLUDE_PATH), task.headers)))
    with Path(".build-log").open("w+", errors="replace") as log:
        if status := subprocess.call([_SHELL, "-c", task.command], stdout=log, stderr=log):
            # The beginning, because a compiler's later errors mostly follow from its first.
            log.seek(0)
            message = log.read(MAX_TEXT).strip() if status > 0 else ""  # a signal says more than any warning
            return EvaluatorResult("crashed", error=message or f"The build exited with code {status}.")
    made = [path for path, changed_at in _files().items() if before.get(path) != changed_at]
    return json.dumps({str(path): b2a_base64(path.read_bytes()).decode() for path in made}).encode()


def _files() -> dict[Path, int]:
    """Returns the files' modification times, without dot files: this folder is also HOME."""
    paths = (path for path in Path().rglob("*") if not path.parts[0].startswith("."))
    return {path: path.stat().st_mtime_ns for path in paths if path.is_file()}


def exec_command(task: RunCommand, channel: int) -> NoReturn:
    """Replaces this process with the command. All that it writes to standard output is the job's answer."""
    reading, writing = receive_pipes(channel) if isinstance(task, RunInteractive) else (_input(task), channel)
    os.dup2(reading, 0)
    os.dup2(writing, 1)
    for number in _IGNORED_SIGNALS:
        _signal.signal(number, _signal.SIG_DFL)
    os.execv(_SHELL, [_SHELL, "-c", task.command])


def _input(task: RunCommand) -> int:
    # A file, unlike a pipe, needs nobody to feed it, and the program may seek in it or map it.
    file = Path(".input")
    value = task.parameters if task.instance is None else serialization.loads(task.instance)
    file.write_bytes(as_text(value))
    return os.open(file, os.O_RDONLY)


def receive_pipes(channel: int) -> tuple[int, int]:
    """Returns this job's ends of the pipes from and to the other side of an interaction."""
    with socket.socket(fileno=os.dup(channel)) as connection:
        reading, writing = socket.recv_fds(connection, 1, 2)[1]
    for descriptor in reading, writing:
        os.set_inheritable(descriptor, False)
    return reading, writing


def as_text(value: Any) -> bytes:
    """Encodes a command's input. Raises TypeError or ValueError unless it is text or JSON."""
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, str):
        return value.encode()
    return json.dumps(value, default=_from_numpy).encode() + b"\n"


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise TypeError(f"JSON has no form for a {type(value).__name__}")
    return value.tolist()
