"""Calls an evaluator that takes a program's path, as the framework that it was written for would."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import partial
from types import CodeType

from autoresearch_bench.sandbox.inside.protocol import Job
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import cascade, openevolve, scripts
from autoresearch_bench.sandbox.inside.runners.child_seeding import seed_children
from autoresearch_bench.sandbox.inside.runners.output_capture import Printed

Call = Callable[[str], object]

_SCRIPTS = {"shinka": scripts.run_shinka, "skydiscover": scripts.run_printing}


def load(
    code: CodeType, job: Job, import_function: Callable[[str], Call]
) -> Callable[[str], EvaluatorResult]:
    """`import_function` runs the code as the module `evaluator`, and returns its function of that name."""
    openevolve.provide_result_class()
    seed_children(job.seed, job.folder)
    printed = Printed()
    style, metric, thresholds, quotes_prints = job.path_call
    call: Call
    if style in _SCRIPTS:
        if job.code is None:
            scripts.check_imports(code)
        call = partial(_SCRIPTS[style], code, printed)
    else:
        call = import_function(job.entrypoint)
        functions = vars(sys.modules["evaluator"])
        if thresholds and cascade.FIRST_STAGE in functions:
            call = partial(cascade.run, functions, thresholds)

    def evaluate(path: str) -> EvaluatorResult:
        try:
            returned = call(path)
        except scripts.FailedError as failure:
            return EvaluatorResult("invalid", error=str(failure).strip())
        return openevolve.from_evaluator(returned, metric, printed.last_lines() if quotes_prints else "")

    return evaluate
