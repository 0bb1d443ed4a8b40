"""Runs OpenEvolve's format: a function that returns metrics, or a cascade of such functions."""

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

from autoresearch_bench.sandbox.inside.jobs import Job, ScoreOpenEvolve
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, loading, path_evaluators
from autoresearch_bench.sandbox.inside.runners.metrics import EvaluationResult

_FIRST_STAGE = "evaluate_stage1"
_LATER_STAGES = ("evaluate_stage2", "evaluate_stage3")


def run(task: ScoreOpenEvolve, job: Job) -> bytes | EvaluatorResult:
    return path_evaluators.score(task, job, lambda _: _load(task, job.folder))


def _load(task: ScoreOpenEvolve, folder: str) -> Callable[[str], object]:
    evaluate = loading.load_evaluator(task, folder)
    functions = vars(sys.modules["evaluator"])
    is_cascade = task.thresholds and _FIRST_STAGE in functions
    return partial(_cascade, functions, task.thresholds) if is_cascade else evaluate


def _cascade(functions: Mapping[str, Callable[[str], Any]], thresholds: Sequence[float], path: str) -> object:
    """Runs each stage whose threshold the program has reached.

    A later stage's metrics replace those of an earlier one, and its failure leaves them standing.
    """
    returned = functions[_FIRST_STAGE](path)
    result = EvaluationResult.of(returned)
    if result is None:
        return returned
    for name, threshold in zip(_LATER_STAGES, thresholds, strict=False):
        if name not in functions or not _passes(result.metrics, threshold):
            break
        try:
            later = EvaluationResult.of(functions[name](path))
        except Exception as error:
            result.artifacts[name] = f"It raised {errors.describe(error)}"
            break
        if later:
            result = EvaluationResult(
                {**_numeric(result.metrics), **later.metrics}, {**result.artifacts, **later.artifacts}
            )
    return result


def _passes(metrics: Mapping[str, Any], threshold: float) -> bool:
    """Compares `combined_score` with the threshold, or without one the mean of the numeric metrics."""
    figures = _numeric(metrics)
    if "combined_score" in figures:
        return bool(figures["combined_score"] >= threshold)
    return bool(figures) and sum(figures.values()) / len(figures) >= threshold


def _numeric(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metrics.items() if isinstance(value, Real) and name != "error"}
