"""Measures a job's CPU time in the fork server, from the kernel's figures. The job reports nothing."""

import resource
from collections.abc import Iterable

from autoresearch_bench.sandbox.inside.linux.processes import Process


class CpuMeter:
    """User and system time of the processes that this one starts from now on, and of their descendants.

    The kernel adds a process's time to that of the parent that waits for it. The server adopts orphans,
    so once it has waited for all its children, it holds the exact total, however they ended.

    The exception is a parent that ignores SIGCHLD: the kernel then drops its children's time. So the
    times of live processes are sampled too, and their sum is a lower bound on the total.
    """

    def __init__(self) -> None:
        self._before = _waited_for_s()
        self._sampled: dict[tuple[int, int], float] = {}

    def sample(self, processes: Iterable[Process]) -> None:
        for process in processes:
            self._sampled[process.pid, process.start_tick] = process.cpu_s

    def total_s(self, alive: Iterable[Process] = ()) -> float:
        """Returns the CPU seconds so far. `alive` must list the descendants that are left."""
        running_s = sum(process.cpu_s + process.children_cpu_s for process in alive)
        return max(_waited_for_s() - self._before + running_s, sum(self._sampled.values()))


def _waited_for_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
