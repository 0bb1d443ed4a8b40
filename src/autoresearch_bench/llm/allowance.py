"""Keeps the probes of a launch's checks within what its runs may still be billed."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Reply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure

Probe = Callable[[Endpoint, dict[str, Any]], Awaitable[Reply | Failure | None]]
"""Sends a check's request once. It returns None if the allowance has no room for it."""


class ProbeAllowance:
    """Sends probes until they have used up the room. A check that gets no probe is left to the runs."""

    def __init__(self, room: Callable[[], dict[str, float]] = dict) -> None:
        """`room` gives the `tokens` and `usd` that may be billed, if limited. Only a probe calls it."""
        self._room = cache(room)
        self._spent = {"tokens": 0.0, "usd": 0.0}
        self._is_closed = False
        """A probe failed at a cost, or hid its cost. Only a run can go on from there within its bound."""
        self._lock = asyncio.Lock()

    async def send(
        self, model: ModelConfig, probe: Callable[[], Awaitable[Reply | Failure]]
    ) -> Reply | Failure | None:
        """Returns None if there is no room. Under a limit, probes take turns, so only one can cross it."""
        if not (room := self._room()):
            return await probe()
        async with self._lock:
            if self._is_closed or any(self._spent[unit] >= amount for unit, amount in room.items()):
                return None
            result = await probe()
            if usage := usage_of(result):
                self._spent["tokens"] += usage.total_tokens or 0
                self._spent["usd"] += model.cost(usage) or 0
                self._is_closed = isinstance(result, Failure) or not usage.total_tokens
            return result


def usage_of(result: Reply | Failure | None) -> Reply | None:
    """Returns what a probe may have been billed, or None if it was free or was not sent."""
    if isinstance(result, Failure):
        return result.usage
    return result if result and result.finish_reason != "context_overflow" else None
