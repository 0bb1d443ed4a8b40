"""Runs the speed-up format, which times the program against a reference function of the evaluator.

The inputs are new at each evaluation, and the program gets each once, so it can have no answer ready. The
reference is timed before the program is loaded, so the program cannot slow it down.
"""

import gc
import math
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from autoresearch_bench.sandbox.inside import results
from autoresearch_bench.sandbox.inside.jobs import Job, ScoreSpeedUp
from autoresearch_bench.sandbox.inside.protocol import EVALUATOR_FILE, about_input
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, loading
from autoresearch_bench.sandbox.inside.runners.seeding import seed_generators

if TYPE_CHECKING:
    from autoresearch_bench.sandbox.inside.apart.timed_calls import ReferenceSolver, TimedSolver


def run(task: ScoreSpeedUp, job: Job) -> bytes | EvaluatorResult:
    try:
        evaluate = loading.load_evaluator(task, job.folder)
        make_inputs, reference = (
            loading.function_of(sys.modules["evaluator"], name, EVALUATOR_FILE)
            for name in (task.instances, task.reference)
        )
    except BaseException as error:
        return errors.evaluator_not_loaded(error)
    if task.code is None:
        return b""
    from autoresearch_bench.sandbox.inside.apart import timed_calls

    # A program knows its own seed, and could derive the job's from it.
    seed_generators(int.from_bytes(os.urandom(16)))
    race = _Race(task.parameters, evaluate, reference)
    try:
        with timed_calls.reference_solver(race.reference) as solver:
            race.time_reference(solver, make_inputs)
    except BaseException as error:
        message = f"The evaluator failed to make or solve its inputs: {errors.describe(error)}"
        return EvaluatorResult("invalid", error=message)
    try:
        program = timed_calls.TimedSolver(limit_s=task.timeout_s)
        program.load(task.function_name)
        return race.time_program(program)
    except timed_calls.OutOfTime:
        return EvaluatorResult("timeout", error=f"The program timed out after {task.timeout_s:g} s.")
    except timed_calls.NotDataError as error:
        return EvaluatorResult("invalid", error=str(error))
    except BaseException as error:
        return errors.evaluator_raised(error, task.code)


class _Race:
    """One evaluation. The first input warms each side up, and is neither timed nor checked."""

    def __init__(
        self, parameters: dict[str, Any], evaluate: Callable[..., Any], reference: Callable[..., Any]
    ) -> None:
        self._parameters, self._evaluate = parameters, evaluate
        self.reference = partial(_call, reference, parameters)
        self._inputs: list[Any] = []
        self._reference_s: list[float] = []
        self._crossing_share = 0.0

    def time_reference(self, solver: "ReferenceSolver", make_inputs: Callable[..., Any]) -> None:
        self._inputs = [*_call(make_inputs, self._parameters)]
        if len(self._inputs) < 2:
            raise ValueError("it needs two inputs or more, since the first is for warming up")
        gc.freeze()  # Else a collection would walk all the inputs while an answer is decoded.
        _, *calls = map(solver.time, self._inputs)
        self._reference_s = [seconds for seconds, _ in calls]
        self._crossing_share = sum(seconds * share for seconds, share in calls) / sum(self._reference_s)

    def time_program(self, solver: "TimedSolver") -> EvaluatorResult:
        warm_up, *inputs = self._inputs
        solver.solve(warm_up)
        times = []
        for index, (instance, reference_s) in enumerate(zip(inputs, self._reference_s, strict=True)):
            answer, seconds = solver.solve(instance)
            if (verdict := self._check(answer, instance)).outcome == "scored":
                times.append((reference_s, seconds))
            elif self._check(self.reference(instance), instance).outcome == "scored":
                return verdict._replace(error=about_input(index, len(inputs), str(verdict.error)))
            del answer  # As with the reference, the next one can then reuse its memory.
        if not times:
            return EvaluatorResult("invalid", error="The evaluator rejects its own reference on every input.")
        metrics = {
            "inputs": len(times),
            "reference_seconds": sum(pair[0] for pair in times),
            "seconds": sum(pair[1] for pair in times),
            "crossing_share": self._crossing_share,
        }
        # Noise raises a plain mean of ratios, and leaves the geometric mean as it is.
        speed_up = math.exp(sum(math.log(theirs / ours) for theirs, ours in times) / len(times))
        return results.scored(speed_up, "speed-up", metrics)

    def _check(self, answer: Any, instance: Any) -> EvaluatorResult:
        verdict = _call(self._evaluate, self._parameters, answer, instance)
        return results.from_evaluator({**verdict, "score": 1} if isinstance(verdict, Mapping) else verdict)


def _call(function: Callable[..., Any], parameters: dict[str, Any], *first: Any) -> Any:
    return loading.call(function, first, parameters)
