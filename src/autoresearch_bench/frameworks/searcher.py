"""The searcher for a framework: it runs its command against the gateway, by replay or from a checkpoint."""

import asyncio
import logging
import shlex
import time
from collections.abc import Callable

from autoresearch_bench.core import DEFAULT_MODEL, INITIAL, BenchError, InfrastructureError
from autoresearch_bench.engine import Meter
from autoresearch_bench.frameworks.admission import MemoryQueue, check_guards
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.faults import check_disk, check_early_end
from autoresearch_bench.frameworks.workspace import Workspace
from autoresearch_bench.gateway import GatewaySession
from autoresearch_bench.sandbox import SupervisedCommand, end_of, supervised
from autoresearch_bench.store import EARLY_ENDS, CommandCpu, CommandEnd, CommandStart

logger = logging.getLogger(__name__)


LOG = "command.log"
_POLL_S = 0.1


class FrameworkSearcher:
    """A `Searcher` whose trials are the requests of a framework's command."""

    def __init__(self, meter: Meter, command: Command, memory: MemoryQueue) -> None:
        self._meter = meter
        self._command = command
        self._memory = memory
        self._name = meter.spec.config.sampler.name
        self._journal = journal = meter.journal
        self._log = journal.directory / LOG
        self._workspace = Workspace(meter.spec, command, journal.directory)
        self._trials_stored = max(
            journal.end.trials if journal.end else 0, max(journal.completed, default=INITIAL) + 1
        )
        """How many the run has had. The ledger stops short of that if a line was deleted from the journal."""

    def replay(self) -> None:
        """Fills the ledger. The framework itself can be replayed only by running it, in `search`."""
        self._meter.update_ledger()

    async def search(self, on_progress: Callable[[], None]) -> str:
        self._meter.update_ledger()
        if ended_by := self._ended_already():
            return ended_by
        async with self._memory.admit() as has_loaded:

            def on_answer() -> None:
                has_loaded()
                on_progress()

            # No fresh start can repeat a run that has once gone on from a checkpoint.
            if not any(start.from_checkpoint for start in self._journal.command_starts):
                assert self._meter.initial
                self._workspace.start_afresh(self._meter.initial.evaluation)
                if ended_by := await self._execute(on_answer, replay=True):
                    return ended_by
                self._workspace.restore_earlier()
            if self._command.checkpoints and self._workspace.path.exists():
                ended_by = await self._execute(on_answer, replay=False)
        if ended_by := ended_by or self._meter.gate.ended_by():
            return ended_by
        raise BenchError(self._advice_after_divergence())

    def _advice_after_divergence(self) -> str:
        resume = f"autoresearch-bench resume {shlex.quote(str(self._journal.directory))}"
        has_folder = self._workspace.path.exists()
        lack = "`sampler.checkpoints` is false" if has_folder else "its workspace folder is gone"
        lines = [
            f"`{self._name}` did not repeat the requests in its journal, and it cannot go on from a "
            f"checkpoint, since {lack}. Nothing was bought or lost."
        ]
        if calls := self._meter.ledger.spend.calls:
            lines.append(f"To finish the run at what it has reached: {resume} budget.calls={calls}")
        if has_folder:
            lines.append(
                f"To start it again in its folder, with the budget left: {resume} sampler.checkpoints=true"
            )
        return "\n".join(lines)

    def _ended_already(self) -> str | None:
        """What ended the run in an earlier launch, if it still holds.

        A larger budget gives no second chance to a framework that ended by itself.
        """
        end, ledger = self._journal.command_end, self._meter.ledger
        if end is None or (ledger.trials < self._trials_stored and not ledger.ended_by):
            return ledger.ended_by
        return end.ended_by if end.ended_by in EARLY_ENDS else self._meter.gate.ended_by()

    async def _execute(self, on_answer: Callable[[], None], *, replay: bool) -> str | None:
        """Runs the command once. Returns what ended the run, or None if the replay failed."""
        command, ledger, starts = self._command, self._meter.ledger, len(self._journal.command_starts)
        log_start = self._log.stat().st_size if self._log.exists() else 0
        async with supervised(self._log, is_agent=command.agent, starts=starts) as process:
            check_guards(process.guards, self._meter.spec.config, command)
            execution = Execution(self._meter, command, process, self._workspace, replay=replay)
            with self._workspace.holding_secrets(self._log, self._journal.secrets):
                ended_by = await execution.run(on_answer)
        # Also if the calls are used up, since the last programs may not have been scored.
        if ended_by in EARLY_ENDS or process.exit_status is not None:
            check_early_end(process.exit_status, self._log, log_start)
        # A framework may need no model. If it has had programs scored, only a crash counts against it.
        has_worked = execution.is_live and ledger.spend.evaluations and ended_by != "crashed"
        if ended_by in EARLY_ENDS and not execution.session.has_had_a_reply and not has_worked:
            raise BenchError(
                f"`{self._name}` {EARLY_ENDS[ended_by]} before its first reply. "
                f"Its output, in {LOG}, ends:\n{end_of(self._log) or '(nothing)'}"
            )
        if not execution.is_live:
            return None
        if ledger.trials:
            execution.charge_cpu(ledger.trials - 1)
        if ledger.spend.calls and not ledger.spend.evaluations:
            logger.warning(
                f"A run of `{self._name}` had no program scored. Its model may not answer "
                f"in the form that it asks for: read {LOG} in the run's folder."
            )
        log = end_of(self._log) if ended_by in EARLY_ENDS else None
        self._journal.append(CommandEnd(time.time(), ended_by, process.exit_status, log))
        return ended_by


class Execution:
    """A framework's process, with the gateway session that answers it.

    With `replay`, it is not live until the framework has asked again for every reply in the journal. Until
    then nothing is bought, evaluated or written, so a replay that fails leaves the run as it was.
    """

    def __init__(
        self, meter: Meter, command: Command, process: SupervisedCommand, workspace: Workspace, replay: bool
    ) -> None:
        self.is_live = False
        # An agent scores its programs before it asks again, and would keep an empty reply for good.
        grace_s = None if command.needs.api else command.grace_s
        self.session = GatewaySession(meter, replay, grace_s, self._before_trial)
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
        from autoresearch_bench.gateway import serving  # Slow to import, and most sweeps need none.

        def answered() -> None:
            self._quiet_s = self._stalled_s = 0
            on_answer()

        context = self._meter.services.models[DEFAULT_MODEL].context
        self.session.on_answer, is_interrupted = answered, False
        async with serving(self.session, self._process.listener) as (url, token):
            try:
                self._process.run(
                    {
                        "arguments": self._command.command,
                        "folder": str(self._workspace.path),
                        "environment": self._workspace.environment(url, token, context),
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
