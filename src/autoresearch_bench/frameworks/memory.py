"""Starts a sweep's frameworks only as the memory of the driver's machine allows."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

logger = logging.getLogger(__name__)

_MB = 2**20
_EXPECTED = 500 * _MB
"""What a framework is taken to need until it has started. The presets need up to 300 MB."""
_KEPT_FREE = 1024 * _MB
_POLL_S = 0.5


def available_memory() -> int:
    """The free memory in bytes. In a container, that is the control group's share and not the machine's."""
    available: int = psutil.virtual_memory().available
    with suppress(OSError, ValueError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        return min(
            available, int((group / "memory.max").read_text()) - int(used["anon"]) - int(used["shmem"])
        )
    return available


class MemoryQueue:
    """Admits frameworks in the order of asking."""

    def __init__(self, available: Callable[[], int] = available_memory) -> None:
        self._available = available
        self._turn = asyncio.Lock()
        self._running = 0
        self._starting: set[object] = set()

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[Callable[[], None]]:
        """Waits until another framework fits, or none is running.

        Yields a function to call once the framework has loaded, from when its memory shows as used.
        """
        async with self._turn:
            while self._running and self._available() < _KEPT_FREE + _EXPECTED * (len(self._starting) + 1):
                if not self._starting:
                    logger.warning("Memory is short, so some frameworks' runs wait until others have ended.")
                await asyncio.sleep(_POLL_S)
        self._running += 1
        self._starting.add(ticket := object())
        try:
            yield lambda: self._starting.discard(ticket)
        finally:
            self._running -= 1
            self._starting.discard(ticket)
