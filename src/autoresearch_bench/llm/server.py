"""Counts the requests in flight on one model server, for all the runs of a sweep."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from typing import Any

from autoresearch_bench.core import Account, Reply, Waste
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure

Send = Callable[[Endpoint, dict[str, Any], float], Awaitable[Reply | Failure]]
"""Makes one attempt at a request, given its endpoint, its body and its timeout in seconds."""


class Unwanted(Exception):
    """The request is no longer wanted, so nothing was sent."""


async def send_on_account(
    send: Callable[[], Awaitable[Reply | Failure]], account: Account, cause: Waste
) -> Reply | Failure:
    """Makes one attempt, and settles it if it fails. All that a run's calls send goes through here."""
    while await account.reserve():
        if isinstance(result := await send(), Reply):
            return result
        account.settle(cause, result.usage)
        if result.kind != "lost":
            return result
    raise Unwanted


class Server:
    """A model server's slots, each of which holds one request, and how busy they have been."""

    def __init__(self, url: str, slots: int) -> None:
        self.url = url
        self.slots = slots
        self.in_flight = 0
        self.is_down = False
        """It has failed, and gets no request while another replica works."""
        self.on_free: list[Callable[[], None]] = []
        """The queues that wait for its slots."""
        self.busy_slot_seconds = 0.0
        self.first_request_at: float | None = None
        self.last_change_at = 0.0

    def take_slot(self) -> Server | None:
        if self.in_flight >= self.slots:
            return None
        self._count(+1)
        return self

    def release(self) -> None:
        self._count(-1)
        self.wake_queues()

    def wake_queues(self) -> None:
        """Offers free slots to the queues. Each goes first in turn, so that no model starves another."""
        self.on_free.append(self.on_free.pop(0))
        for serve in self.on_free:
            serve()

    def _count(self, change: int) -> None:
        now = time.monotonic()
        if self.first_request_at is None:
            self.first_request_at = now
        self.busy_slot_seconds += self.in_flight * (now - self.last_change_at)
        self.last_change_at = now
        self.in_flight += change
