"""Keeps MLflow in step with the journals, from a process of its own.

The driver then neither imports MLflow nor waits for it, and a store that hangs can be left behind.
"""

from __future__ import annotations

import asyncio
import json
import logging
import os
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.runtime.processes import python_calling

logger = logging.getLogger(__name__)

_SILENCE_S = 90
"""A recorder that reports no progress for this long is waiting on a store that hangs."""


class Recorder:
    def __init__(self, uri: str, config: RunConfig, sweep_id: str) -> None:
        self.regressions: list[str] = []
        self.complete = False
        """Whether the store has everything."""
        self._setup = {
            "uri": uri,
            "experiment": config.tracking.experiment,
            "sweep_id": sweep_id,
            "trend": config.trend.model_dump(mode="json"),
        }
        self._progress = asyncio.Event()
        self._process: asyncio.subprocess.Process | None = None
        self._listener: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        """Starts the process, which loads MLflow and touches no store until `start`."""
        self._process = await asyncio.create_subprocess_exec(
            *python_calling("autoresearch_bench.tracking.recording", "main"),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            limit=2**24,
            # Ctrl-C is the driver's to handle.
            start_new_session=True,
        )
        self._listener = asyncio.create_task(self._listen(self._process))

    async def start(self) -> None:
        if self._process is None:
            await self.prepare()
        self._send(self._setup)

    def changed(self, directory: Path) -> None:
        self._send({"changed": str(directory)})

    def ended(self, directory: Path) -> None:
        """The run's views are written, so they can be uploaded."""
        self._send({"ended": str(directory)})

    async def finish(self, figures: dict[str, float], run_ids: list[str], *, review: bool) -> None:
        self._send({"finish": {"figures": figures, "run_ids": run_ids, "review": review}})
        with suppress(asyncio.TimeoutError):
            while self._listener and not self._listener.done():
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), _SILENCE_S)

    async def close(self) -> None:
        if self._process and self._listener:
            # Not `Process.kill`: that reaps a child which has just ended, and asyncio then warns of its loss.
            if self._process.returncode is None:
                with suppress(ProcessLookupError):
                    os.kill(self._process.pid, signal.SIGKILL)
            await self._process.wait()
            await self._listener

    def _send(self, message: dict[str, Any]) -> None:
        if self._process and self._process.stdin and not self._process.stdin.is_closing():
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout
        try:
            async for line in process.stdout:
                message = json.loads(line) if line.endswith(b"\n") else {}
                self._progress.set()
                self.complete = message.get("complete", self.complete)
                self.regressions = message.get("regressions", self.regressions)
                if "warning" in message:
                    logger.warning(message["warning"])
        finally:
            self._progress.set()
