"""One fork of the server: it reads its job, confines itself, runs untrusted code and answers."""

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at 80 page faults a call
import json
import marshal
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside import jobs
from autoresearch_bench.sandbox.inside.forkserver.confinement import JobConfinement
from autoresearch_bench.sandbox.inside.jobs import Job
from autoresearch_bench.sandbox.inside.optional_numpy import HAS_NUMPY
from autoresearch_bench.sandbox.inside.protocol import CONFINED, MB, OUTPUT, RESULT
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import (
    callable_format,
    interaction,
    openevolve,
    output,
    shell,
    shinka,
    skydiscover,
    speed_up,
)
from autoresearch_bench.sandbox.inside.runners.path_evaluators import score_script
from autoresearch_bench.sandbox.inside.runners.seeding import seed_generators

# The tasks that use the job's socket while they run are not here.
_RUNNERS: dict[type[jobs.Task], Callable[[Any, Job], bytes | EvaluatorResult]] = {
    jobs.Build: shell.build,
    jobs.LoadHarness: output.check_harness,
    jobs.LoadEvaluator: output.run_evaluator,
    jobs.MakeInputs: output.run_evaluator,
    jobs.ScoreOutput: output.run_evaluator,
    jobs.ScoreAnswers: output.run_evaluator,
    jobs.ScoreCallable: callable_format.run,
    jobs.ScoreSpeedUp: speed_up.run,
    jobs.ScoreOpenEvolve: openevolve.run,
    jobs.ScoreShinka: partial(score_script, shinka.evaluate),
    jobs.ScoreSkyDiscover: partial(score_script, skydiscover.evaluate),
}
_NO_MEMORY_LEFT = RESULT + json.dumps(EvaluatorResult("memory", error="")).encode()


def run(channel: int, printed: int, size: int, confinement: JobConfinement, memory: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        _signal.signal(_signal.SIGALRM, _signal.SIG_DFL)
        os.set_inheritable(channel, False)
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        os.close(printed)
        job = _receive(channel, size)
        confinement.enter(job.task.role, memory)
        os.chdir(job.folder)
        sys.path.insert(0, job.folder)
        if job.env:
            os.environ.update(job.env)
        _send(channel, CONFINED)
        if isinstance(job.task, jobs.RunCommand):
            shell.exec_command(job.task, channel)
        if job.apart:
            from autoresearch_bench.sandbox.inside.apart import program_text

            program_text.guard(job.folder)
        pid, stdout = os.getpid(), sys.stdout

        def send(answer: bytes) -> None:
            if os.getpid() == pid:  # a process that the candidate forked may return here too
                _send(channel, job.token + answer + (b"\n" if job.anytime else b""))

        try:
            answer = _answer(job, send, channel)
        except MemoryError:
            answer = _NO_MEMORY_LEFT
        send(answer)
        with suppress(Exception):  # the program may have closed it
            stdout.flush()
        os._exit(0)  # without waiting for threads and pools
    finally:
        os._exit(1)


def warm_up() -> None:
    """Runs a job of our own in the server, so that forks find caches filled and bytecode specialised."""
    code = "import numpy as np\ndef solve(n=1):\n    return [np.arange(n).sum(), np.ones(2)]"
    code = code if HAS_NUMPY else "def solve(n=1):\n    return [n]"
    evaluator = compile(
        "def evaluate(x, n): return {'score': x[0], 'valid': True, 'metrics': {}}", "", "exec"
    )
    job = Job(jobs.CallFunction(code, {"n": 2}, None, False, "solve", None), 0, "", {}, b"")
    for _ in range(20):
        task = jobs.ScoreOutput(marshal.dumps(evaluator), "evaluate", {"n": 2}, _answer(job)[1:])
        _answer(job._replace(task=pickle.loads(pickle.dumps(task))))
    del sys.modules["candidate"], sys.modules["evaluator"]


def _receive(channel: int, size: int) -> Job:
    """Reads the job with bare system calls: a file object would make each fork copy more pages."""
    chunks = []
    while size and (chunk := os.read(channel, min(size, MB))):
        chunks.append(chunk)
        size -= len(chunk)
    return Job._make(pickle.loads(b"".join(chunks)))  # from the host; nothing is unpickled the other way


def _send(channel: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(channel, rest) :]


def _answer(job: Job, send_early: Callable[[bytes], None] = lambda _: None, channel: int = -1) -> bytes:
    """Runs the job's task, and returns a tag and a body. An `anytime` program's answers also go early."""
    seed_generators(job.seed)
    if isinstance(job.task, jobs.CallFunction):
        result = output.run_program(job.task, job, lambda early: send_early(OUTPUT + early))
    elif isinstance(job.task, jobs.ServeProgram):
        from autoresearch_bench.sandbox.inside.apart import spawner

        result = spawner.serve(job.task, job, channel)
    elif isinstance(job.task, jobs.Interact):
        result = interaction.interact(job.task, job, channel)
    else:
        result = _RUNNERS[type(job.task)](job.task, job)
    return OUTPUT + result if isinstance(result, bytes) else RESULT + json.dumps(result).encode()
