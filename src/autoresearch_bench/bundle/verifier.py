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
MORE_TRIES = 5
"""How many are added before a score that does not repeat is said to differ."""
SPREADS = 3
"""A score varies if it lies within this many times the tries' range from the nearest try."""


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
        if is_repeatable:
            return replace(check, verdict="differs", scores=scores, detail=detail)
        if not _is_near(check.recorded, scores):  # Three tries may lie close together by chance.
            scores += [evaluate().score for _ in range(MORE_TRIES)]
        if _is_near(check.recorded, scores):
            return replace(check, verdict="varies", scores=scores, detail=detail)
        far = "The score does not repeat, but the recorded one lies far outside the tries."
        return replace(check, verdict="differs", scores=scores, detail=detail or far)


def _is_near(recorded: float, tries: Sequence[float | None]) -> bool:
    """Whether the noise among the tries can explain the recorded score."""
    scores = [score for score in tries if score is not None]
    scales = [[recorded, *scores]]
    if all(score * recorded > 0 for score in scores):
        # Times vary by factors. On the plain scale alone, one slow try would stretch the range to zero.
        scales.append([math.log(abs(score)) for score in (recorded, *scores)])
    return any(_agree(recorded, score) for score in scores) or all(_in_range(*scale) for scale in scales)


def _in_range(value: float, *tries: float) -> bool:
    margin = SPREADS * (max(tries) - min(tries))
    return min(tries) - margin <= value <= max(tries) + margin


def _agree(one: float | None, other: float | None) -> bool:
    if one is None or other is None:
        return one is other
    return math.isclose(one, other, rel_tol=TOLERANCE, abs_tol=1e-15)
