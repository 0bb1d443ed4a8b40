"""What the runners of other frameworks' formats share. Their evaluators take the program's path."""

import marshal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from types import ModuleType

from autoresearch_bench.sandbox.inside.jobs import Job, ScorePath
from autoresearch_bench.sandbox.inside.protocol import PROGRAM_FILE
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, loading, metrics
from autoresearch_bench.sandbox.inside.runners.children import prepare_children
from autoresearch_bench.sandbox.inside.runners.output_capture import OutputCapture

ScriptEvaluator = Callable[[ScorePath, OutputCapture, str], object]


class RejectedError(Exception):
    """The evaluator gave no result, or one that rejects the program. The message is the trial's error."""


def score(
    task: ScorePath, job: Job, load: Callable[[OutputCapture], Callable[[str], object]]
) -> bytes | EvaluatorResult:
    """Scores the program with the function that `load` returns, which takes a path and gives metrics."""
    try:
        metrics.provide_result_class()
        prepare_children(job)
        printed = OutputCapture()
        evaluate = load(printed)
    except BaseException as error:
        return errors.evaluator_not_loaded(error)
    if task.code is None:
        return b""
    try:
        if task.program_file == PROGRAM_FILE:
            loading.compile_program(task.code)  # These evaluators tend to hide a syntax error behind a zero.
    except BaseException as error:
        return errors.program_raised(error, task.code)
    try:
        returned = evaluate(f"{job.folder}/{task.program_file}")
        return metrics.from_evaluator(returned, task.metric, printed.last_lines())
    except RejectedError as rejection:
        return EvaluatorResult("invalid", error=str(rejection).strip())
    except BaseException as error:
        return errors.evaluator_raised(error, task.code)


def score_script(evaluate: ScriptEvaluator, task: ScorePath, job: Job) -> bytes | EvaluatorResult:
    """Runs a format whose evaluator is a script. With no program to score, it checks the script's imports."""

    def load(printed: OutputCapture) -> Callable[[str], object]:
        if task.code is None:
            try:
                run_script(task, [], name="evaluator")
            except ImportError:
                raise
            except Exception:  # Any other fault may come from running a script without its arguments.
                pass
        return partial(evaluate, task, printed)

    return score(task, job, load)


def run_script(task: ScorePath, arguments: list[str], name: str = "__main__") -> None:
    script = marshal.loads(task.evaluator)
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(Path(script.co_filename).absolute())
    sys.argv = [module.__file__, *arguments]
    with suppress(SystemExit):
        exec(script, vars(module))
