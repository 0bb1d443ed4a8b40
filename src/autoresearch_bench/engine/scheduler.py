"""The searcher for a sampler: it schedules the open trials of the ask/tell loop, many at once.

Invariants:
- Trials start in the order of their indices, each at most once in a launch. They end in any order.
- The first trial that the ledger lacks may always start, so no reservation can stall a run.
- Every journal line is followed by `_advance` before anything else runs. With `tell_order=finished`, that
  is what makes the order of the tells the order of the lines.
- Once `_over` is set, no request is sent and the sampler hears nothing more. Requests that were sent are
  paid for, so their replies are still awaited and journalled. Evaluations are cancelled.
- Only the first fault is kept, and none after the search has ended.
"""

import asyncio
from collections.abc import Callable, Coroutine

from autoresearch_bench.core import Candidate, Priority, Proposal, Question, Request
from autoresearch_bench.engine.ask_tell import AskTellLoop
from autoresearch_bench.engine.meter import CallSpec, Meter
from autoresearch_bench.engine.quotes import Quote
from autoresearch_bench.prompting import Extraction, extract_files, extract_program
from autoresearch_bench.samplers import build_sampler
from autoresearch_bench.store import Call, unevaluated


class SamplerSearcher:
    """A `Searcher` whose trials come from the run's sampler. `_trial` is the whole path of one trial."""

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._loop = AskTellLoop(meter, build_sampler(meter.spec.config.sampler))
        self._on_progress: Callable[[], None]
        self._tasks: set[asyncio.Task[None]] = set()
        self._awaiting_a_reply: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._over = asyncio.Event()
        self._fault: BaseException | None = None

    def replay(self) -> None:
        self._loop.replay()

    async def search(self, on_progress: Callable[[], None]) -> str:
        self._on_progress = on_progress
        try:
            self._advance()
            self._spawn(self._start_trials())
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
        assert self._loop.ended_by, "without a fault, only its end stops a search"
        return self._loop.ended_by

    async def _start_trials(self) -> None:
        """Starts the open trials in order, each once the budget gate and its model have room for it."""
        meter, index = self._meter, 0
        while not self._over.is_set():
            if index in meter.journal.completed:
                index += 1
            elif request := self._loop.open.get(index):
                await self._start(index, request)
                index += 1
            else:
                await self._wait_for_a_change()

    async def _wait_for_a_change(self) -> None:
        self._changed.clear()
        await self._changed.wait()

    async def _start(self, index: int, request: Request) -> None:
        meter, model = self._meter, self._loop.model_of(index, request)
        is_paid_for = index in meter.journal.calls
        spec = None if is_paid_for or isinstance(request, Candidate) else self._loop.call_spec(index, request)
        while True:
            quote = meter.quote(spec) if spec else None
            if is_paid_for or meter.gate.may_start(quote, ahead=index - meter.ledger.trials):
                break
            await self._wait_for_a_change()
        admission = self._meter.services.models[model].admission
        await admission.enter(self._priority(index))
        if self._over.is_set():
            admission.leave()
            return
        task = self._spawn(self._trial(index, request, (spec, quote) if spec and quote else None))
        task.add_done_callback(lambda _: admission.leave())
        if quote:
            meter.bill.hold(quote)
            self._awaiting_a_reply.add(task)

    async def _trial(self, index: int, request: Request, to_buy: tuple[CallSpec, Quote] | None) -> None:
        """Makes one trial: calls the model, extracts the program and evaluates it, as its kind needs."""
        if isinstance(request, Candidate):
            program, parents = Extraction(request.code), [parent.index for parent in request.parents]
        else:
            call = await self._call(index, *to_buy) if to_buy else self._meter.journal.call(index)
            if call is None or self._over.is_set() or isinstance(request, Question):
                return
            self._awaiting_a_reply.discard(asyncio.current_task())
            program, parents = self._extract(call, request), []  # A proposal's parents are in its call.
        await self._meter.evaluate(
            index, request.kind, program, parents=parents, priority=self._priority(index)
        )
        self._advance()

    async def _call(self, index: int, spec: CallSpec, quote: Quote) -> Call | None:
        call = await self._meter.call(
            index, spec, quote, self._priority(index), wanted=lambda: not self._over.is_set()
        )
        self._advance()
        return call

    def _extract(self, call: Call, proposal: Proposal) -> Extraction:
        if (refusal := unevaluated(call.reply)).outcome != "answered":
            return Extraction(None, failure=refusal.outcome, error=refusal.error)
        problem = self._meter.spec.problem
        # A program written from the task alone must still keep the problem's fixed part.
        parent = proposal.parents[-1].code if proposal.parents else problem.initial_program
        mode = call.mode or "full_rewrite"
        if problem.evaluator.editable:
            return extract_files(call.reply, parent, mode, problem.evaluator)
        function_name, suffix = problem.evaluator.called_function, problem.evaluator.suffix
        return extract_program(call.reply, parent, mode, function_name, suffix=suffix)

    def _priority(self, index: int) -> Priority:
        return self._meter.priority(index, width=self._loop.widest)

    def _advance(self) -> None:
        """Tells the sampler what the journal has gained, and asks it for more."""
        if self._over.is_set():
            return
        try:
            self._loop.advance()
        except Exception as fault:
            # At once, or another trial that is ready would carry the search past the fault.
            self._fail(fault)
        self._changed.set()
        self._on_progress()
        if self._loop.ended_by:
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
