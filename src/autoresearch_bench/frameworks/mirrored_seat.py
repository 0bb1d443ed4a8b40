"""A place for a command that works in a temporary folder, of which its run's folder is a masked copy."""

import asyncio
import logging
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, digest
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
from autoresearch_bench.frameworks.node_runner import CHUNK, NodeRunner
from autoresearch_bench.frameworks.runner import CommandRunner
from autoresearch_bench.frameworks.workspace import LOG, WORKSPACE
from autoresearch_bench.runtime import writing

logger = logging.getLogger(__name__)

_COPY_EVERY_S = 1.0
_PAUSE_PER_COPY_S = 5
"""For each second that a copy took, so that a large folder does not keep the network busy."""
_LAST_COPY_S = 5
"""How long an interrupt waits for it."""


class MirroredSeat:
    """A `Seat` whose runner gets the workspace with its secrets, and whose changes come back without them."""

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
