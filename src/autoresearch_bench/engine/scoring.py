"""Scores programs as a run would, without Ray or a model."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from autoresearch_bench.config import EvaluationConfig, ProblemConfig, normal_name, validate
from autoresearch_bench.core import BenchError, Evaluation, Problem
from autoresearch_bench.engine.meter import evaluation_seeds
from autoresearch_bench.problems import installed, load_problem, names_folder
from autoresearch_bench.sandbox import evaluate_in_parallel, local_sandbox, missing_module_advice
from autoresearch_bench.store import median_of

logger = logging.getLogger(__name__)


def find_problem(name: str, timeout_s: float | str | None, **settings: Any) -> Problem:
    """Loads a problem by its id or folder. `settings` are those under `problem.`."""
    evaluation = validate(EvaluationConfig, {"timeout_s": timeout_s}, lambda _: "--timeout")
    if names_folder(name):
        return load_problem(ProblemConfig(path=name, **settings), evaluation)
    problem = load_problem(ProblemConfig(id=name, **settings), evaluation)
    if problem.id != normal_name(name):
        logger.warning(
            f"autoresearch-problems is not installed, so the built-in {problem.id} stands in for {name}."
        )
    return problem


def evaluate_all(
    problem: Problem,
    programs: Iterable[str],
    *,
    test: bool = False,
    repeats: int = 1,
    allow_unconfined: bool = False,
    workers: int | None = None,
    on_scored: Callable[[], None] = lambda: None,
) -> list[Evaluation]:
    """Scores each program under the seeds of a run with seed=0. `test` selects the held-out test.

    `workers` programs run at once, by default as many as fit the cores. `on_scored` follows each draw.
    """
    if test:
        if problem.test is None:
            raise BenchError(
                f"{problem.id} has no held-out test. Add test_parameters to its spec.yaml, or give one with "
                "--test-param, as in --test-param seed=1."
            )
        problem = problem.test
    seeds = evaluation_seeds(0, "test" if test else "repeat", repeats)
    for caution in problem.cautions:
        logger.warning(f"Caution: {caution}")
    with local_sandbox(allow_unconfined) as sandbox:
        problem = installed(problem)
        sandbox.check(problem.evaluator, problem.limits)
        draws = [(code, seed) for code in programs for seed in seeds]
        done = evaluate_in_parallel(sandbox, problem, draws, workers, on_scored)
    results = [median_of(done[at : at + repeats], problem.maximize) for at in range(0, len(done), repeats)]
    for advice in filter(None, {missing_module_advice(problem.evaluator, each.error) for each in results}):
        logger.warning(f"A module is missing. {advice}")
    return results
