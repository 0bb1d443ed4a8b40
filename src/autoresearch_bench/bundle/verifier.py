"""Scores each run's winner again, under the seeds that the run used, and compares it with the record."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from autoresearch_bench.core import BenchError, Evaluation, Problem
from autoresearch_bench.engine import evaluation_seeds
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.store import Purpose, RunResult, median_of
from autoresearch_bench.store.migrations import legacy_seeds

Verdict = Literal["same", "differs", "varies", "not checked"]

TOLERANCE = 1e-9
"""Relative. Another processor or BLAS may round the last digits differently."""
TRIES = 3
"""A score that is not the recorded one is taken to be repeatable when this many tries agree."""


@dataclass(frozen=True)
class Check:
    """The verdict on one recorded score."""

    run: str
    score: Literal["best", "test"]
    step: int
    recorded: float
    verdict: Verdict
    scores: Sequence[float | None] = ()
    """One for each try."""
    detail: str | None = None


class Verifier:
    """Scores winners again in a sandbox, each under the problem that `problem_of` gives for its run."""

    def __init__(self, sandbox: Sandbox, problem_of: Callable[[RunResult], Problem]) -> None:
        self._sandbox = sandbox
        self._problem_of = problem_of
        self._loaded: set[str] = set()
        """The hashes of the evaluators that are known to load."""

    def checks(self, run: RunResult) -> Iterator[Check]:
        """Checks the winner's score and its test score, as far as the run has them."""
        for name in ("best", "test"):
            score = run.best_score if name == "best" else run.test_score
            if score is None or run.best_step is None:
                continue
            check = Check(f"{run.sweep}/{run.name}", name, run.best_step, score, "not checked")
            try:
                yield self._compare(check, self._scoring(run, "test" if name == "test" else "repeat"))
            except BenchError as error:
                yield replace(check, detail=str(error))

    def _scoring(self, run: RunResult, purpose: Purpose) -> Callable[[], Evaluation]:
        whole = self._problem_of(run)
        if (problem := whole.test if purpose == "test" else whole) is None:
            raise BenchError(f"{whole.id} has no held-out test.")
        evaluator, limits, code = problem.evaluator, problem.limits, run.best_code
        if evaluator.hash not in self._loaded:
            self._sandbox.check(evaluator, limits)
            self._loaded.add(evaluator.hash)
        times = run.config["evaluation"].get("repeats", 1)
        seeds = legacy_seeds(run.revisions, run.seed, code) or evaluation_seeds(run.seed, purpose, times)
        return lambda: median_of(
            [self._sandbox.evaluate(evaluator, limits, code, seed) for seed in seeds], run.maximize
        )

    def _compare(self, check: Check, evaluate: Callable[[], Evaluation]) -> Check:
        """Gives a check its verdict. It stays `not checked` if this machine is too small or too slow."""
        first = evaluate()
        if _agree(first.score, check.recorded):
            return replace(check, verdict="same", scores=[first.score])
        if first.outcome in ("timeout", "memory"):
            advice = f"{first.error} This machine may be smaller or slower; --timeout gives more time."
            return replace(check, scores=[None], detail=advice)
        scores = [first.score, *(evaluate().score for _ in range(TRIES - 1))]
        is_repeatable = all(_agree(score, first.score) for score in scores)
        detail = first.error and f"{first.outcome}: {first.error}"
        return replace(check, verdict="differs" if is_repeatable else "varies", scores=scores, detail=detail)


def _agree(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-15)
