"""A run whose trials come from a command. It is opened, rechecked, tested and written down as any other."""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Callable
from pathlib import Path

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import INITIAL
from autoresearch_bench.engine.run import Run
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.frameworks.attempt import Attempt
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.guards import check_guards
from autoresearch_bench.frameworks.host import Host
from autoresearch_bench.frameworks.workspace import Workspace
from autoresearch_bench.sandbox.framework_process import SupervisedCommand, end_of, supervised
from autoresearch_bench.store.journal.records import EARLY_ENDS, CommandEnd, CommandStart

logger = logging.getLogger(__name__)

LOG = "command.log"


class CommandRun(Run):
    def __init__(self, spec: RunSpec, directory: Path, command: Command, host: Host) -> None:
        super().__init__(spec, directory)
        self.command = command
        self._host = host
        self._log = directory / LOG
        self._workspace = Workspace(spec, command, directory)
        end = self.journal.end
        self._trials_stored = max(end.trials if end else 0, max(self.journal.completed, default=INITIAL) + 1)
        """How many the run has had. The ledger stops short of that if a line was deleted from the journal."""

    def _read_journal(self) -> None:
        self.meter.update_ledger()

    async def _search_on(self, position: int, on_progress: Callable[[], None]) -> str | None:
        await self.meter.evaluate_initial()
        self.meter.update_ledger()
        if ended_by := self._ended_already():
            return ended_by
        async with self._host.memory_for_one() as has_loaded:

            def on_answer() -> None:
                has_loaded()
                on_progress()

            # No fresh start can repeat a run that has once gone on from a checkpoint.
            if not any(start.from_checkpoint for start in self.journal.command_starts):
                assert self.meter.initial
                self._workspace.start_afresh(self.meter.initial.evaluation)
                if ended_by := await self._attempt(position, on_answer, from_checkpoint=False):
                    return ended_by
                self._workspace.restore_earlier()
            if self.command.checkpoints and self._workspace.path.exists():
                return await self._attempt(position, on_answer, from_checkpoint=True)
        if used_up := self.ledger.spend.reaches(self.ledger.budget):
            return used_up
        lack = (
            "its workspace folder is gone" if self.command.checkpoints else "`sampler.checkpoints` is false"
        )
        raise BenchError(
            f"`{self.spec.config.sampler.name}` did not repeat the requests in its journal, and it cannot go "
            f"on from a checkpoint, since {lack}. Nothing was bought or lost, and the run is whole again if "
            "you resume with the budget that it had reached. For more, start a new sweep."
        )

    def _ended_already(self) -> str | None:
        """A larger budget gives no second chance to a command that ended by itself."""
        end, ledger = self.journal.command_end, self.ledger
        if ledger.trials < self._trials_stored and not ledger.ended_by:
            return None
        if end and end.ended_by in EARLY_ENDS:
            return end.ended_by
        return ledger.ended_by or (ledger.spend.reaches(ledger.budget) if end else None)

    async def _attempt(
        self, position: int, on_answer: Callable[[], None], *, from_checkpoint: bool
    ) -> str | None:
        """What ended the run, or None if the command did not repeat the journal's requests."""
        starts = len(self.journal.command_starts)
        async with supervised(self._log, is_agent=self.command.agent, starts=starts) as process:
            check_guards(process.guards, self.spec.config, self.command)
            attempt = Attempt(
                self.meter,
                self.command,
                process,
                replay=not from_checkpoint,
                position=position,
                on_live=lambda: self._record_start(process, from_checkpoint),
                on_answer=on_answer,
            )
            ended_by = await self._serve(attempt, process)
        if self._did_not_start(attempt, ended_by):
            raise BenchError(
                f"`{self.spec.config.sampler.name}` {EARLY_ENDS[ended_by]} before its first reply. "
                f"Its output, in {LOG}, ends:\n{end_of(self._log) or '(nothing)'}"
            )
        if not attempt.is_live:
            return None
        if self.ledger.trials:
            attempt.charge_cpu(self.ledger.trials - 1)
        if self.ledger.spend.calls and not self.ledger.spend.evaluations:
            logger.warning(
                f"A run of `{self.spec.config.sampler.name}` had no program scored. Its model may not answer "
                f"in the form that it asks for: read {LOG} in the run's folder."
            )
        log = end_of(self._log) if ended_by in EARLY_ENDS else None
        self.journal.append(CommandEnd(time.time(), ended_by, process.exit_status, log))
        return ended_by

    async def _serve(self, attempt: Attempt, process: SupervisedCommand) -> str:
        workspace, is_interrupted = self._workspace, False
        async with self._host.gateway.serving(attempt, process.listener) as (url, token):
            try:
                process.run(
                    {
                        "arguments": self.command.command,
                        "folder": str(workspace.path),
                        "environment": workspace.environment(url, token),
                        "readable": workspace.readable(),
                        "memory_mb": self.command.max_memory_mb,
                    }
                )
                return await attempt.watch()
            except asyncio.CancelledError:
                is_interrupted = True
                raise
            finally:
                # Before its connections close, or it might save that error in its checkpoint.
                await process.stop()
                await attempt.requests.close(at_once=is_interrupted)

    def _did_not_start(self, attempt: Attempt, ended_by: str) -> bool:
        """A command may need no model. If it has had programs scored, only a crash counts against it."""
        if attempt.has_had_a_reply or ended_by not in EARLY_ENDS:
            return False
        has_scores = attempt.is_live and self.ledger.spend.evaluations > 0
        return ended_by == "crashed" or not has_scores

    def _record_start(self, process: SupervisedCommand, from_checkpoint: bool) -> None:
        self._workspace.discard_earlier()
        packages = Environment(self.command).packages()
        self.journal.append(CommandStart(time.time(), packages, process.guards, from_checkpoint))
