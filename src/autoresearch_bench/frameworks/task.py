"""What a command is told: the task, and what became of a program."""

from __future__ import annotations

from typing import Any

from autoresearch_bench.core.problem import Problem
from autoresearch_bench.core.records import Evaluation, fitness_of
from autoresearch_bench.engine.spec import RunSpec

_FAR = 1e9


def task_text(spec: RunSpec) -> str:
    """What our samplers' prompts say of the problem, without the form that a reply should have."""
    lines = [spec.config.prompt.system, spec.prompter.task()]
    if spec.problem.maximize:
        lines.append("A higher score is better.")
    else:
        lines.append("A lower score is better. A fitness or a combined score is its negative: raise that.")
    if "EVOLVE-BLOCK-START" in spec.problem.initial_program:
        lines.append("Change only the lines between EVOLVE-BLOCK-START and EVOLVE-BLOCK-END.")
    return "\n".join(filter(None, lines)) + "\n"


def answer_for(evaluation: Evaluation, initial: Evaluation, problem: Problem) -> dict[str, Any]:
    is_valid = evaluation.score is not None
    # Given 0 for a broken program, a search prefers it to every negative score.
    far_below = -max(_FAR, min(1000 * abs(initial.score or 0), 1e300))
    return {
        "outcome": evaluation.outcome,
        "valid": is_valid,
        "score": evaluation.score,
        "fitness": fitness_of(evaluation.score, problem.maximize) if is_valid else far_below,
        "error": evaluation.error,
        "feedback": evaluation.feedback,
        "instance_scores": list(evaluation.instance_scores),
        "metrics": dict(evaluation.metrics),
    }
