"""Reads metrics in OpenEvolve's form, and provides its result class whether or not it is installed."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from importlib.machinery import PathFinder
from types import ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside import results

_ERROR_KEYS = ("error", "error_message")
_SUCCESS_FLAGS = ("valid", "validity", "runs_successfully")


class EvaluationResult:
    def __init__(self, metrics: dict[str, Any], artifacts: dict[str, Any] | None = None) -> None:
        self.metrics = metrics
        self.artifacts = {} if artifacts is None else artifacts

    @classmethod
    def from_dict(cls, metrics: dict[str, Any]) -> EvaluationResult:
        return cls(metrics)

    @classmethod
    def of(cls, result: object) -> EvaluationResult | None:
        """Converts a dict, or any framework's class of this form. Returns None for anything else."""
        metrics, artifacts = getattr(result, "metrics", result), getattr(result, "artifacts", None)
        return cls(dict(metrics), dict(artifacts or {})) if isinstance(metrics, Mapping) else None

    def to_dict(self) -> dict[str, Any]:
        return self.metrics

    def has_artifacts(self) -> bool:
        return bool(self.artifacts)

    def get_artifact_keys(self) -> list[str]:
        return [*self.artifacts]

    def get_artifact_size(self, key: str) -> int:
        """In bytes."""
        artifact = self.artifacts.get(key, b"")
        return len(artifact if isinstance(artifact, bytes) else str(artifact).encode())

    def get_total_artifact_size(self) -> int:
        return sum(map(self.get_artifact_size, self.artifacts))


def provide_result_class() -> None:
    """Makes `EvaluationResult` importable. An installed OpenEvolve keeps its other modules."""
    package, module = ModuleType("openevolve"), ModuleType("openevolve.evaluation_result")
    installed = PathFinder.find_spec("openevolve")
    package.__path__ = list(installed.submodule_search_locations or ()) if installed else []
    vars(module).update(EvaluationResult=EvaluationResult)
    vars(package).update(evaluation_result=module)
    sys.modules.update({package.__name__: package, module.__name__: module})


def from_evaluator(returned: object, metric: str, printed: str) -> results.EvaluatorResult:
    """Reads the score under the key `metric`. An error may quote `printed`, the evaluator's last lines."""
    result = EvaluationResult.of(returned)
    if result is None:
        return results.not_a_dict(returned, repr(metric))
    metrics = {key: item for key, item in result.metrics.items() if key != metric}
    value = result.metrics.get(metric)
    score = results.number(value)
    # These evaluators catch a crash and return zero or a penalty. A positive score is partial credit.
    reason = _failure(result, score, printed) if score is None or score <= 0 else None
    if value is None and reason is None:
        reason = _without_score(metric, metrics)
    if reason:
        return results.EvaluatorResult(
            "invalid", None, reason, results.strict_json(metrics), _feedback(result)
        )
    return results.scored(value, metric, metrics)._replace(feedback=_feedback(result))


def _feedback(result: EvaluationResult) -> str | None:
    parts = {"feedback": result.metrics.get("feedback"), **result.artifacts}
    return results.as_feedback(parts["feedback"] if len(parts) == 1 else parts)


def _failure(result: EvaluationResult, score: float | None, printed: str) -> str | None:
    errors = [source.get(key) for source in (result.metrics, result.artifacts) for key in _ERROR_KEYS]
    texts = [error for error in errors if isinstance(error, str)]
    if any(texts):
        return next(filter(None, texts))
    details = f" It printed:\n{printed}" if printed else ""
    for key in _SUCCESS_FLAGS:
        if results.strict_json({key: result.metrics.get(key)})[key] == 0:
            return f"The evaluator reported {key} = 0.{details}"
    # Beside any other score, an empty error means that there was none.
    if texts and score == 0:
        return f"The evaluator reported an error without a message, as a bare `assert` gives.{details}"
    return None


def _without_score(metric: str, metrics: Mapping[str, Any]) -> str:
    figures = [str(key) for key, value in metrics.items() if results.number(value) is not None]
    reason = f"The evaluator's result needs {metric!r}: its other metrics are not averaged."
    if not figures:
        return reason
    return f"{reason} Name the score with problem.metric (`evaluate --metric`): {', '.join(figures[:20])}."
