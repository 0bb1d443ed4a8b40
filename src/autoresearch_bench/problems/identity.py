"""Those of a run's hashes that say how it is scored."""

from __future__ import annotations

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.problem import Problem


def problem_hashes(problem: Problem) -> dict[str, str]:
    limits = problem.limits
    allowance = map(float, (limits.timeout_s, limits.evaluator_timeout_s, limits.cpus, limits.gpus))
    return {
        "evaluator": problem.evaluator.hash,
        "spec": digest(problem.evaluator.parameters, problem.maximize, *allowance),
    }
