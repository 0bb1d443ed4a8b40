"""Starts child processes. No other module does, except for the code that runs inside the sandbox."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT, TimeoutExpired
from typing import IO, TYPE_CHECKING, Any

if TYPE_CHECKING:
    import asyncio

__all__ = ["PIPE", "STDOUT", "ChildProcess", "TimeoutExpired", "python_calling", "run_process"]

Stream = int | IO[Any]


class ChildProcess(subprocess.Popen[bytes]):
    """A running child process, which is stopped when its `with` block ends.

    It never shares the terminal's streams: those that are not given go to /dev/null. By default it is
    `detached`, in a session of its own, so that Ctrl-C reaches only the parent, which then stops it in good
    order. A detached child must notice by itself that its parent was killed, as by the end of its input.
    """

    def __init__(self, command: Sequence[str | Path], *, detached: bool = True, **options: Any) -> None:
        """`options` are those of `subprocess.Popen`."""
        streams: dict[str, Any] = {"stdin": DEVNULL, "stdout": DEVNULL, "stderr": DEVNULL}
        super().__init__(command, start_new_session=detached, **(streams | options))

    def stop(self, grace_s: float = 0) -> None:
        """Kills the process, after SIGTERM and `grace_s` seconds if given, and closes its pipes."""
        if grace_s:
            self.terminate()
            with suppress(TimeoutExpired):
                self.wait(grace_s)
        self.kill()
        self.wait()
        for pipe in filter(None, (self.stdin, self.stdout, self.stderr)):
            with suppress(BrokenPipeError):
                pipe.close()

    async def open_streams(self, line_limit: int) -> tuple[asyncio.StreamReader, asyncio.WriteTransport]:
        """Hands its piped stdout and stdin to the event loop. The caller closes the latter."""
        import asyncio

        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(line_limit)
        stdout, stdin, self.stdout, self.stdin = self.stdout, self.stdin, None, None
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), stdout)
        return reader, (await loop.connect_write_pipe(asyncio.Protocol, stdin))[0]

    def __exit__(self, *_: object) -> None:
        self.stop()


def run_process(
    command: Sequence[str | Path], *, timeout_s: float | None = None, **options: Any
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, and returns its status and output. Ctrl-C reaches it too.

    `options`, such as `env` and `cwd`, are those of `subprocess.Popen`.
    Raises OSError if it cannot start, and TimeoutExpired, after killing it, if it takes too long.
    """
    with ChildProcess(command, stdout=PIPE, stderr=PIPE, detached=False, **options) as child:
        stdout, stderr = (output.decode(errors="replace") for output in child.communicate(timeout=timeout_s))
    return subprocess.CompletedProcess(command, child.returncode, stdout, stderr)


def python_calling(module: str, function: str) -> list[str]:
    """Returns the command that calls a function in a new interpreter.

    The working folder comes last on that interpreter's path, since a user's `secrets.py` may lie there.
    """
    code = f"import sys; sys.path.sort(key=''.__eq__); from {module} import {function}; {function}()"
    return [sys.executable, "-c", code]
