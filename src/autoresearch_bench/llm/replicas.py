"""The replicas of one model: which of them are ready, and which takes the next request."""

import asyncio
import itertools
import logging
import time

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import BenchError, InfrastructureError
from autoresearch_bench.llm.allowance import Probe
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure
from autoresearch_bench.llm.server import Server

logger = logging.getLogger(__name__)

_CHECK_EVERY_S = 1.0


class Replicas:
    """Balances requests over a model's servers, and leaves out those that are down until they recover."""

    def __init__(self, model: ModelConfig, key: str | None, servers: list[Server]) -> None:
        self.endpoints = {server: Endpoint(server.url, key, model) for server in servers}
        self.context: int | None = None
        """The smallest that a replica states."""
        self._servers = servers
        self._model = model
        self._is_listed = False
        """Whether some replica's list of models names this one."""
        self._watchers: dict[Server, asyncio.Task[None]] = {}

    async def connect(self, probe: Probe) -> str | None:
        """Waits until one replica is ready, and returns what the ready ones report of their weights."""
        # Imported here, so that a dry run does not load an HTTP library.
        from autoresearch_bench.llm.preflight import Ready, Unavailable, check_server

        started = time.monotonic()
        for attempt in itertools.count():
            checks = (check_server(endpoint, self._model, probe) for endpoint in self.endpoints.values())
            states = dict(zip(self._servers, await asyncio.gather(*checks), strict=True))
            down = {server: state for server, state in states.items() if isinstance(state, Unavailable)}
            if ready := [state for state in states.values() if isinstance(state, Ready)]:
                break
            causes = "; ".join(state.cause for state in down.values())
            responded = any(state.responded for state in down.values())
            timeout_s = max(self._model.startup_s, self._model.outage_s if responded else 0)
            if time.monotonic() - started >= timeout_s:
                if responded:
                    raise InfrastructureError(f"{causes}. Gave up after {timeout_s:g} s (model.outage_s).")
                raise BenchError(
                    f"{causes}. Start the server or correct model.base_url; "
                    "model.startup_s waits for one that is still loading."
                )
            if attempt == 0:
                logger.warning(f"{causes}. Waiting up to {timeout_s:g} s.")
            await asyncio.sleep(min(_CHECK_EVERY_S, timeout_s))
        for server, state in down.items():
            self._mark_down(server, state.cause)
        self._is_listed = any(state.is_listed for state in ready)
        self.context = min((state.context for state in ready if state.context), default=None)
        return " and ".join(sorted({state.weights for state in ready if state.weights})) or None

    def take_slot(self) -> Server | None:
        """Takes a slot on the least busy replica that is up, or returns None if that one is full."""
        healthy = [server for server in self._servers if not server.is_down] or self._servers
        return min(healthy, key=lambda server: server.in_flight / server.slots).take_slot()

    def fail_over(self, server: Server, failure: Failure) -> bool:
        """Marks the server as down if another can take its requests, and returns whether one can."""
        if not failure.transient or all(other.is_down for other in self._servers if other is not server):
            return False
        self._mark_down(server, f"{self.endpoints[server]}: {failure.cause}", failure.retry_after_s or 0)
        return True

    def close(self) -> None:
        for watcher in self._watchers.values():
            watcher.cancel()

    def _mark_down(self, server: Server, cause: str, pause_s: float = 0) -> None:
        if not server.is_down:
            server.is_down = True
            logger.warning(f"{cause}. That replica is set aside until it answers again.")
            self._watchers[server] = asyncio.create_task(self._watch_for_recovery(server, pause_s))

    async def _watch_for_recovery(self, server: Server, pause_s: float) -> None:
        from autoresearch_bench.llm.preflight import list_models

        await asyncio.sleep(pause_s)
        while server.is_down:
            await asyncio.sleep(_CHECK_EVERY_S)
            if isinstance(listing := await list_models(self.endpoints[server]), dict):
                # It may have come back with another model. That shows only where the lists name ours.
                server.is_down = self._is_listed and self._model.name not in listing
        server.wake_queues()
