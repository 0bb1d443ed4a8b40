"""Tells a fault of the machine from a framework's own end. A fault fails the run, so it can be resumed."""

import os
import re
import signal
from pathlib import Path

from autoresearch_bench.core import InfrastructureError
from autoresearch_bench.runtime import writing
from autoresearch_bench.sandbox import SIGNALLED_CODES, end_of

_LEAST_FREE_BYTES = 256 * 2**10
_LOG_BYTES = 8000
# The words of the C library, of SQLite, and of Python's process pools when a worker is killed.
_FAULT = re.compile(
    r"No space left on device|Disk quota exceeded|database or disk is full|disk I/O error|Stale file handle"
    r"|Too many open files in system|process pool was terminated abruptly|child process terminated abruptly"
)


def check_disk(folder: Path) -> None:
    """Raises while the disk is full. A framework may pass over a failed write, and lose a program."""
    with writing(folder):
        disk = os.statvfs(folder)
    # Some file systems have no such figures, and report zero for all.
    has_no_room = disk.f_blocks and disk.f_bavail * disk.f_frsize < _LEAST_FREE_BYTES
    if has_no_room or (disk.f_files and not disk.f_favail):
        raise InfrastructureError(f"The disk that holds {folder} is full. Make room, and resume.")


def check_early_end(exit_status: int | None, log: Path, log_start: int) -> None:
    """Raises if the machine ended the command. This start of it has printed from `log_start` on."""
    if exit_status is not None and exit_status in SIGNALLED_CODES:
        name = signal.Signals(abs(exit_status) % 128).name
        raise InfrastructureError(
            f"The command was ended by {name}, which users, schedulers and the kernel's memory killer send. "
            "Resume to go on."
        )
    if fault := _FAULT.search(end_of(log, min(_LOG_BYTES, log.stat().st_size - log_start))):
        raise InfrastructureError(
            f"The command ended after a fault of the machine: {log.name} says `{fault[0]}`. Resume to go on."
        )
