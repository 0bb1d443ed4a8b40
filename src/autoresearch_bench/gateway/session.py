"""Takes a framework's requests through its run's meter.

A framework has no trial indices, so a request is identified by its hash and by how often that has occurred.
A framework that starts again and repeats itself is answered from the journal, and pays nothing twice.
"""

import asyncio
import itertools
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoresearch_bench.core import DEFAULT_MODEL, Evaluation, Kind, Reply, T, digest, join_files
from autoresearch_bench.engine import CallSpec, Meter
from autoresearch_bench.gateway.requests import Request, sampling_of, token_limit_of
from autoresearch_bench.gateway.scores import ScoreReporter
from autoresearch_bench.prompting import from_framework, split_answer
from autoresearch_bench.store import TrialRecord

_FREE_REPEATS = 100
"""Of one refused request. ShinkaEvolve retries 60 times. Beyond that a framework is stuck, and pays."""
_EMPTY_REPLY = Reply("", finish_reason="length", prompt_tokens=0, completion_tokens=0)
_MAX_FREE_REPLIES = 1000

_Work = Callable[[str], Awaitable[object]]
"""Makes and journals the trial that has this key."""


class GatewaySession:
    """Answers the requests of one execution of a framework. End it with `close`.

    Any number may be under way. A caller that is cancelled loses only its answer: the trial goes on, and
    is given to the next request that is the same. So a retry after a timeout is not charged again.
    """

    def __init__(
        self, meter: Meter, replay: bool, grace_s: float | None, before_trial: Callable[[], None]
    ) -> None:
        """With `replay` the framework starts from the beginning, and without it from a checkpoint.

        `grace_s` is how long it may take to send the program that a reply held. With None, it gets no
        `free_reply`.
        """
        self.model_name = str(meter.spec.config.model.name)
        self.unreplayed: set[str] = set()
        """The calls that have yet to be asked for again. While there are any, new requests are held back."""
        self.fault: Exception | None = None
        """What stopped the run. Nothing is admitted after it, however often the caller tries again."""
        self.has_had_a_reply = False
        """A refusal is none: a server without tool calling refuses an agent's every request."""
        self.on_answer: Callable[[], None] = lambda: None
        self._meter = meter
        self._grace_s = grace_s
        self._before_trial = before_trial
        self._occurrences: Counter[str] = Counter()
        self._tasks: dict[asyncio.Task[TrialRecord | None], Kind] = {}
        self._abandoned: dict[str, list[asyncio.Task[TrialRecord | None]]] = {}
        """By request hash, the trials whose caller was cancelled before it had its answer."""
        self._refusals: dict[str, Iterator[Reply]] = {}
        """By request hash, the free answers that are left for a request that the server refused."""
        self._scores = ScoreReporter(meter)
        self._admitted = 0
        """The trials that have started, and are not yet in the ledger."""
        self._waiting = 0
        self._widest = 1
        self._free_replies = 0
        self._last_trial_at = -math.inf
        self._changed = asyncio.Event()
        self._has_initial_score = self._has_left_unanswered = self._closed = False
        meter.update_ledger()
        for key, index in meter.journal.index_by_key.items():
            is_call = index in meter.journal.calls
            if replay and is_call and index < meter.ledger.trials:
                self.unreplayed.add(key)
            elif not replay and not is_call:
                # After a checkpoint, a program that is sent again is a new evaluation.
                request_hash, _, occurrence = key.partition(":")
                self._occurrences[request_hash] = max(self._occurrences[request_hash], int(occurrence) + 1)

    @property
    def is_busy(self) -> bool:
        """Whether a caller waits for the model, an evaluator or its turn."""
        return bool(self._tasks and not self.unreplayed)

    @property
    def is_stalled(self) -> bool:
        """Whether a request is beyond the budget, or is held back until the replay is complete."""
        return self._has_left_unanswered or bool(self._waiting and self.unreplayed)

    async def complete(self, request: Request) -> list[Reply] | None:
        """Answers a request for a reply. `n=k` is k calls, and gets fewer replies if the budget ends."""
        return await self._answer(self._complete(request))

    async def free_reply(self) -> list[Reply] | None:
        """Gives a request beyond the budget a free, empty reply, if the last replies are still not scored.

        A framework may collect a generation's replies before it scores any, and would wait for ever.
        """
        if self._grace_s is None:
            return None
        meter = self._meter
        while self._is_open("candidate") and meter.gate.ended_by() and not self.unreplayed:
            # A program that is on its way gets half of the grace, and what a free reply frees gets the rest.
            pause_s = self._last_trial_at + self._grace_s / 2 - time.monotonic()
            if self._admitted or pause_s > 0:
                await self._wait_for_a_change(None if self._admitted else pause_s)
            elif meter.last_trial and meter.last_trial.call and self._free_replies < _MAX_FREE_REPLIES:
                self._free_replies += 1
                return [_EMPTY_REPLY]
            else:
                break
        return None

    async def evaluate(self, code: str | dict[str, str]) -> dict[str, Any] | None:
        """Scores a program, given as its text or as its files."""
        return await self._answer(self._evaluate(code))

    async def close(self, *, at_once: bool = False) -> None:
        """Drops all that is under way. It waits for the replies that are paid for, unless `at_once`."""
        self._closed = True
        self._changed.set()
        for task, kind in self._tasks.items():
            if at_once or kind == "candidate":
                task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._meter.cancel_evaluations()

    async def _answer(self, work: Awaitable[T | None]) -> T | None:
        """Keeps a fault of ours for the run. As an HTTP error, it would count against the framework."""
        try:
            if answer := await work:
                self.on_answer()
                return answer
        except Exception as fault:
            self.fault = self.fault or fault
        self._has_left_unanswered = True
        return None

    async def _complete(self, request: Request) -> list[Reply]:
        meter, config = self._meter, self._meter.spec.config
        model = name if (name := str(request.get("model"))) in config.models else DEFAULT_MODEL
        settings, asked = config.all_models[model], token_limit_of(request)
        spec = CallSpec(
            kind="question",
            model=model,
            api=request.get("api", "chat"),
            messages=request["messages"],
            sampling=sampling_of(request, settings),
            asked_max_tokens=asked if asked and asked > settings.max_tokens else None,
        )

        async def call(key: str) -> None:
            meter.bill.hold(quote := meter.quote(spec))
            self._widest = max(self._widest, meter.gate.in_flight)
            priority = meter.priority(meter.ledger.spend.calls, width=self._widest)
            await meter.call(key, spec, quote, priority, wanted=lambda: self._is_open("question"))

        other_api = () if spec.api == "chat" else (spec.api,)  # Stored journals hold the hashes without it.
        request_hash = digest(model, spec.messages, spec.sampling, *other_api)
        if self._is_open("question") and (refusal := next(self._refusals.get(request_hash, iter(())), None)):
            return [refusal]
        trials = await self._trials("question", request_hash, call, request.get("n", 1), spec)
        replies = [trial.call.reply for trial in trials if trial.call]
        if any(reply.error is None for reply in replies):
            self.has_had_a_reply = True
        elif replies:
            self._refusals.setdefault(request_hash, itertools.repeat(replies[0], _FREE_REPEATS))
        return list(map(_with_reasoning_apart, replies))

    async def _evaluate(self, given: str | dict[str, str]) -> dict[str, Any] | None:
        code = given if isinstance(given, str) else join_files(given)
        meter, problem, initial = self._meter, self._meter.spec.problem, self._meter.initial
        assert initial, "the initial program is evaluated first"
        if self._free_replies and not code.strip():  # It is no attempt of the model's, so it is no trial.
            return self._scores.report(Evaluation("no_code", error="the program is empty"))
        # Our samplers are told the initial program's score for nothing, once.
        if code == problem.initial_program and not self._has_initial_score:
            self._has_initial_score, trials = True, [initial]
        else:
            # As for our samplers, what stands outside the EVOLVE-BLOCK markers cannot be changed.
            found = from_framework(given, problem.initial_program, problem.evaluator)
            program = replace(found, applied_as=None)
            request_hash = digest(code if program.code is None else program.code)
            trials = await self._trials(
                "candidate", request_hash, lambda key: meter.evaluate(key, "candidate", program)
            )
        return self._scores.report(trials[0].evaluation) if trials else None

    async def _trials(
        self, kind: Kind, request_hash: str, work: _Work, count: int = 1, spec: CallSpec | None = None
    ) -> list[TrialRecord]:
        """Makes `count` trials of one request, abandoned ones first. Returns those within the budget."""
        tasks = self._abandoned.pop(request_hash, [])
        if len(tasks) > count:
            tasks, self._abandoned[request_hash] = tasks[:count], tasks[count:]
        while len(tasks) < count:
            key = f"{request_hash}:{self._occurrences[request_hash]}"
            self._occurrences[request_hash] += 1
            tasks.append(task := asyncio.create_task(self._trial(kind, key, work, spec)))
            self._tasks[task] = kind
            task.add_done_callback(self._tasks.pop)
        try:
            return [trial for trial in await asyncio.gather(*map(asyncio.shield, tasks)) if trial]
        except asyncio.CancelledError:
            self._abandoned.setdefault(request_hash, []).extend(tasks)
            raise

    async def _trial(self, kind: Kind, key: str, work: _Work, spec: CallSpec | None) -> TrialRecord | None:
        """Makes a trial, unless the journal has it. None if it lies beyond the budget."""
        meter = self._meter
        if key in self.unreplayed:
            self.unreplayed.remove(key)
            self._changed.set()
        if key not in meter.journal.index_by_key and await self._wait_for_turn(kind, spec):
            self._admitted += 1
            try:
                self._before_trial()
                await work(key)
                meter.update_ledger()
            except Exception as fault:
                self.fault = self.fault or fault  # Here too, since its caller may have hung up.
                raise
            finally:
                self._admitted -= 1
                self._last_trial_at = time.monotonic()
                self._changed.set()
        index = meter.journal.index_by_key.get(key)
        if index is None or index >= meter.ledger.trials:
            return None
        last = meter.last_trial  # Usually it is this one, which then need not be read again.
        return last if last and last.index == index else meter.journal.trial(index)

    def _is_open(self, kind: Kind) -> bool:
        return not (self._closed or self.fault or self._meter.gate.ended_by(kind))

    async def _wait_for_turn(self, kind: Kind, spec: CallSpec | None) -> bool:
        """Waits while the trials under way might use up the budget. False once they have."""
        meter = self._meter
        # A quote takes a pass over the whole conversation, and matters only beside other trials.
        quote = meter.quote(spec) if spec and (self._admitted or self.unreplayed) else None
        while self._is_open(kind):
            if not self.unreplayed and meter.gate.may_start(quote, ahead=self._admitted):
                return True
            self._waiting += 1
            await self._wait_for_a_change()
            self._waiting -= 1
        return False

    async def _wait_for_a_change(self, timeout_s: float | None = None) -> None:
        self._changed.clear()
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._changed.wait(), timeout_s)


def _with_reasoning_apart(reply: Reply) -> Reply:
    """Moves reasoning out of the content, as for our samplers, so that no draft is taken for the answer."""
    content = reply.content or ""
    answer, _ = split_answer(content)
    if answer == content:
        return reply
    thoughts = "".join(content.rsplit(answer, 1)) if answer else content
    return replace(reply, content=answer.lstrip("\n"), reasoning=(reply.reasoning or "") + thoughts)
