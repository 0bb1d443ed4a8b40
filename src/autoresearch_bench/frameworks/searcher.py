"""The searcher for a framework: it runs its command against the gateway, by replay or from a checkpoint."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.execution import Execution
from autoresearch_bench.frameworks.guards import check_guards
from autoresearch_bench.frameworks.memory import MemoryQueue
from autoresearch_bench.frameworks.workspace import Workspace
from autoresearch_bench.sandbox.framework_process import end_of, supervised
from autoresearch_bench.store.journal.records import EARLY_ENDS, CommandEnd

logger = logging.getLogger(__name__)

LOG = "command.log"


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
        lack = (
            "its workspace folder is gone" if self._command.checkpoints else "`sampler.checkpoints` is false"
        )
        raise BenchError(
            f"`{self._name}` did not repeat the requests in its journal, and it cannot go "
            f"on from a checkpoint, since {lack}. Nothing was bought or lost, and the run is whole again if "
            "you resume with the budget that it had reached. For more, start a new sweep."
        )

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
        async with supervised(self._log, is_agent=command.agent, starts=starts) as process:
            check_guards(process.guards, self._meter.spec.config, command)
            execution = Execution(self._meter, command, process, self._workspace, replay=replay)
            ended_by = await execution.run(on_answer)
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
