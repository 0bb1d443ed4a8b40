"""The lock on a sweep's folder. The system drops it with its holder, however that ends."""

import fcntl
import os
import socket
import time
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.core import BenchError

LOCK = ".lock"

_TRIES = 10
_PAUSE_S = 0.05


def take_lock(descriptor: int, sweep: Path) -> None:
    """Locks a sweep through `descriptor`, its LOCK file open for writing. Closing that releases the lock."""
    for _ in range(_TRIES):
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            time.sleep(_PAUSE_S)  # `is_being_run` holds the lock for an instant.
        except OSError as error:
            raise BenchError(
                f"Cannot lock {sweep}: {error.strerror}. Set output_dir to a file system with locks."
            ) from error
    else:
        holder = os.pread(descriptor, 200, 0).decode(errors="replace").strip() or "another process"
        raise BenchError(f"{sweep} is being run by {holder}. Wait for it, or end it.")
    with suppress(OSError):
        os.ftruncate(descriptor, 0)
        os.write(descriptor, f"process {os.getpid()} on {socket.gethostname()}\n".encode())


def is_being_run(sweep: Path) -> bool:
    """Whether a process holds the sweep's lock. Only this tells a live run from a killed one."""
    try:
        with (sweep / LOCK).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
