"""What the host, the fork server and a job say to each other, and the limits that they all know."""

import struct
from typing import Literal, NamedTuple

MB = 2**20
MAX_ANSWER_MB = 64
MAX_FILES_MB = 512
MAX_TASKS = 256
MAX_INSTANCES = 10_000

PROGRAM_FILE = "candidate.py"
EVALUATOR_FILE = "evaluator.py"
WRAPPERS = "bin"
"""The folder, under a server's root, that is first on the PATH of its jobs."""

# The server sees only these two records. A job and its answer use a socket that the server never reads,
# so no later fork inherits them.
REQUEST = struct.Struct("dqq")
"""The limits on seconds and on bytes of memory, and the job's size.

The job's socket comes with it, and a pipe for what the job prints.
"""
REPORT = struct.Struct("iidd")
"""The job's exit code, the limit for which it was ended, its CPU seconds, and how long it lacked cores."""
NO_LIMIT, TIME_LIMIT, MEMORY_LIMIT, TASK_LIMIT = range(4)

# An answer is CONFINED, which is sent before any untrusted code runs, the job's token, a tag and a body.
# An `anytime` job may send many, one to a line. After CONFINED, a `run` command sends its bare output.
CONFINED = b"+"
OUTPUT = b"o"
RESULT = b"v"

Role = Literal["candidate", "evaluator", "shared"]
"""Whose code a job runs, and so which files it may read. `shared` is an evaluator that calls the program."""


class Profile(NamedTuple):
    """What is fixed when a fork server starts."""

    threads: int
    gpu: bool
    readable: tuple[str, ...]
    preload: tuple[str, ...]


def about_input(index: int, count: int, text: str) -> str:
    return f"Input {index + 1} of {count}: {text}"
