"""Takes requests from outside the ask/tell loop, as a framework makes them, into a metered run.

Such a caller has no indices, so a request is known by its hash and by how often it has occurred. A caller
that starts again and repeats itself is answered from the journal, and pays nothing twice.
"""

from __future__ import annotations

import asyncio
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.records import DEFAULT_MODEL, Evaluation, Kind, Reply
from autoresearch_bench.engine.meter import MAX_IDLE, MeteredRun, ModelRequest
from autoresearch_bench.llm.apis.chat import TOKEN_LIMITS
from autoresearch_bench.store.journal.records import TrialRecord

_SET_BY_THE_RUN = ("model", "messages", "seed", "n", "stream", "stream_options", *TOKEN_LIMITS)


class OutsideRequests:
    """One launch's requests, for a connected run whose initial program is evaluated. End with `close`.

    Any number may be under way. A caller that is cancelled loses only its answer: the trial goes on, and
    is given to the next request that is the same. So a retry after a timeout is not charged again.
    """

    def __init__(
        self,
        meter: MeteredRun,
        position: int = 0,
        *,
        replay_first: bool = False,
        grace_s: float = 0,
        before_trial: Callable[[], None] = lambda: None,
    ) -> None:
        """`grace_s` is how long a caller may take to send the program that a reply held."""
        meter.update_ledger()
        journal = meter.journal
        self.unreplayed = {
            key
            for key, index in journal.index_by_key.items()
            if replay_first and index in journal.calls and index < meter.ledger.trials
        }
        """The calls that have yet to be asked for again. While there are any, new requests are held back."""
        self.fault: BenchError | None = None
        """What stopped the run. Nothing is admitted after it, however often the caller tries again."""
        self._meter = meter
        self._position = position
        self._grace_s = grace_s
        self._before_trial = before_trial
        self._occurrences: Counter[str] = Counter()
        self._under_way: dict[asyncio.Task[TrialRecord | None], Kind] = {}
        self._abandoned: dict[str, list[asyncio.Task[TrialRecord | None]]] = {}
        """By request hash, the trials whose caller was cancelled before it had its answer."""
        self._admitted: Counter[Kind] = Counter()
        """Those under way that have begun, and are not yet in the ledger."""
        self._waiting = 0
        self._widest = 1
        self._last_trial_at = -math.inf
        self._changed = asyncio.Event()
        self._closed = False

    def count_on_from_journal(self) -> None:
        """For a caller that goes on from a checkpoint: a program that it sends again is a new evaluation."""
        journal = self._meter.journal
        keys = (key for key, index in journal.index_by_key.items() if index not in journal.calls)
        for request_hash, _, occurrence in (key.partition(":") for key in keys):
            self._occurrences[request_hash] = max(self._occurrences[request_hash], int(occurrence) + 1)

    @property
    def cut_by(self) -> str | None:
        """Why no further trial of any kind will be made."""
        ledger = self._meter.ledger
        return ledger.ended_by or ("idle" if self._idle_evaluations_left <= 0 else None)

    @property
    def ended_by(self) -> str | None:
        """Why no further call will be made. Once the calls are used up, programs are still evaluated."""
        ledger = self._meter.ledger
        return ledger.ended_by or ledger.spend.reaches(ledger.budget) or self.cut_by

    @property
    def is_holding_back(self) -> bool:
        return bool(self._waiting and self.unreplayed)

    @property
    def is_busy(self) -> bool:
        """Whether a caller waits for the model, an evaluator or its turn."""
        return bool(self._under_way and not self.unreplayed)

    async def complete(self, body: Mapping[str, Any], model: str = DEFAULT_MODEL) -> list[Reply]:
        """The replies to a chat request. `n=k` is k calls, and gets fewer replies if the budget ends."""
        sampling = {name: value for name, value in body.items() if name not in _SET_BY_THE_RUN}
        asked_for = min(body.get(name) or math.inf for name in TOKEN_LIMITS)
        if asked_for < self._meter.spec.config.all_models[model].max_tokens:
            sampling["max_tokens"] = asked_for
        request = ModelRequest(
            kind="question", model=model, messages=list(body["messages"]), sampling=sampling
        )
        trials = await self._trials(
            "question",
            digest(model, request.messages, sampling),
            lambda key: self._call(key, request),
            count=body.get("n") or 1,
        )
        return [trial.call.reply for trial in trials if trial and trial.call]

    async def evaluate(self, code: str, *, altered_by_markers: bool = False) -> Evaluation | None:
        """None if the budget ends before it."""
        return await self._candidate(
            code,
            lambda key: self._meter.evaluate(key, "candidate", code, altered_by_markers=altered_by_markers),
        )

    async def reject(self, code: str, failure: Evaluation) -> Evaluation | None:
        """Records a program that cannot be evaluated, so that it counts against the valid rate."""

        async def record(key: str) -> None:
            self._meter.record_unusable(key, failure, "candidate")

        return await self._candidate(code, record)

    async def close(self, *, at_once: bool = False) -> None:
        """Drops all that is under way. It waits for the replies that are paid for, unless `at_once`."""
        self._closed = True
        self._changed.set()
        for task, kind in self._under_way.items():
            if at_once or kind == "candidate":
                task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)
        await self._meter.cancel_evaluations()

    async def _trials(
        self,
        kind: Kind,
        request_hash: str,
        work: Callable[[str], Coroutine[None, None, TrialRecord | None]],
        count: int = 1,
    ) -> list[TrialRecord | None]:
        """`count` trials of one request: first any abandoned ones, and then `work` under new keys."""
        tasks = self._abandoned.pop(request_hash, [])
        if len(tasks) > count:
            tasks, self._abandoned[request_hash] = tasks[:count], tasks[count:]
        while len(tasks) < count:
            tasks.append(asyncio.create_task(work(f"{request_hash}:{self._occurrences[request_hash]}")))
            self._occurrences[request_hash] += 1
            self._under_way[tasks[-1]] = kind
            tasks[-1].add_done_callback(self._under_way.pop)
        try:
            return await asyncio.gather(*map(asyncio.shield, tasks))
        except asyncio.CancelledError:
            self._abandoned.setdefault(request_hash, []).extend(tasks)
            raise

    async def _call(self, key: str, request: ModelRequest) -> TrialRecord | None:
        meter = self._meter
        if key in self.unreplayed:
            self.unreplayed.remove(key)
            self._changed.set()
        if meter.index_of(key) is None and await self._admit("question"):
            meter.reservation.reserve(request.model)
            self._widest = max(self._widest, meter.reservation.in_flight)
            priority = meter.priority(meter.ledger.spend.calls, width=self._widest, position=self._position)
            await self._carry_out(
                "question", lambda: meter.call(key, request, priority, lambda: not self._refuses("question"))
            )
        return self._within_budget(key)

    async def _candidate(self, code: str, work: Callable[[str], Awaitable[None]]) -> Evaluation | None:
        async def unless_journalled(key: str) -> TrialRecord | None:
            if self._meter.index_of(key) is None and await self._admit("candidate"):
                await self._carry_out("candidate", lambda: work(key))
            return self._within_budget(key)

        [trial] = await self._trials("candidate", digest(code), unless_journalled)
        return trial.evaluation if trial else None

    def _refuses(self, kind: Kind) -> bool:
        return bool(self._closed or self.fault or (self.cut_by if kind == "candidate" else self.ended_by))

    async def _admit(self, kind: Kind) -> bool:
        """Waits while those under way might use up the budget. False once they have."""
        while not self._refuses(kind):
            pause_s = self._pause_s(kind)
            if pause_s is not None and pause_s <= 0:
                self._admitted[kind] += 1
                return True
            self._changed.clear()
            self._waiting += 1
            with suppress(asyncio.TimeoutError):
                await asyncio.wait_for(self._changed.wait(), pause_s)
            self._waiting -= 1
        return False

    def _pause_s(self, kind: Kind) -> float | None:
        """How long a trial must wait before it begins. None: until another has ended."""
        meter, ahead = self._meter, self._admitted.total()
        if self.unreplayed or not meter.has_room(kind, ahead=ahead):
            return None
        if kind == "candidate":
            return 0 if self._admitted["candidate"] < self._idle_evaluations_left else None
        if meter.ledger.spend.calls + meter.reservation.in_flight == meter.ledger.budget.get("calls"):
            return None
        # Nothing after the call that crosses the budget counts, so the programs of earlier calls go first.
        if meter.reservation.is_nearly_spent():
            return None if ahead else self._last_trial_at + self._grace_s - time.monotonic()
        return 0

    @property
    def _idle_evaluations_left(self) -> float:
        """How many more may come without a call."""
        ledger = self._meter.ledger
        return math.inf if "evaluations" in ledger.budget else MAX_IDLE - ledger.idle

    async def _carry_out(self, kind: Kind, work: Callable[[], Awaitable[object]]) -> None:
        """Does an admitted trial's work, enters it in the ledger, and wakes those that wait."""
        try:
            self._before_trial()
            await work()
            self._meter.update_ledger()
        except BenchError as fault:
            self.fault = self.fault or fault
            raise
        finally:
            self._admitted[kind] -= 1
            self._last_trial_at = time.monotonic()
            self._changed.set()

    def _within_budget(self, key: str) -> TrialRecord | None:
        index = self._meter.index_of(key)
        if index is None or index >= self._meter.ledger.trials:
            return None
        last = self._meter.last_trial  # Usually it is this one, which then need not be read again.
        return last if last and last.index == index else self._meter.journal.trial(index)
