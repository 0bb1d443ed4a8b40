"""Hosts a sweep's frameworks. All that can refuse one is done before anything is spent."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from autoresearch_bench.engine.run import Run
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.frameworks.command import Command, command_of
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.guards import check_guards, guards_of_this_machine
from autoresearch_bench.frameworks.memory import MemoryQueue
from autoresearch_bench.frameworks.searcher import FrameworkSearcher
from autoresearch_bench.frameworks.workspace import workspace_files

if TYPE_CHECKING:
    from autoresearch_bench.gateway.server import Gateway


class FrameworkHost:
    """Makes a sweep's runs, and holds what its frameworks share: the gateway and the machine's memory.

    After `new_run`, call `install`, `start` and `close`. Without a framework, those three do nothing.
    """

    def __init__(self) -> None:
        self._memory = MemoryQueue()
        self._pending: dict[Run, Command] = {}
        """The frameworks' runs that have work left."""

    @cached_property
    def _gateway(self) -> Gateway:
        # Its library is slow to import, and most sweeps have no framework.
        from autoresearch_bench.gateway.server import Gateway

        return Gateway()

    def new_run(self, spec: RunSpec, directory: Path) -> Run:
        """Makes a run with the kind of searcher that its settings name."""
        if (command := command_of(spec.config.sampler)) is None:
            return Run(spec, directory)
        run = Run(
            spec, directory, lambda meter: FrameworkSearcher(meter, command, self._gateway, self._memory)
        )
        if not run.already_finished:
            self._pending[run] = command
        return run

    def install(self) -> None:
        """Installs the frameworks. It blocks, so that Ctrl-C can end a download."""
        for run, command in self._pending.items():
            workspace_files(run.spec, command)  # It refuses a file that has the name of one of ours.
            Environment(command).install()

    async def start(self) -> None:
        """Checks the machine's guards, and starts the gateway."""
        if self._pending:
            guards = await guards_of_this_machine()
            for run, command in self._pending.items():
                check_guards(guards, run.spec.config, command)
            await self._gateway.start()

    async def close(self) -> None:
        if self._pending:
            await self._gateway.close()
