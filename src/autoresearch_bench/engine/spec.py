"""What a run is given: its definition, and the services that it calls."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.llm.queues import Admission, Priority
from autoresearch_bench.llm.request import ChatRequest, Exchange
from autoresearch_bench.prompting import Prompter
from autoresearch_bench.store.journal.records import Start


class RunFault(BenchError):
    """It stops one run, at the same trial in every replay. The sweep's other runs go on."""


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


class Model(Protocol):
    async def complete(self, request: ChatRequest) -> Exchange | None:
        """Sends one chat request, and returns the one reply that is to be charged for it.

        It waits its turn by `priority` and retries the server's faults. It asks `wanted` just before each
        attempt, and returns None without sending if that is false. A request that the server will not
        answer, although it answers others, gets a `refused` reply. It raises `BenchError` when no request
        would get one. Cancelling it may lose a reply that was paid for.
        """


class ProgramEvaluator(Protocol):
    async def evaluate(self, code: str, seed: int, priority: Priority) -> Evaluation:
        """Waits its turn by `priority`, and scores a program with all randomness drawn from `seed`.

        Whatever the program does is an `Evaluation`. A fault of ours, such as a lost node, is retried or
        raises `InfrastructureError`, and is never returned as an outcome. It may be cancelled at any time.
        """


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
