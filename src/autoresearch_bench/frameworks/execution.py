"""One execution of a framework's command: it watches the process, and decides when it is over."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.workspace import Workspace
from autoresearch_bench.gateway.session import GatewaySession
from autoresearch_bench.sandbox.framework_process import SupervisedCommand
from autoresearch_bench.store.journal.records import CommandCpu, CommandStart

_POLL_S = 0.1


class Execution:
    """A framework's process, with the gateway session that answers it.

    With `replay`, it is not live until the framework has asked again for every reply in the journal. Until
    then nothing is bought, evaluated or written, so a replay that fails leaves the run as it was.
    """

    def __init__(
        self, meter: Meter, command: Command, process: SupervisedCommand, workspace: Workspace, replay: bool
    ) -> None:
        self.is_live = False
        self.session = GatewaySession(meter, replay, command.grace_s, self._before_trial)
        self._meter = meter
        self._command = command
        self._process = process
        self._workspace = workspace
        self._from_checkpoint = not replay
        self._quiet_s = 0.0
        self._stalled_s = 0.0
        """The part of that in which one of the framework's requests has been left waiting."""
        self._cpu_charged_s = 0.0

    async def run(self, on_answer: Callable[[], None]) -> str:
        """Starts the command, and serves its requests until it is over.

        Returns what ended it: a limit of the budget, one of `EARLY_ENDS`, or `diverged`.
        """
        from autoresearch_bench.gateway.server import serving  # Slow to import, and most sweeps need none.

        def answered() -> None:
            self._quiet_s = self._stalled_s = 0
            on_answer()

        self.session.on_answer, is_interrupted = answered, False
        async with serving(self.session, self._process.listener) as (url, token):
            try:
                self._process.run(
                    {
                        "arguments": self._command.command,
                        "folder": str(self._workspace.path),
                        "environment": self._workspace.environment(url, token),
                        "readable": self._workspace.readable(),
                        "memory_mb": self._command.max_memory_mb,
                    }
                )
                return await self._watch()
            except asyncio.CancelledError:
                is_interrupted = True
                raise
            finally:
                # Before its connections close, or it might save that error in its checkpoint.
                await self._process.stop()
                await self.session.close(at_once=is_interrupted)

    async def _watch(self) -> str:
        while True:
            self._go_live_once_replayed()
            if self.session.fault:
                raise self.session.fault
            if reason := self._end_reason():
                return (self.is_live and self._meter.gate.ended_by()) or reason
            await asyncio.sleep(_POLL_S)
            # Counts polls, so that a suspended driver does not time the framework out.
            if self.session.is_busy:
                self._quiet_s = self._stalled_s = 0
            else:
                self._quiet_s += _POLL_S
                self._stalled_s += _POLL_S if self.session.is_stalled else 0

    def charge_cpu(self, index: int) -> None:
        """Charges the framework's CPU time since the previous charge to this trial."""
        if (cpu_s := round(self._process.cpu_s - self._cpu_charged_s, 3)) > 0:
            self._meter.journal.append(CommandCpu(time.time(), index, cpu_s))
            self._cpu_charged_s += cpu_s

    def _end_reason(self) -> str | None:
        process, command, gate = self._process, self._command, self._meter.gate
        if process.ended:
            if process.out_of_memory:
                return "memory_cap"
            if process.exit_status is None:
                raise InfrastructureError(
                    "The command's supervisor was killed. Is the machine out of memory?"
                )
            return "crashed" if process.exit_status else "exited"
        if self.is_live and (limit := gate.ended_by("candidate")):
            return limit
        charged_s = sum(self._meter.journal.command_cpu.values()) if self.is_live else 0
        if charged_s + process.cpu_s - self._cpu_charged_s > command.max_cpu_s:
            return "cpu_cap"
        # One request waits for good. Others may still come that do not depend on it.
        if self._stalled_s > command.grace_s:
            return gate.ended_by() if self.is_live else "diverged"
        return "silent" if self._quiet_s > command.silence_s else None

    def _go_live_once_replayed(self) -> None:
        if not self.is_live and not self.session.unreplayed:
            self.is_live = True
            self._cpu_charged_s = self._process.cpu_s  # What a replay repeats was charged the first time.
            self._workspace.discard_earlier()
            packages, guards = Environment(self._command).packages(), self._process.guards
            self._meter.journal.append(CommandStart(time.time(), packages, guards, self._from_checkpoint))

    def _before_trial(self) -> None:
        self._go_live_once_replayed()
        self.charge_cpu(self._meter.ledger.trials)
