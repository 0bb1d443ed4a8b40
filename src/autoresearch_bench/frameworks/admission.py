"""What the machine must have before a framework starts: the guards that confine it, and free memory."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import psutil

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import BenchError
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.sandbox import GUARDS, REQUIRED_GUARDS, remedy

logger = logging.getLogger(__name__)


_WITHOUT = {
    "files": "read and change your files, the evaluator too",
    "network": "reach other hosts",
    "syscalls": "use every system call",
    "signals": "signal your other processes",
    "cleanup": "leave processes behind",
}


_MB = 2**20
_EXPECTED = 500 * _MB
"""What a framework is taken to need until it has started. The presets need up to 300 MB."""
_KEPT_FREE = 1024 * _MB
_POLL_S = 0.5


def check_guards(active: Sequence[str], config: RunConfig, command: Command, node: str | None = None) -> None:
    """Raises `BenchError` unless the `active` guards suffice, or the user consents to do without."""
    if not (risks := [_WITHOUT[guard] for guard in GUARDS if guard not in active]):
        return
    machine = f"Node {node}" if node else "This machine"
    lack = f"{machine} cannot confine `{config.sampler.name}`, so it could {'; '.join(risks)}."
    if config.evaluation.require_confinement:
        raise BenchError(f"{lack} evaluation.require_confinement forbids that.")
    if guards_to_waive(active, command) and not config.evaluation.allow_unconfined:
        why = " It runs shell commands that the model writes." if command.agent else ""
        raise BenchError(
            f"{lack}{why} {remedy()} Or, to accept that, as in a container that holds nothing of value, "
            "set evaluation.allow_unconfined=true, or sampler.allow_unconfined=true for the framework alone."
        )
    logger.warning(lack)


def guards_to_waive(active: Sequence[str], command: Command) -> list[str]:
    """Returns the missing guards that the command needs, unless its own settings give consent."""
    # Only an agent runs what the model writes. Other frameworks may do without a network namespace.
    needed = REQUIRED_GUARDS if command.agent else ["files"]
    return [] if command.allow_unconfined else [guard for guard in needed if guard not in active]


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
