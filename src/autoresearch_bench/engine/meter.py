"""The metered run: the only code that seeds, prices, caches, journals and replays calls and evaluations.

Invariants:
- A reply is in the journal before anything else is done with it, and what the journal holds is never bought
  or evaluated again.
- Everything runs on one event loop, and nothing is awaited between a result's arrival and its journal line.
- The ledger reads only the journal, so a run that is resumed has the figures of one that was never stopped.
"""

from __future__ import annotations

import asyncio
import itertools
import math
import random
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from autoresearch_bench.config.settings import about_model
from autoresearch_bench.core import protocols
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import derive_seed, digest
from autoresearch_bench.core.protocols import FIRST, ModelResponse, Priority
from autoresearch_bench.core.records import (
    DEFAULT_MODEL,
    INITIAL,
    Evaluation,
    Kind,
    Message,
    Mode,
    Outcome,
    Reply,
)
from autoresearch_bench.core.utils import T
from autoresearch_bench.engine.budget import BudgetReservation
from autoresearch_bench.engine.seeds import evaluation_seeds
from autoresearch_bench.engine.spec import RunFault, RunSpec, Services
from autoresearch_bench.store.files import FORMAT_VERSION
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.ledger import Step
from autoresearch_bench.store.journal.reader import TrialReader
from autoresearch_bench.store.journal.records import (
    Call,
    EvaluationRecord,
    Overspend,
    Purpose,
    Reevaluation,
    TrialRecord,
    median_of,
)

Key = int | str
"""What a trial is seeded and replayed by: its index, or a request's hash and occurrence.

A trial with a text key gets the next index when it is complete, so a kill leaves no gap among the indices.
"""

MAX_IDLE = 100
"""Without `budget.evaluations`, this many evaluations in a row with no call finish a run."""
_MAX_FREE_CALLS = 100


@dataclass(frozen=True, kw_only=True)
class ModelRequest:
    kind: Kind
    model: str
    messages: list[Message]
    sampling: Mapping[str, Any]
    mode: Mode | None = None
    parents: list[int] = field(default_factory=list)
    inspirations: list[int] = field(default_factory=list)


class MeteredRun:
    """It reads its journal from the start, and calls or evaluates only after `connect`."""

    services: Services
    reservation: BudgetReservation

    def __init__(self, spec: RunSpec, journal: Journal, format_version: int = FORMAT_VERSION) -> None:
        self.spec = spec
        self.journal = journal
        self._reader = TrialReader(journal, spec.problem.maximize, spec.config.budget.limits, format_version)
        self.ledger = self._reader.ledger
        self.last_trial: TrialRecord | None = None
        """The newest in the ledger."""
        self.last_errors: dict[Outcome, str] = {}
        self._evaluating: dict[str, asyncio.Task[list[Evaluation]]] = {}
        """By program, so that trials which have the same one at the same time share its evaluation."""
        self._free_calls = 0
        """Calls in a row that used none of the budget."""

    @property
    def initial(self) -> TrialRecord | None:
        return self._reader.initial

    def connect(self, services: Services) -> None:
        self.services = services
        self.reservation = BudgetReservation(self.spec.config, self.journal)

    def update_ledger(self) -> None:
        """Enters the trials that have become complete. Raises `RunFault` if the budget cannot be kept."""
        for trial, step in self._reader.read():
            self.last_trial = trial
            self.last_errors[step.outcome] = trial.evaluation.error or ""
            if trial.call:
                self._check_metered(trial.call, step)

    def index_of(self, key: Key) -> int | None:
        return key if isinstance(key, int) else self.journal.index_by_key.get(key)

    def draw_model(self, key: Key) -> str:
        """The model of a proposal that names none."""
        config = self.spec.config
        if not config.model_weights:
            return DEFAULT_MODEL
        names, weights = zip(*sorted(config.model_weights.items()), strict=True)
        return str(random.Random(derive_seed(config.seed, "model", key)).choices(names, weights)[0])

    def has_room(self, kind: Kind, *, ahead: int) -> bool:
        """Whether a trial may begin while `ahead` earlier ones are not yet in the ledger.

        Each of those may turn out to be an evaluation. With none ahead, only the ledger's cut can refuse it.
        """
        if ahead == 0:
            return True
        limit = self.ledger.budget.get("evaluations")
        if limit is not None and self.ledger.spend.evaluations + ahead >= limit:
            return False
        return kind == "candidate" or self.reservation.leaves_room()

    def priority(self, calls_made: int, *, width: int, position: int) -> Priority:
        """The run with the longest chain of dependent calls ahead goes first, and the others fill the gaps.

        `width` is how many calls it makes at once. `position`, its place in the sweep, breaks ties.
        """
        calls_left = max(1, self.reservation.expected_calls() - calls_made)
        return -math.ceil(calls_left / width), position

    async def call(
        self, key: Key, request: ModelRequest, priority: Priority, wanted: Callable[[], bool]
    ) -> Call | None:
        """Buys a reply that the caller has reserved for. None if it was not `wanted` when its turn came."""
        try:
            exchange = self._spare(key, request) or await self._buy(key, request, priority, wanted)
        finally:
            self.reservation.release(request.model)
        if exchange is None:
            return None
        parameters, reply = exchange
        call = Call(
            **self._placement(key),
            kind=request.kind,
            model=request.model,
            messages=request.messages,
            parameters=parameters,
            mode=request.mode,
            parents=request.parents,
            inspirations=request.inspirations,
            reply=reply,
            usd=self._price(request.model, reply),
        )
        self.journal.append(call)
        self.reservation.count(call)
        return call

    async def evaluate(
        self,
        key: Key,
        kind: Kind,
        code: str,
        *,
        applied_as: Mode | None = None,
        altered_by_markers: bool = False,
        parents: Sequence[int] = (),
        priority: Priority = FIRST,
    ) -> None:
        """Completes a trial with its program. One that the run has seen before gets its first result."""
        if earlier := self.journal.evaluation_of(code):
            evaluations = [earlier.evaluation]
        else:
            if code not in self._evaluating:
                self._evaluating[code] = asyncio.create_task(self._evaluate_draws("repeat", code, priority))
            evaluations = await self._evaluating[code]
        place = self._placement(key)
        self.journal.append(
            EvaluationRecord(
                **place,
                kind=kind,
                code=code,
                applied_as=applied_as,
                altered_by_markers=altered_by_markers,
                parents=list(parents),
                evaluation=median_of(evaluations, self.spec.problem.maximize),
            )
        )
        if len(evaluations) > 1:
            self.journal.append(Reevaluation("repeat", place["index"], evaluations))
        self._evaluating.pop(code, None)

    def record_unusable(self, key: Key, failure: Evaluation, kind: Kind = "proposal") -> None:
        """Completes a trial that has no program to evaluate."""
        self.journal.append(
            EvaluationRecord(**self._placement(key), kind=kind, code=None, evaluation=failure)
        )

    async def evaluate_initial(self) -> None:
        if INITIAL not in self.journal.completed:
            await self.evaluate(INITIAL, "candidate", self.spec.problem.initial_program)

    async def evaluate_winners(self) -> None:
        """After the search: rechecks the best program, and tests each program that was ever the best.

        So there is a test score at every cut. No sampler and no budget sees these results.
        """
        winners = self.ledger.winners
        wanted: list[tuple[Purpose, int]] = []
        if winners and self.spec.config.evaluation.rechecks:
            wanted.append(("recheck", winners[-1]))
        if self.spec.problem.test:
            wanted += [("test", index) for index in winners]
        # No trial was built on a starved recheck or test, so it can be done again.
        done = {key for key, record in self.journal.reevaluations.items() if not record.starved}
        await _all(self._reevaluate(*each) for each in wanted if each not in done)

    async def cancel_evaluations(self) -> None:
        running, self._evaluating = list(self._evaluating.values()), {}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    async def _buy(
        self, key: Key, request: ModelRequest, priority: Priority, wanted: Callable[[], bool]
    ) -> ModelResponse | None:
        was_sent = False

        def may_send() -> bool:
            nonlocal was_sent
            was_sent = True
            return wanted() and not self.reservation.wasted_unit

        def on_overspend(cause: Literal["probe", "fault"], reply: Reply) -> None:
            record = Overspend(time.time(), request.model, cause, reply, self._price(request.model, reply))
            self.journal.append(record)
            # What comes earlier is the sweep's check of its server, which every launch would repeat.
            if was_sent:
                self.reservation.count_waste(record)

        chat = protocols.ModelRequest(
            messages=request.messages,
            seed=derive_seed(self.spec.config.seed, "request", key),
            sampling=request.sampling,
            priority=priority,
            wanted=may_send,
            on_overspend=on_overspend,
        )
        try:
            exchange = await self.services.models[request.model].client.complete(chat)
        except BenchError as error:
            raise type(error)(about_model(request.model, str(error))) from error
        if exchange is None and wanted():
            self.reservation.check_waste()
        return exchange

    def _spare(self, key: Key, request: ModelRequest) -> ModelResponse | None:
        """The reply that this very request had before a rollback."""
        for spare in self.journal.rolled_back_replies(key) if isinstance(key, int) else ():
            # A setting may have been sent under another name, or left out. Then it cannot be compared.
            sampling = {name: spare.parameters.get(name, value) for name, value in request.sampling.items()}
            then = digest(spare.model, spare.messages, sampling)
            if then == digest(request.model, request.messages, dict(request.sampling)):
                return ModelResponse(spare.parameters, spare.reply)
        return None

    def _price(self, model: str, reply: Reply) -> float | None:
        counts = reply.prompt_tokens, reply.completion_tokens, reply.cached_tokens
        return self.spec.config.all_models[model].price(*counts)

    async def _reevaluate(self, purpose: Purpose, index: int) -> None:
        record = self.journal.evaluation(index)
        assert record and record.code is not None, "a winner has a program"
        evaluations = await self._evaluate_draws(purpose, record.code, FIRST)  # Only these keep the run open.
        self.journal.append(Reevaluation(purpose, index, evaluations))

    async def _evaluate_draws(self, purpose: Purpose, code: str, priority: Priority) -> list[Evaluation]:
        """Evaluates a program once under each seed of that purpose. The search's own is `repeat`."""
        config = self.spec.config
        evaluator = self.services.test_evaluator if purpose == "test" else self.services.evaluator
        assert evaluator, "a problem with a test has an evaluator for it"
        times = config.evaluation.rechecks if purpose == "recheck" else config.evaluation.repeats
        seeds = evaluation_seeds(config.seed, self.spec.revisions, purpose, times, code)
        return await _all(evaluator.evaluate(code, seed, priority) for seed in seeds)

    def _placement(self, key: Key) -> dict[str, Any]:
        """The fields that place a record in the run. A text key takes the first index that is free."""
        if isinstance(key, int):
            return {"index": key, "at": time.time()}
        index = next(n for n in itertools.count(self.ledger.trials) if n not in self.journal.completed)
        return {"index": index, "key": key, "at": time.time()}

    def _check_metered(self, call: Call, step: Step) -> None:
        budget = self.ledger.budget
        if call.reply.total_tokens is None and budget.keys() & {"tokens", "usd"}:
            raise RunFault(
                f"The server reported no token usage for trial {call.index}, so a budget in tokens or "
                "dollars cannot be kept. Resume with budget.tokens=null budget.usd=null and a budget.calls."
            )
        # A refused prompt has no tokens, a local model no price, and a question no evaluation.
        is_free = not any(getattr(step.cost, unit) for unit in budget)
        self._free_calls = self._free_calls + 1 if is_free else 0
        if self._free_calls >= _MAX_FREE_CALLS:
            cause = f" ({call.reply.error})" if call.reply.error else ""
            raise RunFault(
                f"{self._free_calls} calls in a row used no {' or '.join(budget)}, so the budget may never "
                f"be reached{cause}. Set budget.calls as well."
            )


async def _all(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `gather`, but the first failure ends the rest, so nothing reaches the journal after it."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
