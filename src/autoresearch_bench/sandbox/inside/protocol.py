"""What the host, the fork server and a job say to each other, and the limits that they all know."""

import os
import struct
from typing import Literal, NamedTuple

MB = 2**20
MAX_ANSWER_MB = 64
MAX_FILES_MB = 512
MAX_TASKS = 256
MAX_INSTANCES = 10_000

PROGRAM_FILE = "candidate.py"
FILES_MARK = "# The program's files: "
"""Begins the source that loads a program of several files. Their paths follow, as JSON."""
FIXED = "fixed"
"""The folder, under a server's root, of the read-only files to which the scratch folder has links."""
EVALUATOR_FILE = "evaluator.py"
WRAPPERS = "bin"
"""The folder, under a server's root, that is first on the PATH of its jobs."""

# The server sees only these two records. A job and its answer use a socket that the server never reads,
# so no later fork inherits them.
REQUEST = struct.Struct("dddqq")
"""The limits on seconds, on further seconds spent crossing, on CPU seconds and on memory, and the job's size.

The job's socket comes with it, and a pipe for what the job prints.
"""
REPORT = struct.Struct("iidd")
"""The job's exit code, the limit for which it was ended, its CPU seconds, and how long it lacked cores."""
NO_LIMIT, TIME_LIMIT, MEMORY_LIMIT, TASK_LIMIT, CPU_LIMIT = range(5)
MAX_WAIT = 20
"""A job with a limit on CPU time may wait for its cores for this many times that limit, off the clock."""

# An answer is CONFINED, which is sent before any untrusted code runs, the job's token, a tag and a body.
# An `anytime` job may send many, one to a line. After CONFINED, a `run` command sends its bare output.
CONFINED = b"+"
OUTPUT = b"o"
RESULT = b"v"

CROSSED = ".crossed"
CROSSED_TICK_S = 0.001
"""An evaluator adds a byte to that file for each tick that its calls spend crossing to the program."""

Role = Literal["candidate", "evaluator", "shared"]
"""Whose code a job runs, and so which files it may read. `shared` is an evaluator that calls the program."""


class Profile(NamedTuple):
    """What is fixed when a fork server starts."""

    threads: int
    gpu: bool
    readable: tuple[str, ...]
    preload: tuple[str, ...]
    calls_programs: bool = False
    """Whether its jobs call a program that runs at the same time, and so on another server."""
    environment: str | None = None
    """The folder of the problem's own Python environment, which then takes the place of ours."""
    fixed: str = ""
    """Identifies the files in `FIXED`. Every job can read them, so no other problem may use the server."""


def crossed_s(scratch: str, descriptor: int | None = None) -> float:
    """Returns the time that the job in a scratch folder has spent crossing to its program."""
    try:
        return os.stat(f"{scratch}/{CROSSED}", dir_fd=descriptor).st_size * CROSSED_TICK_S
    except OSError:
        return 0.0


def about_input(index: int, count: int, text: str) -> str:
    return f"Input {index + 1} of {count}: {text}"
