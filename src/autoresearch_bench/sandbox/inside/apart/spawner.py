"""The program's job: it forks a process of the program for each pair of pipes that the host sends."""

import os
import select
import signal
import socket
import sys
from contextlib import suppress
from itertools import count
from typing import NoReturn

from autoresearch_bench.sandbox.inside.apart.pipes import Pipes
from autoresearch_bench.sandbox.inside.apart.program_process import ProgramProcess
from autoresearch_bench.sandbox.inside.apart.workplace import FROM_JOB
from autoresearch_bench.sandbox.inside.jobs import Job, ServeProgram
from autoresearch_bench.sandbox.inside.linux.libc import libc
from autoresearch_bench.sandbox.inside.runners.seeding import child_seed, seed_generators

_POLL_MS = 50


def serve(task: ServeProgram, job: Job, channel: int) -> bytes:
    """Returns when the host closes the channel. If a process of the program dies, the job ends as it did.

    This process keeps each pair open too. So it sees the evaluator close one, and ends the program's process
    even if that hangs. And an evaluator learns of a death only after the job has ended.
    """
    host, poll = socket.socket(fileno=os.dup(channel)), select.poll()
    poll.register(host, select.POLLIN)
    running: dict[int, tuple[int, int]] = {}  # The process and its answers, by the descriptor of its calls.
    # As in one process: the evaluator's own gets the job's seed, and its children draw from a sequence.
    own_seed, child_seeds = [job.seed], (child_seed(job.seed, turn) for turn in count())
    while True:
        ready = dict(poll.poll(_POLL_MS))
        for calls, (pid, answers) in [*running.items()]:
            if (ended := os.waitpid(pid, os.WNOHANG))[0]:
                _end_like(ended[1])
            if calls in ready:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
                poll.unregister(calls)
                Pipes(calls, answers).close()
                del running[calls]
        if host.fileno() in ready:
            origin, pair, _, _ = socket.recv_fds(host, 1, 2)
            if not pair:
                return b""
            seed = own_seed.pop() if origin.decode() == FROM_JOB and own_seed else next(child_seeds)
            # As in the fork server, this process has no threads whose locks `os.fork` would have to mend.
            if (pid := libc.fork()) == 0:
                others = [end for calls, (_, answers) in running.items() for end in (calls, answers)]
                for descriptor in channel, host.detach(), *others:
                    os.close(descriptor)
                _answer(task, job, pair, seed)
            if pid < 0:
                raise OSError("The program's process could not be started.")
            running[pair[0]] = pid, pair[1]
            poll.register(pair[0], 0)  # Only for the hang-up.


def _answer(task: ServeProgram, job: Job, pair: list[int], seed: int) -> NoReturn:
    try:
        if seed != job.seed:
            seed_generators(seed)
        for descriptor in pair:
            os.set_inheritable(descriptor, False)
            os.set_blocking(descriptor, True)
        with suppress(EOFError, BrokenPipeError):
            ProgramProcess(Pipes(*pair), task.code, job.folder).serve()
        while True:  # until it is killed, so that any exit is a fault
            signal.pause()
    except Exception:
        sys.excepthook(*sys.exc_info())
    finally:
        os._exit(1)


def _end_like(status: int) -> NoReturn:
    code = os.waitstatus_to_exitcode(status)
    if code < 0:
        with suppress(OSError):
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
