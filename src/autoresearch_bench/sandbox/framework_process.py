"""The host's end of a framework's monitor. inside/framework_monitor.py states the protocol."""

import asyncio
import json
import os
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from autoresearch_bench.core import InfrastructureError
from autoresearch_bench.runtime import writing
from autoresearch_bench.sandbox import workspace
from autoresearch_bench.sandbox.launcher import STOP_GRACE_S, launch


class SupervisedCommand:
    """A framework's confined command. Its guards are known before it runs."""

    def __init__(
        self,
        listener: socket.socket,
        guards: list[str],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self.listener = listener
        self.guards = guards
        self.cpu_s = 0.0
        self.exit_status: int | None = None
        """None unless the command ended by itself. A signal's number is negated."""
        self.out_of_memory = False
        self._writer = writer
        self._reports = asyncio.create_task(self._read_reports(reader))

    @property
    def ended(self) -> bool:
        """Whether all its processes have ended."""
        return self._reports.done()

    def run(self, job: Mapping[str, Any]) -> None:
        self._writer.write(json.dumps(job).encode() + b"\n")

    async def stop(self) -> None:
        with suppress(OSError):
            self._writer.write_eof()
        await asyncio.shield(self._reports)

    async def _read_reports(self, reader: asyncio.StreamReader) -> None:
        with suppress(ConnectionError):
            async for line in reader:
                report = json.loads(line)
                self.cpu_s = max(self.cpu_s, report["cpu_s"])
                self.exit_status = report.get("exit_status")
                self.out_of_memory = report.get("out_of_memory", False)


@asynccontextmanager
async def supervised(
    log: Path, *, is_agent: bool = False, starts: int = 0, host_folder: Path | None = None
) -> AsyncIterator[SupervisedCommand]:
    """Prepares a confined command, whose processes all end with the block. It prints to the end of `log`.

    `starts` is how often the run's command has been started before. `host_folder` is removed if this
    process is killed.
    """
    with ExitStack() as owned:
        with writing(log), log.open("ab") as output:
            root = owned.enter_context(workspace.temporary_root())
            settings = {"root": str(root), "is_agent": is_agent, "starts": starts}
            supervisor, ours = launch(
                "framework_monitor", settings, stderr=output, env={}, host_folder=host_folder
            )
        owned.enter_context(ours)
        try:
            listener = owned.enter_context(await _receive_listener(ours, log))
            reader, writer = await asyncio.open_unix_connection(sock=ours)
            owned.callback(writer.close)
            command = SupervisedCommand(listener, json.loads(await reader.readline()), reader, writer)
            try:
                yield command
            finally:
                await command.stop()
        finally:
            with suppress(OSError):
                ours.shutdown(socket.SHUT_RDWR)
            await asyncio.to_thread(supervisor.stop, STOP_GRACE_S)


async def _receive_listener(control: socket.socket, log: Path) -> socket.socket:
    _, descriptors, _, _ = await asyncio.to_thread(socket.recv_fds, control, 1, 1)
    if not descriptors:
        raise InfrastructureError(f"The command's supervisor did not start:\n{end_of(log)}")
    os.set_inheritable(descriptors[0], False)
    return socket.socket(fileno=descriptors[0])


def end_of(log: Path, size: int = 2000) -> str:
    with suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - size))
        return file.read(size).decode(errors="replace").strip()
    return ""
