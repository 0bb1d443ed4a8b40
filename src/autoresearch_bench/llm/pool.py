"""Sends a model's requests to its replicas, with queueing, failover and retries. Start reading here.

A request ends in one of three ways:
- It gets a reply.
- It is `refused`, which is a reply too, once its server is shown to answer others.
- It raises, because the server is down or no request with these settings can succeed.
"""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import (
    ApiName,
    BenchError,
    InfrastructureError,
    ModelRequest,
    ModelResponse,
    Reply,
)
from autoresearch_bench.llm.allowance import ProbeAllowance, usage_of
from autoresearch_bench.llm.apis.protocol import APIS, probe_body
from autoresearch_bench.llm.apis.replies import refused_reply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, advice_on_settings
from autoresearch_bench.llm.health import HealthCheck
from autoresearch_bench.llm.queues import WaitQueue
from autoresearch_bench.llm.replicas import Replicas
from autoresearch_bench.llm.retries import Retries
from autoresearch_bench.llm.server import Send, Server, Unwanted, send_on_account
from autoresearch_bench.llm.sizes import unless_cut, with_limit_named
from autoresearch_bench.llm.tool_check import check_tool_calling

logger = logging.getLogger(__name__)
# A server may ask for this long a pause even when model.outage_s is shorter.
_USUAL_RETRY_AFTER_S = 60.0


class ModelPool:
    """One model on its servers, shared by all the runs that reach it in the same way."""

    def __init__(
        self,
        model: ModelConfig,
        key: str | None,
        servers: list[Server],
        send: Send,
        weights: str | None = None,
    ) -> None:
        self.weights = weights
        """Identifies the model's weights, if known. `connect` sets it to what the servers report."""
        self._model = model
        self._send = send
        self._replicas = Replicas(model, key, servers)
        self._endpoints = self._replicas.endpoints
        self._health = {s: HealthCheck(s, self._endpoints[s], send, model.timeout_s) for s in servers}
        self._queue = WaitQueue(self._replicas.take_slot, Server.release)
        self._streams = bool(model.stream)
        self._unrecorded_probes: list[Reply] = []
        """Those of the checks, which come before any run. The first request records them."""
        self._has_replied = False
        self._in_outage = False
        self._given_up: str | None = None
        """Why the whole pool was given up. Every later request fails with it at once."""
        for server in servers:
            server.on_free.append(self._queue.serve)

    async def connect(self, allowance: ProbeAllowance | None = None) -> None:
        """Runs the preflight check, and waits until one replica is ready."""
        self.weights = await self._replicas.connect(partial(self._probe, allowance or ProbeAllowance()))

    @property
    def context(self) -> int | None:
        """The model's context in tokens, if it is the embedded one or `connect` was told."""
        return self._model.context if self._model.embedded else self._replicas.context

    async def check_tool_calling(self, api: ApiName, agent: str, allowance: ProbeAllowance) -> None:
        """Raises BenchError unless each replica that is up calls tools in that API."""
        probe = partial(self._probe, allowance)
        for server, endpoint in self._endpoints.items():
            if not server.is_down:
                await check_tool_calling(endpoint.speaking(api), self._model, agent, probe)

    async def _probe(
        self, allowance: ProbeAllowance, endpoint: Endpoint, body: dict[str, Any]
    ) -> Reply | Failure | None:
        # Imported here, so that a dry run does not load an HTTP library.
        from autoresearch_bench.llm.preflight import ask

        result = await allowance.send(self._model, partial(ask, endpoint, body, self._model))
        if usage := usage_of(result):
            self._unrecorded_probes.append(usage)
        return result

    async def complete(self, request: ModelRequest, settings: ModelConfig) -> ModelResponse | None:
        """Sends a request with a run's sampling `settings`. See `Model.complete` for the contract."""
        while self._unrecorded_probes:
            request.account.settle("probe", self._unrecorded_probes.pop())
        try:
            return await self._complete(request, settings)
        except Unwanted:
            return None

    async def _complete(self, request: ModelRequest, settings: ModelConfig) -> ModelResponse | None:
        api = APIS[request.api]
        retries = Retries(
            self._model, api.request_body(settings, request.messages, request.seed, request.sampling)
        )
        failovers = 0  # In a row. They are not retries, and need no pause.
        should_try_a_stream = False  # After a dropped connection, since no proxy times out a stream.
        while True:
            server = await self._queue.wait(request.priority)
            try:
                if self._given_up:
                    raise InfrastructureError(self._given_up)
                is_trying_a_stream = should_try_a_stream and not self._streams
                body = retries.body | (api.STREAM_FIELDS if self._streams or should_try_a_stream else {})
                result = await self._attempt(server, body, request)
                failed_over = isinstance(result, Failure) and self._replicas.fail_over(server, result)
            finally:
                server.release()
            if isinstance(result, Reply):
                if is_trying_a_stream and result.total_tokens:
                    self._stream_from_now_on(server)
                return _response(request, body, unless_cut(with_limit_named(result, body), request.messages))
            if is_trying_a_stream and not result.transient:
                should_try_a_stream = False  # The server takes no streams, which is not the request's fault.
                continue
            should_try_a_stream |= result.connection_dropped and self._model.stream is None
            if failed_over and failovers < len(self._endpoints) - 1:
                failovers += 1
                continue
            failovers = 0
            if not request.wanted():
                return None
            if await self._is_refused(server, result, request, settings, retries):
                return _response(request, body, refused_reply(result.cause))

    def close(self) -> None:
        self._replicas.close()

    async def _attempt(self, server: Server, body: dict[str, Any], request: ModelRequest) -> Reply | Failure:
        sent_at = time.monotonic()
        send = partial(self._send, self._endpoints[server].speaking(request.api), body, self._model.timeout_s)
        result = await send_on_account(send, request.account, "fault")
        if isinstance(result, Reply):
            self._health[server].record(request.api, body, sent_at, result)
            self._has_replied, self._in_outage = True, False
        return result

    async def _is_refused(
        self, server: Server, failure: Failure, request: ModelRequest, settings: ModelConfig, retries: Retries
    ) -> bool:
        """Returns True if the request is at fault. Otherwise backs off for a retry, or raises to give up."""
        health, api = self._health[server], APIS[request.api]
        probe = probe_body(api, settings, request.messages) | (api.STREAM_FIELDS if self._streams else {})
        if failure.kind == "rejected":
            if (fault := await health.server_fault(request, probe)) is None:
                return True
            # A probe that meets an outage settles nothing, so the request waits that out.
            failure = replace(fault, kind="busy") if fault.transient else fault
        cause = f"{self._endpoints[server]}: {failure.cause.rstrip('.')}"
        if not failure.transient:
            advice = advice_on_settings(failure.cause, probe) if failure.kind == "rejected" else ""
            if failure.status in (404, 405) and request.api != "chat":
                advice = f" The request was for POST /{api.PATH}, which the server may lack."
            raise BenchError(f"The server refused a request. {cause}.{advice}")
        retries.count(failure)
        if retries.needs_health_check(failure, has_ever_replied=self._has_replied):
            is_healthy = await health.server_fault(request, probe) is None
            if retries.is_to_blame(failure, server_is_healthy=is_healthy):
                return True
        await asyncio.sleep(self._pause_s(cause, failure.retry_after_s or 0, retries))
        return False

    def _pause_s(self, cause: str, wait_s: float, retries: Retries) -> float:
        """Returns the pause before the next attempt, of at least `wait_s`, or raises to give up."""
        outage_s, exhausted_at = self._model.outage_s, retries.exhausted_at
        if wait_s > max(outage_s, _USUAL_RETRY_AFTER_S):
            self._given_up = f"{cause}. It asks for a pause of {wait_s:.0f} s, more than model.outage_s."
            raise InfrastructureError(self._given_up)
        last_reply_at = max(health.last_reply_at for health in self._health.values())
        is_silent = exhausted_at is not None and last_reply_at < exhausted_at
        if retries.outage_left_s <= 0:
            message = f"{cause}. Gave up after {retries.failures} attempts and model.outage_s={outage_s:g}."
            # While others get replies, only this request's run need stop.
            if is_silent and outage_s > 0:
                self._given_up = message
            raise InfrastructureError(message)
        if is_silent and not self._in_outage:
            self._in_outage = True
            logger.warning(f"{cause}. Waiting up to {outage_s:g} s for it to recover.")
        return max(wait_s, retries.backoff_s())

    def _stream_from_now_on(self, server: Server) -> None:
        self._streams = True
        logger.warning(
            f"A connection to {self._endpoints[server]} was cut while it waited, so replies are now "
            "streamed. model.stream=true does that from the start."
        )


@dataclass(frozen=True)
class PooledModel:
    """The engine's `Model`: one run's settings, on a pool that several runs may share."""

    pool: ModelPool
    settings: ModelConfig

    @property
    def weights(self) -> str | None:
        return self.pool.weights

    async def complete(self, request: ModelRequest) -> ModelResponse | None:
        return await self.pool.complete(request, self.settings)


def _response(request: ModelRequest, body: dict[str, Any], reply: Reply) -> ModelResponse:
    field = APIS[request.api].CONVERSATION
    # A system message that the API sends as a field is recorded among the messages.
    recorded = (field, "system") if len(body[field]) < len(request.messages) else (field,)
    return ModelResponse({name: value for name, value in body.items() if name not in recorded}, reply)
