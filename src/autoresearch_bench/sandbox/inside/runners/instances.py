"""The evaluator's side of a problem with instances: it makes the inputs, and later scores the answers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from autoresearch_bench.sandbox.inside import results, serialization as plain
from autoresearch_bench.sandbox.inside.protocol import MAX_INSTANCES, Answer, Job, about_input
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors as failures, shell
from autoresearch_bench.sandbox.inside.runners.loading import call


def make(function: Callable[..., Any], job: Job) -> bytes | EvaluatorResult:
    """The inputs, one to a line, so that the owner can part them without decoding any."""
    who = f"The evaluator's `{job.instances}`"
    try:
        inputs = call(function, (), job.parameters)
    except BaseException as error:
        return EvaluatorResult("invalid", error=f"{who} raised {failures.describe(error)}")
    if not isinstance(inputs, list | tuple | range) or not 0 < len(inputs) <= MAX_INSTANCES:
        return EvaluatorResult("invalid", error=f"{who} must return a list of 1 to {MAX_INSTANCES:,} inputs.")
    try:
        if job.run:  # A fault would otherwise show in the program's job, and be taken for the program's.
            for instance in inputs:
                shell.as_text(instance)
        return b"\n".join(map(plain.dumps, inputs))
    except plain.NotPlainError as error:
        return EvaluatorResult("invalid", error=f"{who} returned an input that {error}. Use plain data.")
    except (TypeError, ValueError) as error:
        return EvaluatorResult("invalid", error=f"{who} returned an input that is not text: {error}.")


def score(evaluate: Callable[..., Any], job: Job) -> EvaluatorResult:
    """The mean over the answers, or the first failure."""
    scored, scores = [], []
    for index, answer in enumerate(job.answers):
        result = _score_one(evaluate, answer, job.parameters)
        if result.score is None:
            return result._replace(error=about_input(index, len(job.answers), str(result.error)))
        scored.append(result)
        scores.append(result.score)
    metrics = _mean_metrics([result.metrics for result in scored])
    feedback = results.as_feedback({f"Input {n}": result.feedback for n, result in enumerate(scored, 1)})
    return EvaluatorResult("scored", _mean(scores), None, metrics, feedback, scores)


def _score_one(evaluate: Callable[..., Any], answer: Answer, parameters: dict[str, Any]) -> EvaluatorResult:
    try:
        output = plain.loads(answer.output)
    except BaseException as error:
        return results.unreadable(error)
    offered = {**parameters, "instance": plain.loads(answer.instance), "seconds": answer.seconds}
    try:
        return results.from_evaluator(call(evaluate, (output,), offered))
    except BaseException as error:
        return EvaluatorResult("invalid", error=f"The evaluator raised {failures.describe(error)}")


def _mean(values: Sequence[float]) -> float:
    from statistics import mean  # exact, so it neither overflows nor depends on the order

    return float(mean(values))


def _mean_metrics(by_input: list[dict[str, Any]]) -> dict[str, Any]:
    """A metric that is a number for every input is averaged. Any other becomes a list, by input."""
    merged: dict[str, Any] = {}
    for name in dict.fromkeys(name for metrics in by_input for name in metrics):
        values: list[Any] = [metrics.get(name) for metrics in by_input]
        merged[name] = _mean(values) if all(isinstance(value, int | float) for value in values) else values
    return results.strict_json(merged)
