"""Checks whether a server answers other requests after one has failed."""

import asyncio
import math
import time
from functools import partial
from typing import Any

from autoresearch_bench.core import ApiName, ModelRequest, Reply, digest
from autoresearch_bench.llm.apis.protocol import APIS
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure
from autoresearch_bench.llm.queues import WaitQueue
from autoresearch_bench.llm.server import Send, Server, send_on_account

_WAIT_FOR_OTHERS_S = 0.5


class HealthCheck:
    """Judges one server's health for one model, from replies to real requests or, without any, by a probe.

    Only a request that was sent after the failure, and with the run's settings, is evidence. An earlier one
    would not show that the account ran dry or the server broke in between.
    """

    def __init__(self, server: Server, endpoint: Endpoint, send: Send, timeout_s: float) -> None:
        self.last_reply_at = -math.inf
        self._server = server
        self._endpoint = endpoint
        self._send = send
        self._timeout_s = timeout_s
        self._answered: dict[str, float] = {}
        """By settings, when the latest request that got a reply was sent."""
        self._failed_probes: dict[str, tuple[float, Failure]] = {}
        """By settings, when the latest failed probe ended, and how."""
        self._probe_lock = asyncio.Lock()
        self._queue = WaitQueue(server.take_slot, Server.release)
        server.on_free.append(self._queue.serve)

    def record(self, api: ApiName, body: dict[str, Any], sent_at: float, reply: Reply) -> None:
        """Notes a reply, as evidence that the server accepts the settings in `body`."""
        self.last_reply_at = time.monotonic()
        # A prompt that is too long is turned away before the settings or the account are looked at.
        if reply.finish_reason != "context_overflow":
            settings = _settings_key(api, body)
            self._answered[settings] = max(sent_at, self._answered.get(settings, sent_at))

    async def server_fault(self, request: ModelRequest, probe: dict[str, Any]) -> Failure | None:
        """Returns None if the server is healthy and accepts the probe's settings, or else how it failed."""
        failed_at, settings = time.monotonic(), _settings_key(request.api, probe)

        def is_healthy() -> bool:
            return self._answered.get(settings, -math.inf) >= failed_at

        # A reply to another request would save a probe, which costs money.
        deadline = failed_at + _WAIT_FOR_OTHERS_S
        while self._server.in_flight and not is_healthy() and time.monotonic() < deadline:
            await asyncio.sleep(0.05)
        # Requests that fail together share one probe.
        async with self._probe_lock:
            if is_healthy():
                return None
            ended_at, failure = self._failed_probes.get(settings, (-math.inf, None))
            if ended_at < failed_at and (failure := await self._probe(request, probe)):
                self._failed_probes[settings] = time.monotonic(), failure
            return failure

    async def _probe(self, request: ModelRequest, body: dict[str, Any]) -> Failure | None:
        await self._queue.wait(request.priority)
        endpoint = self._endpoint.speaking(request.api)
        sent_at, send = time.monotonic(), partial(self._send, endpoint, body, self._timeout_s)
        try:
            result = await send_on_account(send, request.account, "probe")
        finally:
            self._server.release()
        if isinstance(result, Failure):
            return result
        if result.finish_reason == "context_overflow":
            request.account.settle("probe", None)
            return Failure(result.error or "", "rejected")
        self.record(request.api, body, sent_at, result)
        request.account.settle("probe", result)
        return None


def _settings_key(api: ApiName, body: dict[str, Any]) -> str:
    """Returns what a request shares with its probe: all but the prompt's text and the seed's value."""
    field = APIS[api].CONVERSATION
    first_role = body[field][0].get("role") if body[field] else None
    return digest(api, {**body, field: first_role, "system": "system" in body, "seed": "seed" in body})
