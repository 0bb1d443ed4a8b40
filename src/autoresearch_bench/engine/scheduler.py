"""Carries a search's open trials through the metered run, many at once and in any order.

Invariants:
- Trials begin in the order of their indices, each at most once in a launch. They end in any order.
- The first trial that the ledger lacks may always begin, so no reservation can stall a run.
- Every journal line is followed by `_advance` before anything else runs. With `tell_order=finished`, that
  is what makes the order of the tells the order of the lines.
- Once `_over` is set, no request is sent and the sampler hears nothing more. Requests that were sent are
  paid for, so their replies are still awaited and journalled. Evaluations are cancelled.
- Only the first fault is kept, and none after the search has ended.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine

from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.core.trials import Candidate, Proposal, Question, Request
from autoresearch_bench.engine.ask_tell import Search
from autoresearch_bench.engine.meter import MeteredRun
from autoresearch_bench.llm.queues import Priority
from autoresearch_bench.prompting import extract_program
from autoresearch_bench.store.journal.records import Call, unevaluated


class Trials:
    def __init__(
        self, meter: MeteredRun, search: Search, position: int, on_progress: Callable[[], None]
    ) -> None:
        self._meter = meter
        self._search = search
        self._position = position
        self._on_progress = on_progress
        self._tasks: set[asyncio.Task[None]] = set()
        self._awaiting_a_reply: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._over = asyncio.Event()
        self._fault: BaseException | None = None

    async def carry_out(self) -> None:
        """Returns when the search has ended, or raises what stopped it."""
        try:
            await self._meter.evaluate_initial()
            self._advance()
            self._spawn(self._begin_trials())
            await self._over.wait()
            if self._awaiting_a_reply:
                await asyncio.wait(self._awaiting_a_reply)
        finally:
            self._over.set()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, self._meter.cancel_evaluations(), return_exceptions=True)
        if self._fault:
            raise self._fault

    async def _begin_trials(self) -> None:
        index = 0
        while not self._over.is_set():
            if index in self._meter.journal.completed:
                index += 1
            elif index < self._search.asked and self._may_begin(index):
                await self._begin(index, self._search.open[index])
                index += 1
            else:
                self._changed.clear()
                await self._changed.wait()

    def _may_begin(self, index: int) -> bool:
        meter = self._meter
        is_paid_for = index in meter.journal.calls
        return is_paid_for or meter.has_room(self._search.open[index].kind, ahead=index - meter.ledger.trials)

    async def _begin(self, index: int, request: Request) -> None:
        model = self._search.model_of(index, request)
        admission = self._meter.services.models[model].admission
        await admission.enter(self._priority(index))
        task = self._spawn(self._trial(index, request))
        task.add_done_callback(lambda _: admission.leave())
        if not isinstance(request, Candidate) and index not in self._meter.journal.calls:
            self._meter.reservation.reserve(model)
            self._awaiting_a_reply.add(task)

    def _priority(self, index: int) -> Priority:
        return self._meter.priority(index, width=self._search.widest, position=self._position)

    async def _trial(self, index: int, request: Request) -> None:
        if isinstance(request, Candidate):
            parents = [parent.index for parent in request.parents]
            await self._meter.evaluate(
                index, "candidate", request.code, parents=parents, priority=self._priority(index)
            )
        else:
            call = self._meter.journal.call(index) or await self._call(index, request)
            if call is None or self._over.is_set() or isinstance(request, Question):
                return
            self._awaiting_a_reply.discard(asyncio.current_task())
            await self._evaluate_reply(call, request)
        self._advance()

    async def _call(self, index: int, request: Proposal | Question) -> Call | None:
        call = await self._meter.call(
            index,
            self._search.model_request(index, request),
            self._priority(index),
            wanted=lambda: not self._over.is_set(),
        )
        self._advance()
        return call

    async def _evaluate_reply(self, call: Call, proposal: Proposal) -> None:
        if (refusal := unevaluated(call.reply)).outcome != "answered":
            self._meter.record_unusable(call.index, refusal)
            return
        problem = self._meter.spec.problem
        # A program written from the task alone must still keep the problem's fixed part.
        parent = proposal.parents[-1].code if proposal.parents else problem.initial_program
        function_name, suffix = problem.evaluator.called_function, problem.evaluator.suffix
        mode = call.mode or "full_rewrite"
        found = extract_program(call.reply, parent, mode, function_name, suffix=suffix)
        if found.code is None:
            self._meter.record_unusable(call.index, Evaluation(found.failure or "no_code", error=found.error))
        else:
            await self._meter.evaluate(
                call.index,
                "proposal",
                found.code,
                applied_as=found.applied_as,
                altered_by_markers=found.altered_by_markers,
                priority=self._priority(call.index),
            )

    def _advance(self) -> None:
        if self._over.is_set():
            return
        try:
            self._search.advance()
        except Exception as fault:
            # At once, or another trial that is ready would carry the search past the fault.
            self._fail(fault)
        self._changed.set()
        self._on_progress()
        if self._search.ended_by:
            self._over.set()

    def _spawn(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._reap)
        return task

    def _reap(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        self._awaiting_a_reply.discard(task)
        if not task.cancelled() and (fault := task.exception()):
            self._fail(fault)

    def _fail(self, fault: BaseException) -> None:
        if not self._over.is_set():
            self._fault = fault
            self._over.set()
