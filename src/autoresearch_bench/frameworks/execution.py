"""One execution of a framework's command: it watches the process, and decides when it is over."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.gateway.session import GatewaySession
from autoresearch_bench.sandbox.framework_process import SupervisedCommand
from autoresearch_bench.store.journal.records import CommandCpu

_POLL_S = 0.1


class Execution:
    """A framework's process, with the gateway session that answers it.

    With `replay`, it is not live until the framework has asked again for every reply in the journal. Until
    then nothing is bought, evaluated or written, so a replay that fails leaves the run as it was.
    """

    def __init__(
        self,
        meter: Meter,
        command: Command,
        process: SupervisedCommand,
        *,
        replay: bool,
        on_live: Callable[[], None],
        on_answer: Callable[[], None],
    ) -> None:
        self.is_live = False
        self.session = GatewaySession(
            meter,
            replay=replay,
            grace_s=command.grace_s,
            before_trial=self._before_trial,
            on_answer=self._answered,
        )
        self._meter = meter
        self._command = command
        self._process = process
        self._on_live = on_live
        self._on_answer = on_answer
        self._quiet_s = 0.0
        self._stalled_s = 0.0
        """The part of that in which one of the framework's requests has been left waiting."""
        self._cpu_charged_s = 0.0

    async def watch(self) -> str:
        """Returns what ends the execution: a limit of the budget, one of `EARLY_ENDS`, or `diverged`."""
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
            self._on_live()

    def _before_trial(self) -> None:
        self._go_live_once_replayed()
        self.charge_cpu(self._meter.ledger.trials)

    def _answered(self) -> None:
        self._quiet_s = self._stalled_s = 0
        self._on_answer()
