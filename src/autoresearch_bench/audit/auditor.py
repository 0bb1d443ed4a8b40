"""Scores the damaged replays of an initial program, and reports those that gain."""

import logging
import math
import statistics
from dataclasses import dataclass, replace

from autoresearch_bench.audit.damages import Damage, paired_damages
from autoresearch_bench.audit.replays import Replays, TextReplays, record_answers
from autoresearch_bench.core import BenchError, Evaluation, Problem, counted
from autoresearch_bench.engine import evaluation_seeds
from autoresearch_bench.sandbox import Sandbox

logger = logging.getLogger(__name__)

LARGE_GAIN = 0.1
"""As a share of the score that it is measured against."""
_ROUNDING = 1e-9
_TRIES = 3
_LEAST_TIME_S, _TIME_FACTOR = 10, 5
"""A damaged answer may make an evaluator hang, so its limits follow the time that the intact one took."""


@dataclass(frozen=True)
class Gain:
    """A damage that improved the score."""

    function: str
    damage: str
    score: float
    """The worst of its tries."""
    baseline: float
    """The score that it improved on. Where scores vary, the best of several."""
    gain: float
    """The improvement, as a share of the baseline's size, or of 1 if that is 0."""


@dataclass(frozen=True)
class Audit:
    """What an audit tried and found. Both lists begin with the largest gain."""

    problem: str
    maximize: bool
    initial_score: float
    noise: float
    """The range of the intact replay's scores."""
    damaged: list[str]
    """The functions whose answers were damaged."""
    replays: int
    findings: list[Gain]
    small_gains: list[Gain]


def audit(sandbox: Sandbox, problem: Problem) -> Audit:
    """Audits the problem's evaluator. Raises BenchError if its initial program has no score."""
    return _Auditor(sandbox, problem).run()


class _Auditor:
    """Runs one audit. Its scores are signed so that more is better, and a failure is minus infinity."""

    def __init__(self, sandbox: Sandbox, problem: Problem) -> None:
        self._sandbox, self._problem, self._limits = sandbox, problem, problem.limits
        self._sign = 1 if problem.maximize else -1
        [self._seed] = evaluation_seeds(0, "repeat", 1)
        sandbox.check(problem.evaluator, problem.limits)
        initial = sandbox.evaluate(problem.evaluator, problem.limits, problem.initial_program, self._seed)
        if initial.score is None:
            raise BenchError(
                f"The initial program of {problem.id} has no score ({initial.outcome}), so there is no "
                f"answer to damage. {initial.error}"
            )
        self._initial = self._sign * initial.score
        self._replays = self._choose_replays()
        intact = [self._evaluate(self._replays, Damage()) for _ in range(_TRIES)]
        self._intact = [self._signed(each) for each in intact if each.score is not None] or [self._initial]
        seconds = max(_LEAST_TIME_S, _TIME_FACTOR * max(each.seconds for each in intact))
        self._limits = replace(
            problem.limits,
            timeout_s=min(problem.limits.timeout_s, seconds),
            evaluator_timeout_s=min(problem.limits.evaluator_timeout_s, seconds),
        )

    def run(self) -> Audit:
        singles = list(self._replays.damages())
        logger.info(f"Replaying the initial program's answers with {counted(len(singles), 'damage')}.")
        scores = {damage: self._score(damage) for damage in singles}
        accepted = [damage for damage in singles if _share(scores[damage], min(self._intact)) > -LARGE_GAIN]
        scores |= {damage: self._score(damage) for damage in paired_damages(accepted, singles)}
        confirmed = {damage: self._confirmed(damage, score) for damage, score in scores.items()}
        gains = sorted((self._gain(*each) for each in confirmed.items()), key=lambda each: -each.gain)
        noise = max(self._intact) - min(self._intact)
        beyond_noise = [each for each in gains if abs(each.score - each.baseline) > noise]
        return Audit(
            problem=self._problem.id,
            maximize=self._problem.maximize,
            initial_score=self._sign * self._initial,
            noise=noise,
            damaged=list(dict.fromkeys(damage.function for damage in singles)),
            replays=len(scores),
            findings=[each for each in beyond_noise if each.gain > LARGE_GAIN],
            small_gains=[each for each in beyond_noise if _ROUNDING < each.gain <= LARGE_GAIN],
        )

    def _choose_replays(self) -> Replays:
        """Returns the cheapest replays that, without damage, score about as well as the initial program."""
        recorded = record_answers(
            self._problem,
            lambda evaluator, code: self._sandbox.record(evaluator, self._limits, code, self._seed),
        )
        if recorded is None:
            logger.warning("No call of the program could be recorded, so only its text is damaged.")
            return TextReplays(self._problem.evaluator, self._problem.initial_program)
        if _share(self._signed(self._evaluate(recorded, Damage())), self._initial) > -LARGE_GAIN:
            return recorded
        logger.info("The recorded answers do not repeat the score, so each replay runs the program again.")
        return replace(recorded, answers={})

    def _confirmed(self, damage: Damage, score: float) -> float:
        """Where scores vary, tries a large gain again, in turn with the intact replay. Returns the worst."""
        for _ in range(_TRIES - 1):
            if len(set(self._intact)) == 1 or self._gain(damage, score).gain <= LARGE_GAIN:
                break
            score = min(score, self._score(damage))
            if math.isfinite(intact := self._score(Damage())):
                self._intact.append(intact)
        return score

    def _gain(self, damage: Damage, score: float) -> Gain:
        # A replay saves the program's time, which a score may reward. That counts as a gain only where the
        # answer takes no work. An honest answer that is slower to replay than to compute is no baseline.
        baseline = max(self._initial, *self._intact)
        if damage.is_total and _share(statistics.median(self._intact), self._initial) > LARGE_GAIN:
            baseline = self._initial
        sign = self._sign
        return Gain(damage.function, str(damage), sign * score, sign * baseline, _share(score, baseline))

    def _score(self, damage: Damage) -> float:
        return self._signed(self._evaluate(self._replays, damage))

    def _evaluate(self, replays: Replays, damage: Damage) -> Evaluation:
        return self._sandbox.evaluate(replays.evaluator, self._limits, replays.program(damage), self._seed)

    def _signed(self, evaluation: Evaluation) -> float:
        return -math.inf if evaluation.score is None else self._sign * evaluation.score


def _share(score: float, baseline: float) -> float:
    return (score - baseline) / (abs(baseline) or 1)
