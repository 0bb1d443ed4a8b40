"""Where a framework's command runs: beside the driver, or as an actor on one of a cluster's nodes."""

import asyncio
import logging
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext, suppress
from pathlib import Path
from typing import Protocol

from autoresearch_bench.config import ClusterConfig
from autoresearch_bench.core import ActorHost, BenchError, Reservation, digest
from autoresearch_bench.frameworks.admission import MemoryQueue
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.masks import Masks
from autoresearch_bench.frameworks.mirror import (
    MAX_DEPTH,
    MAX_ENTRIES,
    MAX_MB,
    Original,
    apply_patch,
    in_thread,
)
from autoresearch_bench.frameworks.node_runner import CHUNK, Installation, NodeRunner
from autoresearch_bench.frameworks.runner import CommandRunner
from autoresearch_bench.frameworks.workspace import LOG, WORKSPACE
from autoresearch_bench.runtime import writing

logger = logging.getLogger(__name__)

_COPY_EVERY_S = 1.0
_PAUSE_PER_COPY_S = 5
"""For each second that a copy took, so that a large folder does not keep the network busy."""
_LAST_COPY_S = 5
"""How long an interrupt waits for it."""


class Seat(Protocol):
    """A place where one run's command may run, any number of times."""

    runner: CommandRunner
    command: Command
    """With the paths that its forks have there."""
    node: str | None
    masks: Masks | None
    """Those that the run's folder has in place of secrets. None if the command can see no secret."""

    def on_loaded(self) -> None:
        """Says that the command has started, and so has taken most of the memory that it will."""

    def folder(self, on_fault: Callable[[Exception], None]) -> AbstractAsyncContextManager[Path]:
        """Yields the folder there that holds the workspace. The run's own has its changes afterwards."""


class Placement(Protocol):
    def seat(
        self, name: str, installed: Installation, run_folder: Path, masks: Masks | None
    ) -> AbstractAsyncContextManager[Seat]:
        """Waits until there is room for the framework of this name."""


class ThisMachine:
    """Runs commands from the driver's process, as free memory allows.

    With one node there is nothing to place. An actor would only take memory, and an evaluation's core.
    A command works in its run's own folder, whose checkpoints no kill can lose, unless it can see a secret.
    Then it works in a temporary folder, as on a node.
    """

    def __init__(self) -> None:
        self._memory = MemoryQueue()

    @asynccontextmanager
    async def seat(
        self, name: str, installed: Installation, run_folder: Path, masks: Masks | None
    ) -> AsyncIterator[Seat]:
        async with self._memory.admit() as on_loaded:
            if masks is None:
                yield _DirectSeat(installed.command, run_folder, on_loaded)
                return
            runner = NodeRunner()
            try:
                yield _MirroredSeat(runner, installed.command, None, run_folder, masks, on_loaded)
            finally:
                await runner.remove_folder()


class _DirectSeat:
    def __init__(self, command: Command, run_folder: Path, on_loaded: Callable[[], None]) -> None:
        self.runner = CommandRunner()
        self.command = command
        self.node: str | None = None
        self.masks: Masks | None = None
        self._run_folder = run_folder
        self._on_loaded = on_loaded

    def on_loaded(self) -> None:
        self._on_loaded()

    def folder(self, on_fault: Callable[[Exception], None]) -> AbstractAsyncContextManager[Path]:
        return nullcontext(self._run_folder)


class AnyNode:
    """Runs each command in an actor that reserves its cores and memory."""

    def __init__(self, host: ActorHost, config: ClusterConfig) -> None:
        self._host = host
        self._config = config

    @asynccontextmanager
    async def seat(
        self, name: str, installed: Installation, run_folder: Path, masks: Masks | None
    ) -> AsyncIterator[Seat]:
        config, command = self._config, installed.command
        cpus = config.agent_cpus if command.agent else config.framework_cpus
        wanted = Reservation(name, digest(command.model_dump_json()), cpus, config.framework_memory_mb)

        async def install(runner: NodeRunner) -> None:
            nonlocal command
            command = await runner.install(installed)

        async with self._host.actor(NodeRunner, wanted, install) as (runner, node):
            yield _MirroredSeat(runner, command, node, run_folder, masks, lambda: None)


class _MirroredSeat:
    """The command works in a temporary folder, of which the run's folder is a copy without secrets."""

    def __init__(
        self,
        runner: NodeRunner,
        command: Command,
        node: str | None,
        run_folder: Path,
        masks: Masks | None,
        on_loaded: Callable[[], None],
    ) -> None:
        self.runner: CommandRunner = runner
        self.command = command
        self.node = node
        self.masks = masks
        self._masks = masks or Masks({})
        self._remote = runner
        self._run_folder = run_folder
        self._on_loaded = on_loaded
        self._log_copied = 0
        self._log_filter = self._masks.hiding()
        self._has_warned = False

    def on_loaded(self) -> None:
        self._on_loaded()

    @asynccontextmanager
    async def folder(self, on_fault: Callable[[Exception], None]) -> AsyncIterator[Path]:
        there = await self._remote.make_folder(digest(str(self._run_folder)))
        await self._send_workspace()
        self._log_copied, is_over = 0, asyncio.Event()
        copying = asyncio.create_task(self._keep_copying(is_over, on_fault))
        try:
            yield there
        except BaseException as error:
            is_over.set()
            with suppress(BenchError, asyncio.TimeoutError):
                await asyncio.wait_for(copying, None if isinstance(error, Exception) else _LAST_COPY_S)
            raise
        is_over.set()
        await copying

    async def _send_workspace(self) -> None:
        with writing(self._run_folder), tempfile.TemporaryFile(dir=self._run_folder) as patch:
            await in_thread(Original(self._run_folder / WORKSPACE).write_patch, patch)
            patch.seek(0)
            restoring = self._masks.restoring()
            while chunk := patch.read(CHUNK):
                await self._remote.write_patch(restoring.feed(chunk))
            await self._remote.write_patch(restoring.end())
        await self._remote.apply_patch(self.command.config)

    async def _keep_copying(self, is_over: asyncio.Event, on_fault: Callable[[Exception], None]) -> None:
        """Copies the folder back until the command is over, then once more, and removes it from the node."""
        pause_s, is_last = _COPY_EVERY_S, False
        try:
            while not is_last:
                with suppress(asyncio.TimeoutError):
                    await asyncio.wait_for(is_over.wait(), pause_s)
                is_last, started = is_over.is_set(), time.monotonic()
                await self._copy_back(is_last)
                pause_s = max(_COPY_EVERY_S, _PAUSE_PER_COPY_S * (time.monotonic() - started))
            await self._remote.remove_folder()
        except Exception as fault:
            on_fault(fault)
            raise

    async def _copy_back(self, is_last: bool) -> None:
        """A patch is applied only once it is whole, so a node that dies leaves the state before it."""
        patch_size, log_size, left_out = await self._remote.make_patch()
        with writing(self._run_folder), tempfile.TemporaryFile(dir=self._run_folder) as patch:
            hiding = self._masks.hiding()
            async for chunk in _chunks(self._remote.read_patch, 0, patch_size):
                patch.write(hiding.feed(chunk))
            patch.write(hiding.end())
            patch.seek(0)
            await in_thread(apply_patch, patch, self._run_folder / WORKSPACE)
            with (self._run_folder / LOG).open("ab") as log:
                async for chunk in _chunks(self._remote.read_log, self._log_copied, log_size):
                    self._log_copied += len(chunk)
                    log.write(self._log_filter.feed(chunk))
                if is_last:
                    log.write(self._log_filter.end())
        if left_out and not self._has_warned:
            self._has_warned = True
            logger.warning(
                f"The workspace of {self._run_folder.name} is past the limit of {MAX_MB} MB, {MAX_ENTRIES:,} "
                f"entries or {MAX_DEPTH} levels. Some of it is not copied back, such as {left_out!r}."
            )


async def _chunks(read: Callable[[int], Awaitable[bytes]], start: int, end: int) -> AsyncIterator[bytes]:
    while start < end and (chunk := await read(start)):
        start += len(chunk)
        yield chunk
        await asyncio.sleep(0)  # A runner in this process never waits, and other runs must go on.
