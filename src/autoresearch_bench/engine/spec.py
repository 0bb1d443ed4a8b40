"""What a run is given: its definition, and the services that it calls."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.core.protocols import Model, ProgramEvaluator
from autoresearch_bench.llm.queues import Admission
from autoresearch_bench.prompting import Prompter
from autoresearch_bench.store.journal.records import Start


class RunFault(BenchError):
    """It stops one run, at the same trial in every replay. The sweep's other runs go on."""


class ReplayMismatch(BenchError):
    """Today's code does not make the requests that a run's journal holds."""


@dataclass(frozen=True)
class RunSpec:
    name: str
    config: RunConfig
    problem: Problem
    template: str
    prompter: Prompter
    hashes: dict[str, str]
    swept: dict[str, Any]
    revisions: dict[str, int]
    start: Start | None


@dataclass(frozen=True)
class ModelService:
    client: Model
    admission: Admission
    """Bounds its trials under way in the whole sweep, so generation cannot run far ahead of evaluation."""


@dataclass(frozen=True)
class Services:
    models: Mapping[str, ModelService]
    """By the name that the run has for each."""
    evaluator: ProgramEvaluator
    test_evaluator: ProgramEvaluator | None = None
    """Scores on the held-out test, if the problem has one. Only `evaluate_winners` may use it."""
