"""What a sweep's commands share: the gateway, and the memory of the driver's machine."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

if TYPE_CHECKING:
    from autoresearch_bench.gateway.server import Gateway

logger = logging.getLogger(__name__)

_MB = 2**20
_EXPECTED = 500 * _MB
"""What a command is taken to need until it has started. The presets need up to 300 MB."""
_KEPT_FREE = 1024 * _MB
_LOOK_EVERY_S = 0.5


def available_memory() -> int:
    """Bytes. In a container, /proc tells of the whole machine, and the control group of our share."""
    available: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return min(
            available, int((group / "memory.max").read_text()) - int(used["anon"]) - int(used["shmem"])
        )
    return available


class Host:
    def __init__(self, available: Callable[[], int] = available_memory) -> None:
        self._available = available
        self._turn = asyncio.Lock()
        self._running = 0
        self._starting: set[object] = set()

    @cached_property
    def gateway(self) -> Gateway:
        # Its library is slow to import, and most sweeps have no command.
        from autoresearch_bench.gateway.server import Gateway

        return Gateway()

    @asynccontextmanager
    async def memory_for_one(self) -> AsyncIterator[Callable[[], None]]:
        """Waits until another command fits, or none is running. Commands start in the order of asking.

        Gives a function to call once the command has loaded, from when its memory shows as used.
        """
        async with self._turn:
            while self._running and self._available() < _KEPT_FREE + _EXPECTED * (len(self._starting) + 1):
                if not self._starting:
                    logger.warning("Memory is short, so some frameworks' runs wait until others have ended.")
                await asyncio.sleep(_LOOK_EVERY_S)
        self._running += 1
        self._starting.add(ticket := object())
        try:
            yield lambda: self._starting.discard(ticket)
        finally:
            self._running -= 1
            self._starting.discard(ticket)
