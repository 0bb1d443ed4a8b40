"""The servers of one model: which of them are ready, and which takes the next request."""

from __future__ import annotations

import asyncio
import itertools
import logging
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure
from autoresearch_bench.llm.preflight import Unavailable, check_server, list_models
from autoresearch_bench.llm.server import Server

if TYPE_CHECKING:
    from autoresearch_bench.llm.client import Client

logger = logging.getLogger(__name__)

_CHECK_EVERY_S = 1.0


class Replicas:
    def __init__(self, model: ModelConfig, key: str | None, servers: list[Server]) -> None:
        self.endpoints = {server: Endpoint.from_environment(server.url, key, model) for server in servers}
        self._servers = servers
        self._model = model
        self._is_listed = False
        """Whether some replica's list of models names this one."""
        self._watchers: set[asyncio.Task[None]] = set()

    async def connect(self) -> list[Reply]:
        """Returns once one is ready, with the probes that were paid for. The others join when they answer."""
        started = time.monotonic()
        for attempt in itertools.count():
            async with _client() as client:
                checks = (check_server(client, end, self._model) for end in self.endpoints.values())
                found = dict(zip(self._servers, await asyncio.gather(*checks), strict=True))
            down = {server: fault for server, fault in found.items() if isinstance(fault, Unavailable)}
            if len(down) < len(found):
                break
            causes = "; ".join(fault.cause for fault in down.values())
            answered = any(fault.answered for fault in down.values())
            patience = max(self._model.startup_s, self._model.outage_s if answered else 0)
            if time.monotonic() - started >= patience:
                if answered:
                    raise InfrastructureError(f"{causes}. Gave up after {patience:g} s (model.outage_s).")
                raise BenchError(
                    f"{causes}. Start the server or correct model.base_url; "
                    "model.startup_s waits for one that is still loading."
                )
            if attempt == 0:
                logger.warning(f"{causes}. Waiting up to {patience:g} s.")
            await asyncio.sleep(min(_CHECK_EVERY_S, patience))
        for server, fault in down.items():
            self._set_aside(server, fault.cause)
        self._is_listed = None in found.values()
        return [reply for reply in found.values() if isinstance(reply, Reply)]

    def take_slot(self) -> Server | None:
        healthy = [server for server in self._servers if not server.set_aside] or self._servers
        return min(healthy, key=lambda server: server.in_flight / server.slots).take_slot()

    def fail_over(self, server: Server, failure: Failure) -> bool:
        """Sets the server aside, if another can take its requests."""
        if not failure.transient or all(other.set_aside for other in self._servers if other is not server):
            return False
        self._set_aside(server, f"{self.endpoints[server].shown}: {failure.cause}", failure.retry_after_s)
        return True

    def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()

    def _set_aside(self, server: Server, cause: str, pause_s: float | None = None) -> None:
        if not server.set_aside:
            server.set_aside = True
            logger.warning(f"{cause}. That replica is set aside until it answers again.")
            watcher = asyncio.create_task(self._bring_back(server, pause_s or 0))
            self._watchers.add(watcher)
            watcher.add_done_callback(self._watchers.discard)

    async def _bring_back(self, server: Server, pause_s: float) -> None:
        await asyncio.sleep(pause_s)
        async with _client() as client:
            while server.set_aside:
                await asyncio.sleep(_CHECK_EVERY_S)
                server.set_aside = not await self._is_back(client, server)
        server.wake_queues()

    async def _is_back(self, client: Client, server: Server) -> bool:
        listing = await list_models(client, self.endpoints[server])
        if isinstance(listing, Unavailable):
            return False
        # It may have come back with another model. That shows only where the lists name ours.
        return self._model.name in listing or not self._is_listed


@asynccontextmanager
async def _client() -> AsyncIterator[Client]:
    # Here, so that a dry run does not pay for importing aiohttp.
    from autoresearch_bench.llm.client import Client

    client = Client()
    try:
        yield client
    finally:
        await client.close()
