"""The evaluator's side of a problem with instances: it makes the inputs, and later scores the answers."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoresearch_bench.sandbox.inside import results, serialization
from autoresearch_bench.sandbox.inside.jobs import Answer, MakeInputs, ScoreAnswers
from autoresearch_bench.sandbox.inside.protocol import MAX_INSTANCES, about_input
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, shell
from autoresearch_bench.sandbox.inside.runners.loading import call


def make(function: Callable[..., Any], task: MakeInputs) -> bytes | EvaluatorResult:
    """Returns the inputs, one to a line, so that the host can split them without decoding any."""
    who = f"The evaluator's `{task.function_name}`"
    try:
        inputs = call(function, (), task.parameters)
    except BaseException as error:
        return EvaluatorResult("invalid", error=f"{who} raised {errors.describe(error)}")
    if not isinstance(inputs, list | tuple | range) or not 0 < len(inputs) <= MAX_INSTANCES:
        return EvaluatorResult("invalid", error=f"{who} must return a list of 1 to {MAX_INSTANCES:,} inputs.")
    try:
        if task.as_text:  # A fault would otherwise show in the program's job, and be taken for the program's.
            for instance in inputs:
                shell.as_text(instance)
        return b"\n".join(map(serialization.dumps, inputs))
    except serialization.NotPlainError as error:
        return EvaluatorResult("invalid", error=f"{who} returned an input that {error}. Use plain data.")
    except (TypeError, ValueError) as error:
        return EvaluatorResult("invalid", error=f"{who} returned an input that is not text: {error}.")


def score(evaluate: Callable[..., Any], task: ScoreAnswers) -> EvaluatorResult:
    """Returns the mean score over the answers, or the first failure that has no score."""
    scored, scores = [], []
    for index, answer in enumerate(task.answers):
        result, has_failed = _score_answer(evaluate, answer, task)
        if has_failed and task.failed_score is not None:
            reason = "\n".join(filter(None, (result.error, result.feedback)))
            result = EvaluatorResult("failed", task.failed_score, feedback=reason)
        if result.score is None:
            return result._replace(error=about_input(index, len(task.answers), str(result.error)))
        scored.append(result)
        scores.append(result.score)
    metrics = _mean_metrics([result.metrics for result in scored if result.outcome == "scored"])
    if task.failed_score is not None:
        metrics["failed_instances"] = sum(result.outcome == "failed" for result in scored)
    feedback = results.as_feedback({f"Input {n}": result.feedback for n, result in enumerate(scored, 1)})
    return EvaluatorResult("scored", _mean(scores), None, metrics, feedback, scores)


def _score_answer(
    evaluate: Callable[..., Any], answer: Answer, task: ScoreAnswers
) -> tuple[EvaluatorResult, bool]:
    """Returns the result, and whether the program failed. A fault of the evaluator is not its failure."""
    if answer.failure:
        return EvaluatorResult("invalid", error=answer.failure), True
    offered = {**task.parameters, "instance": serialization.loads(answer.instance), "seconds": answer.seconds}
    is_rejected = False

    def judge(output: Any) -> object:
        nonlocal is_rejected
        returned = call(evaluate, (output,), offered)
        is_rejected = isinstance(returned, Mapping) and returned.get("valid") in (False,)
        return returned

    return score_output(judge, answer.output), is_rejected


def score_output(evaluate: Callable[[Any], object], encoded: bytes) -> EvaluatorResult:
    try:
        output = serialization.loads(encoded)
    except BaseException as error:
        return EvaluatorResult("invalid", error=f"The output could not be read ({type(error).__name__}).")
    try:
        return results.from_evaluator(evaluate(output))
    except BaseException as error:
        return errors.evaluator_raised(error)


def _mean(values: Sequence[float]) -> float:
    from statistics import mean  # exact, so it neither overflows nor depends on the order

    return float(mean(values))


def _mean_metrics(by_input: list[dict[str, Any]]) -> dict[str, Any]:
    """Averages each metric that is a number for every input. Any other becomes a list, by input."""
    merged: dict[str, Any] = {}
    for name in dict.fromkeys(name for metrics in by_input for name in metrics):
        values: list[Any] = [metrics.get(name) for metrics in by_input]
        merged[name] = _mean(values) if all(isinstance(value, int | float) for value in values) else values
    return results.strict_json(merged)
