"""The searcher for a framework: it runs its command against the gateway, by replay or from a checkpoint."""

import logging
import shlex
import time
from collections import Counter
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager

from autoresearch_bench.core import INITIAL, ActorLost, BenchError, InfrastructureError
from autoresearch_bench.engine import Meter
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.execution import Execution
from autoresearch_bench.frameworks.faults import check_early_end
from autoresearch_bench.frameworks.placement import Seat
from autoresearch_bench.frameworks.workspace import LOG, Workspace
from autoresearch_bench.sandbox import end_of
from autoresearch_bench.store import EARLY_ENDS, CommandEnd

logger = logging.getLogger(__name__)

_MAX_LOSSES = 4
"""Of a run's actor, with no trial between them."""


class FrameworkSearcher:
    """A `Searcher` whose trials are the requests of a framework's command."""

    def __init__(
        self, meter: Meter, command: Command, seat: Callable[[], AbstractAsyncContextManager[Seat]]
    ) -> None:
        """`seat` waits for a place where the command can run."""
        self._meter = meter
        self._command = command
        self._seat = seat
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
        """A run whose node is lost goes on elsewhere, as a resume would after a kill."""
        losses: Counter[int] = Counter()
        while True:
            try:
                return await self._search(on_progress)
            except ActorLost as loss:
                losses[trials := self._meter.ledger.trials] += 1
                if losses[trials] >= _MAX_LOSSES:
                    raise InfrastructureError(
                        f"`{self._name}` lost its actor {_MAX_LOSSES} times in a row. {loss} "
                        "Check the nodes' free memory."
                    ) from loss
                logger.warning(f"{loss} Its frameworks' runs go on elsewhere.")

    async def _search(self, on_progress: Callable[[], None]) -> str:
        self._meter.update_ledger()
        if ended_by := self._ended_already():
            return ended_by
        async with self._seat() as seat:

            def on_answer() -> None:
                seat.on_loaded()
                on_progress()

            # No fresh start can repeat a run that has once gone on from a checkpoint.
            if not any(start.from_checkpoint for start in self._journal.command_starts):
                assert self._meter.initial
                self._workspace.start_afresh(self._meter.initial.evaluation, seat.masks)
                if ended_by := await self._execute(seat, on_answer, replay=True):
                    return ended_by
                self._workspace.restore_earlier()
            if self._command.checkpoints and self._workspace.path.exists():
                ended_by = await self._execute(seat, on_answer, replay=False)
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

    async def _execute(self, seat: Seat, on_answer: Callable[[], None], *, replay: bool) -> str | None:
        """Runs the command once. Returns what ended the run, or None if the replay failed."""
        ledger = self._meter.ledger
        log_start = self._log.stat().st_size if self._log.exists() else 0
        execution = Execution(self._meter, seat, self._workspace, replay=replay)
        ended_by = await execution.run(on_answer)
        process = execution.status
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
