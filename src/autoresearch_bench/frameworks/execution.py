"""One execution of a framework's command, as the driver sees it, on whichever node the command runs."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.core import DEFAULT_MODEL, BenchError, InfrastructureError
from autoresearch_bench.engine import Meter
from autoresearch_bench.frameworks.admission import check_guards
from autoresearch_bench.frameworks.faults import check_disk
from autoresearch_bench.frameworks.placement import Seat
from autoresearch_bench.frameworks.runner import Job, Setup, Status
from autoresearch_bench.frameworks.workspace import Workspace
from autoresearch_bench.gateway import Dispatcher, GatewaySession
from autoresearch_bench.store import CommandCpu, CommandStart

_POLL_S = 0.1
_AFTER_INTERRUPT_S = 5
"""How long to wait for a node then. The cause may be that Ray's head is gone."""


class Execution:
    """A framework's process, with the gateway session that answers it.

    With `replay`, it is not live until the framework has asked again for every reply in the journal. Until
    then nothing is bought, evaluated or written, so a replay that fails leaves the run as it was.
    """

    def __init__(self, meter: Meter, seat: Seat, workspace: Workspace, replay: bool) -> None:
        command = seat.command
        self.status = Status()
        self.is_live = False
        # An agent scores its programs before it asks again, and would keep an empty reply for good.
        grace_s = None if command.needs.api else command.grace_s
        self.session = GatewaySession(meter, replay, grace_s, self._before_trial)
        self._meter = meter
        self._command = command
        self._seat = seat
        self._setup: Setup
        self._is_interrupted = False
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

        def answered() -> None:
            self._quiet_s = self._stalled_s = 0
            on_answer()

        self.session.on_answer, runner = answered, self._seat.runner
        async with self._seat.folder(self._fail) as folder:
            try:
                self._setup = await runner.open(self._job(folder))
                check_guards(self._setup.guards, self._meter.spec.config, self._command, self._seat.node)
                return await self._serve()
            except asyncio.CancelledError:
                self._is_interrupted = True
                raise
            finally:
                await self._wind_up(runner.close())

    def _job(self, folder: Path) -> Job:
        config, starts = self._meter.spec.config, len(self._meter.journal.command_starts)
        context = self._command.needs.context or self._meter.services.models[DEFAULT_MODEL].context
        lock = self._meter.spec.problem.evaluator.lock if self._command.agent else None
        return Job(self._command, folder, self.session.model_name, config.seed, context, starts, lock)

    async def _serve(self) -> str:
        await self._seat.runner.start()
        dispatcher = Dispatcher(self.session, self._seat.runner.answer)
        relaying = asyncio.create_task(self._relay(dispatcher))
        try:
            return await self._watch()
        except asyncio.CancelledError:
            self._is_interrupted = True
            raise
        finally:
            relaying.cancel()
            try:
                await self._wind_up(self._stop())
            finally:
                # If the node was lost, this journals the replies that are on their way, for the next one.
                await self.session.close(at_once=self._is_interrupted)
                await dispatcher.close()

    async def _relay(self, dispatcher: Dispatcher) -> None:
        try:
            while not self.status.ended:
                events, self.status = await self._seat.runner.poll()
                await dispatcher.dispatch(events)
        except Exception as fault:
            self._fail(fault)

    async def _stop(self) -> None:
        self.status = await self._seat.runner.stop()

    async def _wind_up(self, step: Awaitable[None]) -> None:
        """Awaits a last step on the node. After an interrupt, no fault there may take its place."""
        if not self._is_interrupted:
            await step
            return
        with suppress(BenchError, asyncio.TimeoutError):
            await asyncio.wait_for(step, _AFTER_INTERRUPT_S)

    def _fail(self, fault: Exception) -> None:
        self.session.fault = self.session.fault or fault

    async def _watch(self) -> str:
        while True:
            self._go_live_once_replayed()
            if self.session.fault:
                raise self.session.fault
            check_disk(self._meter.journal.directory)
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
        if (cpu_s := round(self.status.cpu_s - self._cpu_charged_s, 3)) > 0:
            self._meter.journal.append(CommandCpu(time.time(), index, cpu_s))
            self._cpu_charged_s += cpu_s

    def _end_reason(self) -> str | None:
        process, command, gate = self.status, self._command, self._meter.gate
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
            self._cpu_charged_s = self.status.cpu_s  # What a replay repeats was charged the first time.
            self._workspace.discard_earlier()
            (guards, packages), node = self._setup, self._seat.node
            self._meter.journal.append(
                CommandStart(time.time(), packages, guards, self._from_checkpoint, node)
            )

    def _before_trial(self) -> None:
        self._go_live_once_replayed()
        self.charge_cpu(self._meter.ledger.trials)
