"""What a framework is told of a program's evaluation."""

from functools import cached_property
from typing import Any

from autoresearch_bench.core import Evaluation, fitness_of
from autoresearch_bench.engine import Meter

_FAR = 1e9
_LARGEST = 1e300


class ScoreReporter:
    """Gives a run's scores in the forms that searches need. Each form is the same in every launch."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._maximize = meter.spec.problem.maximize

    def report(self, evaluation: Evaluation) -> dict[str, Any]:
        """Builds the answer to `POST /evaluate`, for an evaluation that is in the ledger."""
        assert self._meter.initial, "the initial program is evaluated first"
        is_valid = evaluation.score is not None
        fitness = fitness_of(evaluation.score, self._maximize)
        # Given 0 for a broken program, a search prefers it to every negative score.
        far_below = -max(_FAR, min(1000 * abs(self._meter.initial.evaluation.score or 0), _LARGEST))
        return {
            "outcome": evaluation.outcome,
            "valid": is_valid,
            "score": evaluation.score,
            "fitness": fitness if is_valid else far_below,
            "positive_fitness": self._positive(fitness) if is_valid else far_below,
            "error": evaluation.error,
            "feedback": evaluation.feedback,
            "instance_scores": list(evaluation.instance_scores),
            "metrics": dict(evaluation.metrics),
        }

    def _positive(self, fitness: float) -> float:
        """Maps fitness above zero and keeps its order, for searches that draw parents in proportion to it."""
        first = self._first_fitness
        if self._maximize and first >= 0:
            return fitness
        gain = (fitness - first) / (abs(first) or 1)
        return min(1 + gain, _LARGEST) if gain >= 0 else 1 / (1 - gain)

    @cached_property
    def _first_fitness(self) -> float:
        """That of the run's first program with a score, which is usually the initial one."""
        first = self._meter.journal.evaluation(self._meter.ledger.winners[0])
        assert first, "a winner was evaluated"
        return fitness_of(first.evaluation.score, self._maximize)
