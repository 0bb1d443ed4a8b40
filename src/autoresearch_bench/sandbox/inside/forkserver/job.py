"""One fork of the server: it reads its job, confines itself, runs foreign code and answers."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]  # `signal` wraps it in enums, at 80 page faults a call
import json
import marshal
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from types import CodeType, GeneratorType, ModuleType
from typing import Any, NoReturn, cast

from autoresearch_bench.sandbox.inside import results, serialization as plain
from autoresearch_bench.sandbox.inside.forkserver.confinement import Confinement
from autoresearch_bench.sandbox.inside.protocol import (
    CONFINED,
    EVALUATOR_FILE,
    MB,
    OUTPUT,
    PROGRAM_FILE,
    RESULT,
    Job,
)
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors as failures, instances, path_evaluators, shell
from autoresearch_bench.sandbox.inside.runners.loading import call
from autoresearch_bench.sandbox.inside.runners.seeding import seed_generators

_NO_MEMORY_LEFT = RESULT + json.dumps(EvaluatorResult("memory", error="")).encode()


class _MissingFunctionError(Exception):
    pass


def run(channel: int, printed: int, size: int, confinement: Confinement, memory: int) -> NoReturn:
    try:
        os.setpgid(0, 0)
        _signal.signal(_signal.SIGALRM, _signal.SIG_DFL)
        os.set_inheritable(channel, False)
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        os.close(printed)
        job = _receive(channel, size)
        confinement.enter(job.role, memory)
        os.chdir(job.folder)
        sys.path.insert(0, job.folder)
        if job.env:
            os.environ.update(job.env)
        _send(channel, CONFINED)
        if job.runs_command:
            shell.become(str(job.run), job, channel)
        pid, stdout = os.getpid(), sys.stdout

        def send(answer: bytes) -> None:
            if os.getpid() == pid:  # a process that the candidate forked may return here too
                _send(channel, job.token + answer + (b"\n" if job.anytime else b""))

        try:
            answer = _answer(job, send)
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
    evaluator = compile(
        "def evaluate(x, n): return {'score': x[0], 'valid': True, 'metrics': {}}", "", "exec"
    )
    job = Job("candidate", "output", "solve", "evaluate", parameters={"n": 2}, env={}, seed=0, code=code)
    for _ in range(20):
        output = _answer(job)[1:]
        _answer(job._replace(role="evaluator", code=None, output=output, evaluator=marshal.dumps(evaluator)))
    del sys.modules["candidate"], sys.modules["evaluator"]


def _receive(channel: int, size: int) -> Job:
    chunks = []
    while size and (chunk := os.read(channel, min(size, MB))):
        chunks.append(chunk)
        size -= len(chunk)
    return Job._make(pickle.loads(b"".join(chunks)))  # from the owner; nothing is unpickled the other way


def _send(channel: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(channel, rest) :]


def _answer(job: Job, send_early: Callable[[bytes], None] = lambda _: None) -> bytes:
    """Does the job's work, and returns a tag and a body. An `anytime` program's answers also go early."""
    seed_generators(job.seed)
    if job.build:
        result = shell.build(job.build)
    elif job.role == "candidate":
        result = _run_candidate(job, send_early)
    else:
        result = _run_evaluator(job)
    return OUTPUT + result if isinstance(result, bytes) else RESULT + json.dumps(result).encode()


def _run_candidate(job: Job, send_early: Callable[[bytes], None]) -> bytes | EvaluatorResult:
    try:
        harness = _load("harness", marshal.loads(job.harness), "run", job) if job.harness else None
        if job.code is None:
            return b""
        function = _load("candidate", _compile(job.code), job.function_name, job)
        given = () if job.instance is None else (plain.loads(job.instance),)
        if harness:
            output = call(harness, (function, *given), job.parameters)
        else:
            output = call(function, given, job.parameters)
        if job.anytime and isinstance(output, GeneratorType):
            return _last_answer(output, send_early)
        return plain.dumps(output)
    except plain.NotPlainError as error:
        advice = "Return plain data: numbers, strings, lists, tuples, sets, dicts or numpy arrays."
        return EvaluatorResult("invalid", error=f"The output {error}. {advice}")
    except BaseException as error:
        return _crashed(error, job)


def _last_answer(answers: Any, send_early: Callable[[bytes], None]) -> bytes | EvaluatorResult:
    """Sends each answer as it comes, because the job may be ended at any moment."""
    last: bytes | EvaluatorResult = EvaluatorResult("invalid", error="The program yielded no answer.")
    while True:
        try:
            last = plain.dumps(next(answers))
        except StopIteration as end:
            return last if end.value is None else plain.dumps(end.value)
        send_early(OUTPUT + last)


def _run_evaluator(job: Job) -> bytes | EvaluatorResult:
    """Scores what the job carries. If that is nothing, it returns the inputs, or no bytes."""
    assert job.evaluator is not None
    try:
        evaluate = _load_evaluator(marshal.loads(job.evaluator), job)
        make_inputs = job.instances and _function(sys.modules["evaluator"], job.instances, EVALUATOR_FILE)
    except BaseException as error:
        reason = error if isinstance(error, _MissingFunctionError) else failures.describe(error)
        return EvaluatorResult("invalid", error=f"The evaluator cannot be loaded: {reason}")
    if not job.scores:
        return instances.make(make_inputs, job) if make_inputs else b""
    if job.answers:
        return instances.score(evaluate, job)
    try:
        if job.code is None:
            argument = plain.loads(job.output or b"")
        elif job.takes == "function":
            argument = _load("candidate", _compile(job.code), job.function_name, job)
        else:
            if job.program_file == PROGRAM_FILE:
                _compile(job.code)  # these evaluators tend to hide a syntax error behind a zero
            argument = f"{job.folder}/{job.program_file}"
    except BaseException as error:
        if job.code is None:
            return results.unreadable(error)
        return _crashed(error, job)
    try:
        if job.takes == "path":
            return cast(EvaluatorResult, evaluate(argument))
        return results.from_evaluator(evaluate(argument, **job.parameters))
    except BaseException as error:
        if job.code is not None and (failures.line_in(PROGRAM_FILE, error) or failures.out_of_memory(error)):
            return _crashed(error, job)
        return EvaluatorResult("invalid", error=f"The evaluator raised {failures.describe(error)}")


def _load_evaluator(code: CodeType, job: Job) -> Callable[..., Any]:
    if job.takes == "path":
        return path_evaluators.load(code, job, lambda name: _load("evaluator", code, name, job))
    return _load("evaluator", code, job.entrypoint, job)


def _crashed(error: BaseException, job: Job) -> EvaluatorResult:
    if isinstance(error, _MissingFunctionError):
        return EvaluatorResult("crashed", error=str(error))
    if failures.out_of_memory(error):
        return EvaluatorResult("memory", error=failures.place(error, job.code))
    return EvaluatorResult("crashed", error=failures.describe(error, job.code))


def _compile(code: str) -> CodeType:
    return compile(code.removeprefix("\ufeff"), PROGRAM_FILE, "exec", dont_inherit=True)


def _load(name: str, code: CodeType, function_name: str, job: Job) -> Callable[..., Any]:
    # Registered under its name, as dataclasses and pools need.
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = f"{job.folder}/{code.co_filename}"
    exec(code, vars(module))
    return _function(module, function_name, "The program" if name == "candidate" else code.co_filename)


def _function(module: ModuleType, name: str, owner: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise _MissingFunctionError(f"{owner} defines no function `{name}`.")
    return function
