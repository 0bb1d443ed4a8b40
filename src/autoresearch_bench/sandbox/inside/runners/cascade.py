"""OpenEvolve's cascade: a program meets the next stage only if it has done well enough so far."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any

from autoresearch_bench.sandbox.inside.runners import errors as failures
from autoresearch_bench.sandbox.inside.runners.openevolve import EvaluationResult

FIRST_STAGE = "evaluate_stage1"
_LATER_STAGES = ("evaluate_stage2", "evaluate_stage3")


def run(functions: Mapping[str, Callable[[str], Any]], thresholds: Sequence[float], path: str) -> object:
    """A later stage's figures replace those of an earlier one, and its failure leaves them standing."""
    returned = functions[FIRST_STAGE](path)
    result = EvaluationResult.of(returned)
    if result is None:
        return returned
    for name, threshold in zip(_LATER_STAGES, thresholds, strict=False):
        if name not in functions or not _passes(result.metrics, threshold):
            break
        try:
            later = EvaluationResult.of(functions[name](path))
        except Exception as error:
            result.artifacts[name] = f"It raised {failures.describe(error)}"
            break
        if later:
            result = EvaluationResult(
                {**_figures(result.metrics), **later.metrics}, {**result.artifacts, **later.artifacts}
            )
    return result


def _passes(metrics: Mapping[str, Any], threshold: float) -> bool:
    """By `combined_score`, or without it by the mean of all figures."""
    figures = _figures(metrics)
    if "combined_score" in figures:
        return bool(figures["combined_score"] >= threshold)
    return bool(figures) and sum(figures.values()) / len(figures) >= threshold


def _figures(metrics: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metrics.items() if isinstance(value, Real) and name != "error"}
