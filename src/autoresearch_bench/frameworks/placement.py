"""Where a framework's command runs: beside the driver, or as an actor on one of a cluster's nodes."""

from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from autoresearch_bench.config import ClusterConfig
from autoresearch_bench.core import ActorHost, Reservation, digest
from autoresearch_bench.frameworks.admission import MemoryQueue
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.masks import Masks
from autoresearch_bench.frameworks.mirrored_seat import MirroredSeat
from autoresearch_bench.frameworks.node_runner import Installation, NodeRunner
from autoresearch_bench.frameworks.runner import CommandRunner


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
                yield MirroredSeat(runner, installed.command, None, run_folder, masks, on_loaded)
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
            yield MirroredSeat(runner, command, node, run_folder, masks, lambda: None)
