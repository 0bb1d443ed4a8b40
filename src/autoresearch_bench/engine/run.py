"""A run's life: replay what its journal holds, search on, recheck and test the winners, and write it down."""

from __future__ import annotations

import asyncio
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from autoresearch_bench.config.settings import BudgetConfig
from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.core.records import INITIAL, Status
from autoresearch_bench.engine.ask_tell import Search, StaleTrials
from autoresearch_bench.engine.meter import MeteredRun
from autoresearch_bench.engine.scheduler import Trials
from autoresearch_bench.engine.spec import RunFault, RunSpec, Services
from autoresearch_bench.runtime.files import replace_file
from autoresearch_bench.samplers.loading import build_sampler
from autoresearch_bench.store.files import FORMAT_VERSION
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import End, Header, Launch, Rollback
from autoresearch_bench.store.results.result_file import BEST_PROGRAM, RESULT, write_views
from autoresearch_bench.store.results.run_result import RunFollower, RunResult, to_result

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Run:
    """Call `replay`, and then `keep_finished` if it was `already_finished`, or else `drive`."""

    def __init__(self, spec: RunSpec, directory: Path) -> None:
        self.spec = spec
        self.journal = Journal(directory)
        self.already_finished = _is_finished(self.journal, spec.config.budget)
        # A run that is not launched again keeps the figures of the format that it was stored in.
        launch = self.journal.launch if self.already_finished else None
        self.meter = MeteredRun(spec, self.journal, launch.format_version if launch else FORMAT_VERSION)
        self.ledger = self.meter.ledger
        self.status: Status | None = None
        """None until the run has ended in this process."""
        self.error: str | None = None
        self._result: RunResult | None = None
        self._search: Search | None = None
        self._replayed_fault: RunFault | None = None
        self._first_stale: int | None = None

    def replay(self) -> None:
        """Brings a fresh sampler to where the journal ends. It writes nothing, so a refusal loses nothing."""
        try:
            self._read_journal()
        except RunFault as fault:
            if self.already_finished:
                raise
            self._replayed_fault = fault
        self._refuse_a_smaller_budget()

    def keep_finished(self) -> None:
        """Stands in for `drive` when nothing is left to do. A kill may have come before the views."""
        self.status, self._search = "finished", None
        best_program = BEST_PROGRAM + self.spec.problem.evaluator.suffix
        views = [self.journal.directory / name for name in (RESULT, best_program)]
        written = self.journal.path.stat().st_mtime_ns
        if not all(view.exists() and view.stat().st_mtime_ns > written for view in views):
            write_views(self.journal)

    async def drive(
        self, header: Header, services: Services, position: int, on_progress: Callable[[], None]
    ) -> None:
        """Ends with a status whatever happens. Cancelling it interrupts the run."""
        try:
            self._open(header)
            if self._replayed_fault:
                raise self._replayed_fault
            self.meter.connect(services)
            ended_by = await self._search_on(position, on_progress)
            await self.meter.evaluate_winners()
        except asyncio.CancelledError:
            self._close("interrupted")
            raise
        except BenchError as error:
            self._close("failed", error=str(error))
        except Exception:
            self._close("failed", error=f"Internal error:\n{traceback.format_exc()}")
        else:
            self._close("finished", ended_by=ended_by)

    def result(self) -> RunResult:
        """Of a run that was launched. One that ended in this process need not read its journal again."""
        return self._result or RunFollower(self.journal.directory).poll()

    def _read_journal(self) -> None:
        self._search = Search(self.meter, build_sampler(self.spec.config.sampler))
        try:
            self._search.replay()
        except StaleTrials as stale:
            if self.already_finished:
                raise
            self._roll_back(stale.index)

    async def _search_on(self, position: int, on_progress: Callable[[], None]) -> str | None:
        """Returns what ended the search. A run whose trials come from elsewhere overrides these two."""
        assert self._search is not None, "replay comes first"
        await Trials(self.meter, self._search, position, on_progress).carry_out()
        return self._search.ended_by

    def _roll_back(self, first: int) -> None:
        """Replays afresh, since the ledger may have entered some of the stale trials."""
        self._first_stale = first
        self.journal.roll_back(first)
        self.meter = MeteredRun(self.spec, self.journal)
        self.ledger = self.meter.ledger
        self._read_journal()

    def _refuse_a_smaller_budget(self) -> None:
        launch, end, ledger = self.journal.launch, self.journal.end, self.ledger
        if launch is None or end is None:
            return
        # Format 1 counted the call that crossed the budget among a run's trials.
        crossing = launch.format_version == 1 and ledger.ended_by in ("tokens", "usd")
        drops_trials = ledger.ended_by and ledger.trials + crossing < end.trials
        if drops_trials:
            raise BenchError(
                f"{self.spec.name} already has {end.trials} trials, and this budget would drop "
                "some. A budget can only grow; `compare --at` reads runs at a smaller one."
            )

    def _open(self, header: Header) -> None:
        config: dict[str, Any] = self.spec.config.stored()
        if self.journal.header is None:
            self.journal.append(header)
        self.journal.append(Launch(time.time(), config, self.spec.revisions))
        if self._first_stale is not None:
            self.journal.append(Rollback(time.time(), self._first_stale))
        text = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        replace_file(self.journal.directory / "config.yaml", [text])

    def _close(self, status: Status, *, error: str | None = None, ended_by: str | None = None) -> None:
        self.status, self.error, self._search = status, error, None
        try:
            if self.journal.launch is not None:
                self.journal.append(End(time.time(), status, error, self.ledger.trials, ended_by))
                self._result = to_result(*write_views(self.journal), self.journal.directory)
        except InfrastructureError as fault:
            self.status, self.error = "failed", error or str(fault)


def _is_finished(journal: Journal, budget: BudgetConfig) -> bool:
    launch, end = journal.launch, journal.end
    if journal.header is None or launch is None or end is None or end.status != "finished":
        return False
    # A trial whose line was deleted from the journal is to be done again.
    whole = all(index in journal.completed for index in range(INITIAL, end.trials))
    return whole and BudgetConfig(**launch.config["budget"]) == budget
