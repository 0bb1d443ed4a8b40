"""Does to given processes what a busy machine, a job scheduler or an older kernel would."""

import errno
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import psutil

from autoresearch_bench.sandbox.inside.linux import seccomp


def without(syscalls, action):
    """Calls `action` on a system that lacks those calls. The filter binds one thread, and what it starts."""

    def filtered():
        seccomp.install([seccomp.Rule(name, errno.ENOSYS) for name in syscalls.split()])
        return action()

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(filtered).result()


@contextmanager
def crowded(victims, *, by):
    """The victims, and what they start, share one core with that many busy loops. Other cores stay free."""
    core = [max(os.sched_getaffinity(0))]
    with ExitStack() as stack:
        for victim in victims:
            with suppress(psutil.NoSuchProcess):
                stack.callback(_pin, victim, victim.cpu_affinity())
                _pin(victim, core)
        for _ in range(by):
            # Linux may share a core by session first, so each has its own. It ends if its parent does.
            spin = ["sh", "-c", "while kill -0 $PPID; do :; done"]
            loop = stack.enter_context(subprocess.Popen(spin, start_new_session=True))
            stack.callback(loop.kill)
            os.sched_setaffinity(loop.pid, core)
        yield


def _pin(process, cores):
    with suppress(psutil.NoSuchProcess):
        for member in process, *process.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                member.cpu_affinity(cores)


@contextmanager
def suspended(processes):
    """As `scontrol suspend` does, or a laptop's lid."""
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()
