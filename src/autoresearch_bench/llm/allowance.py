"""Keeps the probes of a launch's checks within what its runs may still be billed."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Reply
from autoresearch_bench.llm.failures import Failure


class ProbeAllowance:
    """Sends probes until they have used up the room. A check that gets no probe is left to the runs."""

    def __init__(self, room: Callable[[], dict[str, float]] = dict) -> None:
        """`room` gives the `tokens` and `usd` that may be billed, if limited. Only a probe calls it."""
        self._room = cache(room)
        self._spent = {"tokens": 0.0, "usd": 0.0}
        self._lock = asyncio.Lock()

    async def send(
        self, model: ModelConfig, probe: Callable[[], Awaitable[Reply | Failure]]
    ) -> Reply | Failure | None:
        """Returns None if there is no room. Under a limit, probes take turns, so only one can cross it."""
        if not (room := self._room()):
            return await probe()
        async with self._lock:
            if any(self._spent[unit] >= amount for unit, amount in room.items()):
                return None
            result = await probe()
            if usage := result.billed if isinstance(result, Failure) else result:
                self._spent["tokens"] += usage.total_tokens or 0
                self._spent["usd"] += model.cost(usage) or 0
            return result
