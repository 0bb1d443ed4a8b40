"""Measures how long a job went without its cores, because the machine was busy or the sweep suspended."""

import time

# A wake-up that is later than this is no ordinary delay of the scheduler.
_LATE_S = 0.25


class Pauses:
    """Adds up the time for which this process stood still. It shows as a wake-up that comes late."""

    def __init__(self) -> None:
        self.total_s = 0.0
        self._awake_at = time.monotonic()

    def wake(self, slept_at_most_s: float) -> float:
        """Returns the seconds since the last call, without the pause if there was one."""
        now = time.monotonic()
        passed, self._awake_at = now - self._awake_at, now
        if passed < slept_at_most_s + _LATE_S:
            return passed
        self.total_s += passed - slept_at_most_s
        return slept_at_most_s


class WaitMeter:
    """Compares the CPU time that a job asked for with what it got.

    It asks for a core with each thread that is ready to run, up to the cores reserved for it. So a program
    that sleeps has not waited, and nor has one whose own processes crowd each other out. Sampling the
    threads' states covers other programs, a container's quota and a hypervisor alike.
    """

    def __init__(self, cores: int) -> None:
        self._cores = cores
        self._pauses = Pauses()
        self._ready_s = 0.0
        self._wanted_cpu_s = 0.0

    def sample(self, ready_threads: int, interval_s: float) -> None:
        passed = self._pauses.wake(interval_s)
        if ready_threads:
            self._ready_s += passed
            self._wanted_cpu_s += passed * min(ready_threads, self._cores)

    def waited_s(self, cpu_s: float) -> float:
        """How much sooner the job would have got this far with its cores. `cpu_s` is what it got."""
        withheld = 1 - cpu_s / self._wanted_cpu_s if self._wanted_cpu_s > cpu_s else 0
        return self._pauses.total_s + withheld * self._ready_s
