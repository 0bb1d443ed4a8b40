"""Starts what the runs call, side by side: Ray, the model servers' pools and the evaluation pool."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from autoresearch_bench.cluster import RaySession
from autoresearch_bench.config import ModelConfig, qualify_setting_names
from autoresearch_bench.core import ActorHost, ApiName, BenchError, Problem, Reply, digest
from autoresearch_bench.engine import ModelService, RunSpec, Services
from autoresearch_bench.frameworks import command_of, task_text
from autoresearch_bench.llm import (
    Admission,
    EmbeddedServer,
    Endpoint,
    Failure,
    ModelPool,
    PooledModel,
    ProbeAllowance,
    Server,
)
from autoresearch_bench.runtime import gather_or_cancel

if TYPE_CHECKING:
    from autoresearch_bench.cluster import ClientActors, EvaluationPool, EvaluationQueue


@dataclass(frozen=True)
class Utilisation:
    """How busy the model slots and the workers were, from 0 to 1. Slots count from the first request."""

    slots: int
    slots_busy: float
    workers: int
    workers_busy: float
    workers_waiting: float = 0.0
    """Of the time in which they were busy, the share in which they lacked their cores."""


class SweepServices:
    """Owns the services that a sweep's runs share.

    Call `connect_models`, `start_ray` and `ready` in turn, and then `for_run`. `close` is safe at any point.
    """

    def __init__(self, specs: Sequence[RunSpec], allowance: ProbeAllowance) -> None:
        self._specs = specs
        self._allowance = allowance
        self._exit = ExitStack()
        self._servers: dict[str, Server] = {}
        self._embedded: dict[tuple[object, ...], EmbeddedServer] = {}
        self._models: dict[tuple[object, ...], tuple[ModelPool, Admission]] = {}
        self._evaluators: dict[str, EvaluationQueue] = {}
        self._agents: dict[tuple[tuple[object, ...], ApiName], str] = {}
        """By model and API, one of the agents that will call tools there."""
        self._session = RaySession(specs[0].config.cluster)
        self._actors: ClientActors
        self._evaluation_pool: EvaluationPool

    async def connect_models(self) -> None:
        """Checks each server and model name. It comes first, so that a mistake need not wait for Ray."""
        names: dict[tuple[object, ...], str] = {}
        for spec in self._specs:
            for name, model in spec.config.all_models.items():
                self._add_model(model)
                names.setdefault(_model_key(model), name)
        served = (key for key in names if key not in self._embedded)
        await gather_or_cancel(_connect(self._models[key][0], names[key], self._allowance) for key in served)
        self._admit_agents()
        await self._check_tool_calling(embedded=False)

    def start_ray(self) -> None:
        self._exit.callback(self._session.close)
        self._session.start()

    async def ready(self) -> None:
        await self._session.connected()
        from autoresearch_bench.cluster import ClientActors, EvaluationPool

        config = self._specs[0].config
        self._actors = ClientActors(len(self._servers), config.cluster.startup_s)
        # Any other connection takes its actors along. And killing one blocks if the head is gone.
        self._exit.callback(self._actors.close, kill=self._session.borrowed)
        self._evaluation_pool = EvaluationPool(config, self._session.private)
        self._exit.callback(self._evaluation_pool.close)
        for spec in self._specs:
            for problem in filter(None, (spec.problem, spec.problem.test)):
                if (key := _evaluator_key(spec, problem)) not in self._evaluators:
                    self._evaluators[key] = self._evaluation_pool.add(problem)
        loading = [asyncio.to_thread(server.wait) for server in self._embedded.values()]
        starting = gather_or_cancel([self._evaluation_pool.ready(), self._actors.ready(), *loading])
        await self.while_ray_lives(starting)
        await self._check_tool_calling(embedded=True)

    async def while_ray_lives(self, work: Coroutine[Any, Any, object]) -> None:
        """Awaits the work. If Ray is lost first, it cancels the work and raises InfrastructureError."""
        watching, working = asyncio.create_task(self._session.until_lost()), asyncio.create_task(work)
        try:
            await asyncio.wait([watching, working], return_when=asyncio.FIRST_COMPLETED)
        finally:
            watching.cancel()
            working.cancel()
            await asyncio.wait([watching, working])
        if not watching.cancelled():
            raise watching.result()
        working.result()

    def for_run(self, spec: RunSpec) -> Services:
        models = {}
        for name, model in spec.config.all_models.items():
            pool, admission = self._models[_model_key(model)]
            models[name] = ModelService(PooledModel(pool, model), admission, pool.context)
        test = spec.problem.test
        evaluator = self._evaluators[_evaluator_key(spec, spec.problem)]
        tester = self._evaluators[_evaluator_key(spec, test)] if test else None
        return Services(models, evaluator, test_evaluator=tester, packages=evaluator.node_check.packages)

    def actor_host(self) -> ActorHost | None:
        """The cluster's nodes, for frameworks. None on a private Ray, which is this machine alone."""
        from autoresearch_bench.cluster import ActorPool

        limits = [queue.problem.limits for queue in self._evaluators.values()]
        return None if self._session.private else ActorPool(limits, self._specs[0].config.cluster.startup_s)

    def utilisation(self) -> Utilisation | None:
        used = [server for server in self._servers.values() if server.first_request_at is not None]
        if not used:
            return None
        first = min(server.first_request_at or time.monotonic() for server in used)
        span = max(server.last_change_at for server in used) - first
        slots = sum(server.slots for server in self._servers.values())
        slots_busy = sum(server.busy_slot_seconds for server in used) / max(slots * span, 1e-9)
        pool = self._evaluation_pool
        return Utilisation(slots, slots_busy, pool.capacity, pool.busy_share(), pool.workers.waiting_share)

    def close(self) -> None:
        self._exit.close()

    def _admit_agents(self) -> None:
        """Refuses an agent whose model has too small a context."""
        for spec in self._specs:
            if command := command_of(spec.config.sampler):
                name, model = str(spec.config.sampler.name), spec.config.model
                task, context = (
                    task_text(spec) + spec.problem.initial_program,
                    self._models[_model_key(model)][0].context,
                )
                command.needs.check_context(name, model, task, context)
                if command.needs.api:
                    self._agents.setdefault((_model_key(model), command.needs.api), name)

    async def _check_tool_calling(self, *, embedded: bool) -> None:
        # One at a time, so that nothing more is paid for after a refusal.
        for (key, api), name in self._agents.items():
            if (key in self._embedded) == embedded:
                await self._models[key][0].check_tool_calling(api, name, self._allowance)

    def _add_model(self, model: ModelConfig) -> None:
        if (identity := _model_key(model)) in self._models:
            return
        urls, key, weights = model.base_url, model.key, None
        if model.embedded:
            self._embedded[identity] = embedded = EmbeddedServer(model)
            self._exit.callback(embedded.close)
            urls, key, weights = (embedded.url,), embedded.key, embedded.weights
        for url in urls:
            server = self._servers.setdefault(url, Server(url, model.max_concurrency))
            server.slots = min(server.slots, model.max_concurrency)
        servers = [self._servers[url] for url in dict.fromkeys(urls)]
        pool = ModelPool(model, key, servers, self._send, weights)
        self._exit.callback(pool.close)

        def room() -> int:
            slots = sum(server.slots for server in servers)
            return slots + max(slots, self._evaluation_pool.backlog)

        self._models[identity] = pool, Admission(room)

    async def _send(self, endpoint: Endpoint, body: dict[str, Any], timeout_s: float) -> Reply | Failure:
        return await self._actors.send(endpoint, body, timeout_s)


async def _connect(pool: ModelPool, name: str, allowance: ProbeAllowance) -> None:
    try:
        await pool.connect(allowance)
    except BenchError as error:
        raise type(error)(qualify_setting_names(name, str(error))) from error


def _model_key(model: ModelConfig) -> tuple[object, ...]:
    """Returns what runs must have in common to share a model's pool."""
    if model.embedded:
        return (model.name, model.context, model.threads, model.max_concurrency, model.timeout_s)
    return (
        *(model.name, model.base_url, model.key, model.max_tokens, model.max_concurrency),
        *(model.max_retries, model.timeout_s, model.outage_s, model.stream, model.api_key_env),
    )


def _evaluator_key(spec: RunSpec, problem: Problem) -> str:
    """Returns what runs must have in common to share an evaluator. `problem` may be the run's test."""
    hashes = spec.hashes["evaluator"], spec.hashes["spec"]
    settings = problem.evaluator.parameters, problem.evaluator.anytime, problem.evaluator.dependencies
    return digest(problem.id, *hashes, *settings, vars(problem.limits))
