"""The meter: the only code that seeds, prices, caches and journals a run's calls and evaluations.

Invariants:
- A reply is in the journal before anything else is done with it, and what the journal holds is never bought
  or evaluated again.
- Everything runs on one event loop, and nothing is awaited between a result's arrival and its journal line.
- The ledger reads only the journal, so a run that is resumed has the figures of one that was never stopped.
"""

import asyncio
import itertools
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from autoresearch_bench.config import qualify_setting_names
from autoresearch_bench.core import (
    FIRST,
    INITIAL,
    ApiName,
    BenchError,
    Evaluation,
    Kind,
    Message,
    Mode,
    ModelRequest,
    ModelResponse,
    Outcome,
    Priority,
    derive_seed,
    digest,
)
from autoresearch_bench.engine.bill import Bill, CallAccount
from autoresearch_bench.engine.budget import BudgetGate
from autoresearch_bench.engine.quotes import Quote
from autoresearch_bench.engine.spec import RunSpec, Services
from autoresearch_bench.prompting import Extraction
from autoresearch_bench.runtime import gather_or_cancel, without_secrets
from autoresearch_bench.store import (
    Call,
    EvaluationRecord,
    Journal,
    Overspend,
    Purpose,
    Reevaluation,
    TrialReader,
    TrialRecord,
    median_of,
    was_answered,
)

TrialKey = int | str
"""Identifies a trial for seeding and replay: a sampler's index, or a framework's request hash and occurrence.

A trial with a text key gets the next index when it is complete, so a kill leaves no gap among the indices.
"""


@dataclass(frozen=True, kw_only=True)
class CallSpec:
    """The call that a trial needs: what to ask of which model, and what the journal notes beside it."""

    kind: Kind
    model: str
    api: ApiName
    messages: list[Message]
    sampling: Mapping[str, Any]
    mode: Mode | None = None
    parents: list[int] = field(default_factory=list)
    inspirations: list[int] = field(default_factory=list)
    asked_max_tokens: int | None = None


def request_seed(seed: int, problem: str, parameters: Mapping[str, Any], key: TrialKey) -> int:
    """Hashes a request's seed. The problem is part of it, since verdicts take problems as independent."""
    return derive_seed(seed, "request", problem, dict(parameters), key)


def evaluation_seeds(seed: int, purpose: Purpose, times: int) -> list[int]:
    """The seeds under which a run evaluates a program. The purpose of the search's own is `repeat`.

    All programs get the same ones, so that their scores differ by merit and not by luck.
    """
    return [derive_seed(seed, purpose, n) for n in range(times)]


class Meter:
    """Makes and records one run's calls and evaluations. Until `connect`, it only reads the journal."""

    services: Services

    def __init__(self, spec: RunSpec, journal: Journal) -> None:
        self.spec = spec
        self.journal = journal
        self._reader = TrialReader(journal, spec.problem.maximize, spec.config.budget.limits)
        self.ledger = self._reader.ledger
        self.bill = Bill(spec.config, journal)
        self.gate = BudgetGate(spec.config, self.ledger, journal, self.bill)
        self.last_trial: TrialRecord | None = None
        """The newest in the ledger."""
        self.last_errors: dict[Outcome, str] = {}
        self._position = 0
        self._evaluating: dict[str | None, asyncio.Task[list[Evaluation]]] = {}
        """By program, so that trials which have the same one at the same time share its evaluation."""

    @property
    def initial(self) -> TrialRecord | None:
        """The initial program's evaluation, once it is in the ledger."""
        return self._reader.initial

    def connect(self, services: Services, position: int = 0) -> None:
        """Gives the run its models and evaluators. `position` is its place in the sweep."""
        self.services, self._position = services, position
        self.bill.open()

    def update_ledger(self) -> None:
        """Enters the trials that have become complete. Raises `RunFault` if the budget cannot be kept."""
        for trial, figures in self._reader.read():
            self.last_trial = trial
            self.last_errors[figures.outcome] = trial.evaluation.error or ""
            if trial.call:
                self.gate.check_enforceable(trial.call, figures.cost)

    def priority(self, calls_made: int, *, width: int) -> Priority:
        """Ranks a trial among those of all runs. `width` is how many calls its run makes at once.

        The run with the longest chain of dependent calls ahead goes first, and the others fill the gaps.
        """
        calls_left = max(1, self.gate.expected_calls() - calls_made)
        return -math.ceil(calls_left / width), self._position

    def quote(self, spec: CallSpec) -> Quote:
        return self.bill.quote(spec.model, spec.messages, spec.sampling)

    async def call(
        self, key: TrialKey, spec: CallSpec, quote: Quote, priority: Priority, wanted: Callable[[], bool]
    ) -> Call | None:
        """Buys and journals a reply whose `quote` the bill holds. None if unwanted by then, or withheld."""
        account, reply = CallAccount(self.bill, quote, wanted), None
        try:
            set_aside = self._set_aside_reply(key, spec)
            if (response := set_aside or await self._buy(key, spec, priority, wanted, account)) is None:
                return None
            call = self._record(key, spec, response, was_set_aside=bool(set_aside))
            reply = response.reply
            return call
        finally:
            account.close(reply)

    def _storable(self, model: str, parameters: Mapping[str, Any]) -> dict[str, Any]:
        """Returns a request's parameters without the secrets that `extra_body` put into them."""
        extra = parameters.keys() & self.spec.config.all_models[model].extra_body
        return {**parameters, **without_secrets({name: parameters[name] for name in extra})}

    async def evaluate(
        self,
        key: TrialKey,
        kind: Kind,
        program: Extraction,
        *,
        parents: Sequence[int] = (),
        priority: Priority = FIRST,
    ) -> None:
        """Completes a trial with its program's evaluation, or with the reason why it has no program.

        A program that the run has seen before gets its first result.
        """
        if (code := program.code) is None:
            evaluations = [Evaluation(program.failure or "no_code", error=program.error)]
        elif earlier := self.journal.evaluation_of(code):
            evaluations = [earlier.evaluation]
        else:
            if code not in self._evaluating:
                self._evaluating[code] = asyncio.create_task(self.evaluate_seeds("repeat", code, priority))
            evaluations = await self._evaluating[code]
        record = EvaluationRecord(
            **self._placement(key),
            kind=kind,
            code=code,
            applied_as=program.applied_as,
            altered_by_markers=program.altered_by_markers,
            parents=list(parents),
            evaluation=median_of(evaluations, self.spec.problem.maximize),
        )
        self.journal.append(record)
        if len(evaluations) > 1:
            self.journal.append(Reevaluation("repeat", record.index, evaluations))
        self._evaluating.pop(code, None)

    async def evaluate_initial(self) -> None:
        """Evaluates the initial program, unless the journal has it."""
        if INITIAL not in self.journal.completed:
            await self.evaluate(INITIAL, "candidate", Extraction(self.spec.problem.initial_program))

    async def evaluate_winners(self) -> None:
        """Rechecks the best program, and tests each program that was ever the best, after the search.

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
        await gather_or_cancel(self._reevaluate(*each) for each in wanted if each not in done)

    async def cancel_evaluations(self) -> None:
        running, self._evaluating = list(self._evaluating.values()), {}
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)

    def _record(
        self, key: TrialKey, spec: CallSpec, response: ModelResponse, *, was_set_aside: bool
    ) -> Call | None:
        """Journals a reply as a trial's, or as withheld if it is a framework's and crosses the budget.

        As a trial, that reply would cut off the programs of earlier replies that are still to come.
        """
        call = Call(
            **self._placement(key),
            kind=spec.kind,
            model=spec.model,
            api=spec.api,
            messages=spec.messages,
            parameters=self._storable(spec.model, response.parameters),
            mode=spec.mode,
            parents=spec.parents,
            inspirations=spec.inspirations,
            asked_max_tokens=spec.asked_max_tokens,
            reply=response.reply,
            usd=self.spec.config.all_models[spec.model].cost(response.reply),
        )
        if isinstance(key, str) and self.gate.crossed_by(call):
            if not was_set_aside:
                withheld = Overspend(
                    call.at, call.model, "budget", call.reply, call.usd, key, call.parameters
                )
                self.bill.waste(withheld)
            return None
        self.journal.append(call)
        self.bill.charge(call, was_set_aside=was_set_aside)
        return call

    async def _buy(
        self,
        key: TrialKey,
        spec: CallSpec,
        priority: Priority,
        wanted: Callable[[], bool],
        account: CallAccount,
    ) -> ModelResponse | None:
        if wanted():
            self.bill.check_room()
        problem = self.spec.problem
        request = ModelRequest(
            messages=spec.messages,
            seed=request_seed(self.spec.config.seed, problem.id, problem.evaluator.parameters, key),
            sampling=spec.sampling,
            priority=priority,
            wanted=wanted,
            account=account,
            api=spec.api,
        )
        try:
            return await self.services.models[spec.model].client.complete(request)
        except BenchError as error:
            raise type(error)(qualify_setting_names(spec.model, str(error))) from error

    def _set_aside_reply(self, key: TrialKey, spec: CallSpec) -> ModelResponse | None:
        """Finds the reply that this very request had under a smaller budget, or before a rollback."""
        if isinstance(key, str):
            withheld = self.journal.withheld.get(key)
            return ModelResponse(withheld.parameters, withheld.reply) if withheld else None
        for call in self.journal.rolled_back_replies(key):
            # A setting may have been sent under another name, or left out. Then it cannot be compared.
            sent = {name: call.parameters.get(name, value) for name, value in spec.sampling.items()}
            then = digest(call.model, call.messages, sent)
            if then == digest(spec.model, spec.messages, dict(spec.sampling)) and was_answered(call.reply):
                return ModelResponse(call.parameters, call.reply)
        return None

    async def _reevaluate(self, purpose: Purpose, index: int) -> None:
        record = self.journal.evaluation(index)
        assert record and record.code is not None, "a winner has a program"
        evaluations = await self.evaluate_seeds(purpose, record.code)  # Only these keep the run open.
        self.journal.append(Reevaluation(purpose, index, evaluations))

    async def evaluate_seeds(
        self, purpose: Purpose, code: str, priority: Priority = FIRST
    ) -> list[Evaluation]:
        """Evaluates a program once under each seed of that purpose."""
        config = self.spec.config
        evaluator = self.services.test_evaluator if purpose == "test" else self.services.evaluator
        assert evaluator, "a problem with a test has an evaluator for it"
        times = config.evaluation.rechecks if purpose == "recheck" else config.evaluation.repeats
        seeds = evaluation_seeds(config.seed, purpose, times)
        return await gather_or_cancel(evaluator.evaluate(code, seed, priority) for seed in seeds)

    def _placement(self, key: TrialKey) -> dict[str, Any]:
        """The fields that place a record in the run. A text key takes the first index that is free."""
        if isinstance(key, int):
            return {"index": key, "at": time.time()}
        index = next(n for n in itertools.count(self.ledger.trials) if n not in self.journal.completed)
        return {"index": index, "key": key, "at": time.time()}
