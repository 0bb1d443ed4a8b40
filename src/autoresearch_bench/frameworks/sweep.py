"""The frameworks' part in a sweep. All that can refuse a command is done before anything is spent."""

from __future__ import annotations

from pathlib import Path

from autoresearch_bench.engine.run import Run
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.frameworks.command import command_of
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.guards import check_guards, guards_of_this_machine
from autoresearch_bench.frameworks.host import Host
from autoresearch_bench.frameworks.searcher import CommandRun
from autoresearch_bench.frameworks.workspace import files_of


class Frameworks:
    """Make the runs, then call `install`, `start` and `close`. Without a command, those three do nothing."""

    def __init__(self) -> None:
        self._host = Host()
        self._pending: list[CommandRun] = []

    def new_run(self, spec: RunSpec, directory: Path) -> Run:
        if (command := command_of(spec.config.sampler)) is None:
            return Run(spec, directory)
        run = CommandRun(spec, directory, command, self._host)
        if not run.already_finished:
            self._pending.append(run)
        return run

    def install(self) -> None:
        """It blocks, so that Ctrl-C can end a download."""
        for run in self._pending:
            files_of(run.spec, run.command)  # It refuses a file that has the name of one of ours.
            Environment(run.command).install()

    async def start(self) -> None:
        if self._pending:
            guards = await guards_of_this_machine()
            for run in self._pending:
                check_guards(guards, run.spec.config, run.command)
            await self._host.gateway.start()

    async def close(self) -> None:
        if self._pending:
            await self._host.gateway.close()
