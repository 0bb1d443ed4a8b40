"""Runs the output format: one job calls the program's function, and another scores what it returned."""

import marshal
import sys
from collections.abc import Callable, Generator
from types import GeneratorType
from typing import Any

from autoresearch_bench.sandbox.inside import jobs, serialization
from autoresearch_bench.sandbox.inside.protocol import EVALUATOR_FILE
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, instances, loading


def run_program(
    task: jobs.CallFunction, job: jobs.Job, send_early: Callable[[bytes], None]
) -> bytes | EvaluatorResult:
    """Returns the function's encoded output. An `anytime` program's earlier outputs go to `send_early`."""
    try:
        harness = _harness(task.harness, job) if task.harness else None
        function = loading.load_program(task.code, task.function_name, job)
        given = () if task.instance is None else (serialization.loads(task.instance),)
        if harness:
            output = loading.call(harness, (function, *given), task.parameters)
        else:
            output = loading.call(function, given, task.parameters)
        if task.anytime and isinstance(output, GeneratorType):
            return _last_output(output, send_early)
        return serialization.dumps(output)
    except serialization.NotPlainError as error:
        advice = "Return plain data: numbers, strings, lists, tuples, sets, dicts or numpy arrays."
        return EvaluatorResult("invalid", error=f"The output {error}. {advice}")
    except BaseException as error:
        return errors.program_raised(error, task.code)


def _last_output(
    outputs: Generator[Any, None, Any], send_early: Callable[[bytes], None]
) -> bytes | EvaluatorResult:
    """Sends each output as it comes, because the job may be killed at any moment."""
    last: bytes | EvaluatorResult = EvaluatorResult("invalid", error="The program yielded no answer.")
    while True:
        try:
            last = serialization.dumps(next(outputs))
        except StopIteration as end:
            return last if end.value is None else serialization.dumps(end.value)
        send_early(last)


def check_harness(task: jobs.LoadHarness, job: jobs.Job) -> bytes | EvaluatorResult:
    try:
        _harness(task.harness, job)
    except BaseException as error:
        return errors.program_raised(error, None)
    return b""


def _harness(code: bytes, job: jobs.Job) -> Callable[..., Any]:
    return loading.load("harness", marshal.loads(code), "run", job.folder)


def run_evaluator(task: jobs.LoadEvaluator, job: jobs.Job) -> bytes | EvaluatorResult:
    """Loads the evaluator, and has it make the inputs or score the outputs."""
    try:
        function = loading.load_evaluator(task, job.folder)
        if isinstance(task, jobs.MakeInputs):
            function = loading.function_of(sys.modules["evaluator"], task.function_name, EVALUATOR_FILE)
    except BaseException as error:
        return errors.evaluator_not_loaded(error)
    match task:
        case jobs.ScoreOutput():
            return instances.score_output(lambda output: function(output, **task.parameters), task.output)
        case jobs.ScoreAnswers():
            return instances.score(function, task)
        case jobs.MakeInputs():
            return instances.make(function, task)
    return b""
