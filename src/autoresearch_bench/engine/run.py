"""One run: it replays its journal, searches on, rechecks and tests the winners, and writes the results."""

import asyncio
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml

from autoresearch_bench.config import BudgetConfig
from autoresearch_bench.core import INITIAL, BenchError, InfrastructureError, Searcher, Status
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.engine.rescoring import has_starved_work, rescore_starved
from autoresearch_bench.engine.scheduler import SamplerSearcher
from autoresearch_bench.engine.spec import RunFault, RunSpec, SamplerError, Services, StaleTrials
from autoresearch_bench.runtime import replace_file
from autoresearch_bench.store import (
    BEST_PROGRAM,
    RESULT,
    End,
    Header,
    Journal,
    Launch,
    Ledger,
    Rollback,
    RunFollower,
    RunResult,
    to_result,
    was_answered,
    write_views,
)

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class Run:
    """One searcher on one problem and seed, up to its budget.

    Call `replay`, and then `keep_finished` if it was `already_finished`, or else `drive`.
    """

    def __init__(
        self, spec: RunSpec, directory: Path, new_searcher: Callable[[Meter], Searcher] = SamplerSearcher
    ) -> None:
        self.spec = spec
        self.journal = Journal(directory, spec.config.secrets(spec.problem.limits.env))
        self.already_finished = _is_finished(self.journal, spec.config.budget)
        self.meter = Meter(spec, self.journal)
        self.status: Status | None = None
        """None until the run has ended in this process."""
        self.error: str | None = None
        self._result: RunResult | None = None
        self._new_searcher = new_searcher
        self._searcher: Searcher | None = None
        """Dropped when the run ends, since a sampler may hold every program."""
        self._replayed_fault: RunFault | None = None
        self._first_stale: int | None = None

    @property
    def ledger(self) -> Ledger:
        return self.meter.ledger

    def replay(self) -> None:
        """Brings a fresh searcher to where the journal ends. It writes nothing."""
        if _was_refused_for_free(self.journal):
            self._roll_back(0)  # The server may have been mended since.
        try:
            self._replay_searcher()
        except RunFault as fault:
            if self.already_finished:
                raise
            self._replayed_fault = fault
        self._refuse_a_smaller_budget()

    def keep_finished(self) -> None:
        """Marks the run finished, and writes its result files if a kill came before them."""
        self.status, self._searcher = "finished", None
        best_program = BEST_PROGRAM + self.spec.problem.evaluator.saved_suffix
        views = [self.journal.directory / name for name in (RESULT, best_program)]
        written = self.journal.path.stat().st_mtime_ns
        if not all(view.exists() and view.stat().st_mtime_ns > written for view in views):
            write_views(self.journal)

    async def drive(
        self, header: Header, services: Services, position: int, on_progress: Callable[[], None]
    ) -> None:
        """Runs to the end, and sets a status whatever happens. Cancelling it interrupts the run."""
        try:
            self._open(header, services)
            self.meter.connect(services, position)
            ended_by, sampler_error = await self._search(on_progress)
            if refusal := _only_refusal(self.journal):
                raise BenchError(
                    f"The model never replied, since its server refused every request: {refusal}"
                )
            await rescore_starved(self.meter)
            await self.meter.evaluate_winners()
        except asyncio.CancelledError:
            self._close("interrupted")
            raise
        except BenchError as error:
            self._close("failed", error=str(error))
        except Exception:
            self._close("failed", error=f"Internal error:\n{traceback.format_exc()}")
        else:
            self._close("finished", error=sampler_error, ended_by=ended_by)

    async def _search(self, on_progress: Callable[[], None]) -> tuple[str, str | None]:
        """Returns what ended the search, and the sampler's error if that did.

        Such a run counts with its best so far. If it were left out, a strategy could gain by crashing.
        """
        try:
            if self._replayed_fault:
                raise self._replayed_fault
            assert self._searcher, "replay comes first"
            await self.meter.evaluate_initial()
            return await self._searcher.search(on_progress), None
        except SamplerError as error:
            return "sampler_error", str(error)

    def result(self) -> RunResult:
        """The result of a run that was launched. It reads the journal unless it ended in this process."""
        return self._result or RunFollower(self.journal.directory).poll()

    def _replay_searcher(self) -> None:
        """Replays a new searcher, and rolls back the trials that followed from a lost line."""
        self._searcher = self._new_searcher(self.meter)
        try:
            self._searcher.replay()
        except StaleTrials as stale:
            if self.already_finished:
                raise
            self._roll_back(stale.index)
            self._replay_searcher()

    def _roll_back(self, first: int) -> None:
        self._first_stale = first
        self.journal.roll_back(first)
        self.meter = Meter(self.spec, self.journal)  # The ledger may have entered some of those trials.

    def _refuse_a_smaller_budget(self) -> None:
        end, ledger = self.journal.end, self.ledger
        if end and ledger.ended_by and ledger.trials < end.trials:
            raise BenchError(
                f"{self.spec.name} already has {end.trials} trials, and this budget would drop "
                "some. A budget can only grow; `compare --at` reads runs at a smaller one."
            )

    def _open(self, header: Header, services: Services) -> None:
        """Journals this launch, and writes config.yaml."""
        config: dict[str, Any] = self.spec.config.stored()
        if self.journal.header is None:
            self.journal.append(header)
        weights = {
            name: model.client.weights for name, model in services.models.items() if model.client.weights
        }
        self.journal.append(Launch(time.time(), config, packages=services.packages, weights=weights))
        if self._first_stale is not None:
            self.journal.append(Rollback(time.time(), self._first_stale))
        text = yaml.dump(config, Dumper=_Dumper, sort_keys=False, allow_unicode=True)
        replace_file(self.journal.directory / "config.yaml", [text])

    def _close(self, status: Status, *, error: str | None = None, ended_by: str | None = None) -> None:
        """Journals the end, and writes the result files."""
        self.status, self.error, self._searcher = status, error, None
        try:
            if self.journal.launch is not None:
                self.journal.append(End(time.time(), status, error, self.ledger.trials, ended_by))
                self._result = to_result(*write_views(self.journal), self.journal.directory)
        except InfrastructureError as fault:
            self.status, self.error = "failed", error or str(fault)


def _only_refusal(journal: Journal) -> str | None:
    """Returns the last refusal of a run that made calls and had no reply to any."""
    refusal = None
    for call in filter(None, map(journal.call, journal.calls)):
        if was_answered(call.reply):
            return None
        refusal = call.reply.error or "it gave no reason"
    return refusal


def _was_refused_for_free(journal: Journal) -> bool:
    """Whether the run failed for lack of a reply, and would not pay twice if it asked again."""
    if not (journal.end and journal.end.status == "failed" and _only_refusal(journal)):
        return False
    return not any(call and call.reply.prompt_tokens for call in map(journal.call, journal.calls))


def _is_finished(journal: Journal, budget: BudgetConfig) -> bool:
    """Whether the journal holds a whole run that finished under this budget, with no error."""
    launch, end = journal.launch, journal.end
    if journal.header is None or launch is None or end is None or end.status != "finished" or end.error:
        return False
    # A trial whose line was deleted from the journal is to be done again.
    whole = all(index in journal.completed for index in range(INITIAL, end.trials))
    same_budget = BudgetConfig(**launch.config["budget"]) == budget
    return whole and same_budget and not has_starved_work(journal, end.trials)
