"""Runs the callable format, whose evaluator takes the program's function."""

from autoresearch_bench.sandbox.inside import results
from autoresearch_bench.sandbox.inside.jobs import Job, ScoreCallable
from autoresearch_bench.sandbox.inside.runners import errors, loading


def run(task: ScoreCallable, job: Job) -> bytes | results.EvaluatorResult:
    try:
        evaluate = loading.load_evaluator(task, job.folder)
    except BaseException as error:
        return errors.evaluator_not_loaded(error)
    if task.code is None:
        return b""
    if task.shared_draws and job.apart and "random" in task.code:  # It slows each call.
        from autoresearch_bench.sandbox.inside.apart import stand_ins

        stand_ins.share_draws()
    try:
        function = loading.load_program(task.code, task.function_name, job)
    except BaseException as error:
        return errors.program_raised(error, task.code)
    try:
        return results.from_evaluator(evaluate(function, **task.parameters))
    except BaseException as error:
        return errors.evaluator_raised(error, task.code)
