"""A run's definition, the services that it calls, and the errors that stop it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import BenchError, Model, Problem, ProgramEvaluator
from autoresearch_bench.llm import Admission
from autoresearch_bench.prompting import Prompter
from autoresearch_bench.store import Start


class RunFault(BenchError):
    """A fault that stops one run, at the same trial in every replay. The sweep's other runs go on."""


class SamplerError(RunFault):
    """The sampler raised, or broke its contract. That ends its search, and the run keeps its best so far."""


class ReplayMismatch(BenchError):
    """Today's code does not make the requests that a run's journal holds."""


class StaleTrials(BenchError):
    """The journal's trials from `index` on followed from a line that it has lost."""

    def __init__(self, index: int) -> None:
        super().__init__(f"The sampler no longer asks for trial {index} as the run's journal holds it.")
        self.index = index


@dataclass(frozen=True)
class RunSpec:
    """Everything that defines a run, loaded and checked."""

    name: str
    config: RunConfig
    problem: Problem
    template: str
    prompter: Prompter
    hashes: dict[str, str]
    swept: dict[str, Any]
    """Its values of the settings that vary within the sweep."""
    start: Start | None


@dataclass(frozen=True)
class ModelService:
    """A model, with the limit on its concurrent trials."""

    client: Model
    admission: Admission
    """Bounds its trials under way in the whole sweep, so generation cannot run far ahead of evaluation."""
    context: int | None = None
    """In tokens, if its server states it."""


@dataclass(frozen=True)
class Services:
    """The models and evaluators that a run calls."""

    models: Mapping[str, ModelService]
    """By the name that the run has for each."""
    evaluator: ProgramEvaluator
    test_evaluator: ProgramEvaluator | None = None
    """Scores on the held-out test, if the problem has one. Only `evaluate_winners` may use it."""
    packages: dict[str, str] = field(default_factory=dict)
    """The version of each package that the evaluator declares, as the evaluating nodes have it."""
