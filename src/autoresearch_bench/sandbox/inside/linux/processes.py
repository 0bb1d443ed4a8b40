"""Finds, measures and ends the descendants of this process."""

import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.sandbox.inside.linux.libc import PR_SET_CHILD_SUBREAPER, prctl, succeeds

_PAGE = os.sysconf("SC_PAGE_SIZE")
_TICKS_PER_S = os.sysconf("SC_CLK_TCK")


class Process(NamedTuple):
    pid: int
    threads: int
    resident: int
    start_tick: int
    """Tells it from a later process with the same id."""
    cpu_s: float
    """Of its threads, without its children."""
    children_cpu_s: float
    """Of the children that it has waited for."""
    ready: bool
    """Whether its first thread runs, or waits for nothing but a core."""


def visible() -> bool:
    """Whether /proc lists processes, by ids that mean the same here (process 1 has no need of ids)."""
    return Path("/proc/self/stat").exists() and os.getpid() in (1, _listed_pid())


def _listed_pid() -> int:
    return int(Path("/proc/self").readlink().name)


def descendants() -> list[Process]:
    if not visible():
        return []
    children: dict[int, list[Process]] = {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            fields = _stat(folder)
            process = Process(
                pid=int(folder.name),
                threads=int(fields[17]),
                resident=int(fields[21]) * _PAGE,
                start_tick=int(fields[19]),
                cpu_s=(int(fields[11]) + int(fields[12])) / _TICKS_PER_S,
                children_cpu_s=(int(fields[13]) + int(fields[14])) / _TICKS_PER_S,
                ready=fields[0] == b"R",
            )
            children.setdefault(int(fields[1]), []).append(process)
    found = children.pop(_listed_pid(), [])
    for process in found:  # The list grows as it is walked.
        found += children.pop(process.pid, [])
    return found


def _stat(folder: Path) -> list[bytes]:
    """The fields of proc_pid_stat(5) after the name, which may itself hold spaces and brackets."""
    return (folder / "stat").read_bytes().rpartition(b")")[2].split()


def ready_threads(process: Process) -> int:
    if process.threads == 1:
        return process.ready
    count = 0
    with suppress(OSError, IndexError):  # it may end at any moment
        for thread in Path(f"/proc/{process.pid}/task").iterdir():
            count += _stat(thread)[0] == b"R"
    return count


def memory_exceeds(processes: list[Process], limit: int) -> bool:
    # A fork or an exit in the middle of a look counts pages twice, so a second look must agree.
    return _holds_more(processes, limit) and _holds_more(descendants(), limit)


def _holds_more(processes: list[Process], limit: int) -> bool:
    # Resident sizes count shared pages once per process. Proportional sizes are exact, but slow to read.
    return sum(p.resident for p in processes) > limit and sum(map(_proportional_size, processes)) > limit


def _proportional_size(process: Process) -> int:
    try:
        text = Path(f"/proc/{process.pid}/smaps_rollup").read_text()
        return int(text.partition("\nPss:")[2].split()[0]) * 1024
    except (OSError, IndexError):
        return process.resident if Path(f"/proc/{process.pid}").exists() else 0


def own_size() -> tuple[int, int]:
    """Bytes of address space, and bytes resident."""
    mapped, resident, *_ = Path("/proc/self/statm").read_text().split()
    return int(mapped) * _PAGE, int(resident) * _PAGE


def reset_signals() -> None:
    """Unblocks all signals and restores SIGCHLD, whose handling is inherited from the parent."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)


def adopt_orphans() -> bool:
    """Makes this process the parent of any descendant whose own parent ends. Returns whether it could."""
    return os.getpid() == 1 or (visible() and succeeds(prctl, PR_SET_CHILD_SUBREAPER, 1))


def end_descendants() -> None:
    """Kills and reaps all descendants. This process must adopt orphans, so that none is missed."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                _kill_descendants()
    except ChildProcessError:
        pass


def _kill_descendants() -> None:
    if os.getpid() == 1:
        succeeds(os.kill, -1, signal.SIGKILL)  # reaches only this namespace, and all of it at once
    else:
        for process in descendants():
            succeeds(os.kill, process.pid, signal.SIGKILL)
    os.waitpid(-1, 0)
