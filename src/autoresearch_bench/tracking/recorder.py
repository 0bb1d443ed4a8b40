"""Keeps MLflow in step with the journals, from a process of its own, which recording.py runs.

The driver then neither imports MLflow nor waits for it, and can leave a store that hangs.
"""

import asyncio
import json
import logging
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.config import RunConfig
from autoresearch_bench.runtime import PIPE, ChildProcess, python_calling

logger = logging.getLogger(__name__)

_TIMEOUT_S = 90
"""A process that reports no progress for this long is waiting on a store that hangs."""


class Recorder:
    """The driver's end of the recording process.

    `reviewer` names, as `module:function`, what that process calls to check the finished sweep's trends.
    """

    def __init__(self, uri: str, config: RunConfig, sweep_id: str, reviewer: str) -> None:
        self.regressions: list[str] = []
        self.complete = False
        """Whether the store has everything."""
        self._setup = {
            "uri": uri,
            "experiment": config.tracking.experiment,
            "sweep_id": sweep_id,
            "trend": config.trend.model_dump(mode="json"),
            "reviewer": reviewer,
        }
        self._progress = asyncio.Event()
        self._process: ChildProcess | None = None
        self._stdin: asyncio.WriteTransport | None = None
        self._listener: asyncio.Task[None] | None = None

    async def prepare(self) -> None:
        """Starts the process, which loads MLflow and touches no store until `start`."""
        command = python_calling("autoresearch_bench.tracking.recording", "main")
        self._process = ChildProcess(command, stdin=PIPE, stdout=PIPE)
        stdout, self._stdin = await self._process.open_streams(2**24)
        self._listener = asyncio.create_task(self._listen(stdout))

    async def start(self) -> None:
        if self._process is None:
            await self.prepare()
        self._send(**self._setup)

    def changed(self, directory: Path) -> None:
        self._send(changed=str(directory))

    def ended(self, directory: Path) -> None:
        """Reports that the run's result files are written, and can be uploaded."""
        self._send(ended=str(directory))

    async def finish(self, figures: dict[str, float], run_ids: list[str], *, review: bool) -> None:
        """Logs the sweep's figures on its runs, and waits for as long as the process makes progress."""
        self._send(finish={"figures": figures, "run_ids": run_ids, "review": review})
        with suppress(asyncio.TimeoutError):
            while self._listener and not self._listener.done():
                self._progress.clear()
                await asyncio.wait_for(self._progress.wait(), _TIMEOUT_S)

    async def close(self) -> None:
        if self._process:
            self._process.stop()
        if self._stdin and self._listener:
            self._stdin.close()
            await self._listener

    def _send(self, **message: object) -> None:
        if self._stdin and not self._stdin.is_closing():
            self._stdin.write(json.dumps(message).encode() + b"\n")

    async def _listen(self, stdout: asyncio.StreamReader) -> None:
        try:
            async for line in stdout:
                message = json.loads(line) if line.endswith(b"\n") else {}
                self._progress.set()
                self.complete = message.get("complete", self.complete)
                self.regressions = message.get("regressions", self.regressions)
                if "warning" in message:
                    logger.warning(message["warning"])
        finally:
            self._progress.set()
