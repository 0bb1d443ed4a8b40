"""One start of a command: it answers the command's requests, and decides when the command is over."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any, NoReturn

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.core.records import DEFAULT_MODEL, Evaluation, Reply
from autoresearch_bench.engine.meter import MeteredRun
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.task import answer_for
from autoresearch_bench.gateway.session import OutsideRequests
from autoresearch_bench.prompting import with_fixed_code
from autoresearch_bench.sandbox.framework_process import SupervisedCommand
from autoresearch_bench.store.journal.records import CommandCpu

_LOOK_EVERY_S = 0.1


class Attempt:
    """With `replay`, it is not live until the command has asked again for every reply in the journal.

    Until then nothing is bought, evaluated or written, so a replay that fails leaves the run as it was.
    """

    def __init__(
        self,
        meter: MeteredRun,
        command: Command,
        process: SupervisedCommand,
        *,
        replay: bool,
        position: int,
        on_live: Callable[[], None],
        on_answer: Callable[[], None],
    ) -> None:
        self.model_name = str(meter.spec.config.model.name)
        self.is_live = False
        self.has_had_a_reply = False
        """A refusal is none: a server without tool calling refuses an agent's every request."""
        self.requests = OutsideRequests(
            meter, position, replay_first=replay, grace_s=command.grace_s, before_trial=self._before_trial
        )
        if not replay:
            self.requests.count_on_from_journal()
        self._meter = meter
        self._command = command
        self._process = process
        self._on_live = on_live
        self._on_answer = on_answer
        self._quiet_s = 0.0
        self._stalled_s = 0.0
        """The part of that in which a request of the command's has been left waiting."""
        self._fault: Exception | None = None
        self._has_been_refused = False
        self._has_initial_score = False
        self._cpu_charged_s = 0.0

    async def complete(self, request: Mapping[str, Any]) -> list[Reply]:
        asked_for = str(request.get("model"))
        model = asked_for if asked_for in self._meter.spec.config.models else DEFAULT_MODEL
        try:
            replies = await self.requests.complete(request, model)
        except Exception as fault:
            await self._fail(fault)
        if not replies:
            await self._leave_unanswered()
        self.has_had_a_reply |= any(reply.error is None for reply in replies)
        self._answered()
        return replies

    async def evaluate(self, code: str) -> dict[str, Any]:
        problem, initial = self._meter.spec.problem, self._meter.initial
        assert initial, "the initial program is evaluated first"
        evaluation: Evaluation | None
        # Our samplers are told the initial program's score for nothing, once.
        if code == problem.initial_program and not self._has_initial_score:
            self._has_initial_score, evaluation = True, initial.evaluation
        else:
            try:
                evaluation = await self._evaluate_marked_part(code)
            except Exception as fault:
                await self._fail(fault)
        if evaluation is None:
            await self._leave_unanswered()
        self._answered()
        return answer_for(evaluation, initial.evaluation, problem)

    async def watch(self) -> str:
        """Returns what ended it: a unit of the budget, a key of `EARLY_ENDS`, or else `diverged`."""
        while True:
            self._go_live_once_replayed()
            if fault := self.requests.fault or self._fault:
                raise fault
            if reason := self._why_it_is_over():
                return (self.requests.ended_by or reason) if self.is_live else reason
            await asyncio.sleep(_LOOK_EVERY_S)
            self._keep_time()

    def charge_cpu(self, index: int) -> None:
        """That trial bears what the command has used since the last charge."""
        if (cpu_s := round(self._process.cpu_s - self._cpu_charged_s, 3)) > 0:
            self._meter.journal.append(CommandCpu(time.time(), index, cpu_s))
            self._cpu_charged_s += cpu_s

    async def _evaluate_marked_part(self, code: str) -> Evaluation | None:
        """As for our samplers, what stands outside the EVOLVE-BLOCK markers cannot be changed."""
        problem = self._meter.spec.problem
        found = with_fixed_code(code, problem.initial_program, problem.evaluator.suffix)
        if found.code is None:
            return await self.requests.reject(code, Evaluation("edit_failed", error=found.error))
        return await self.requests.evaluate(found.code, altered_by_markers=found.altered_by_markers)

    def _keep_time(self) -> None:
        """Looks are counted, and not the clock: a driver that stood still could not hear the command."""
        if self.requests.is_busy:
            self._quiet_s = self._stalled_s = 0
            return
        self._quiet_s += _LOOK_EVERY_S
        if self._has_been_refused or self.requests.is_holding_back:
            self._stalled_s += _LOOK_EVERY_S

    def _why_it_is_over(self) -> str | None:
        process, command, requests = self._process, self._command, self.requests
        if process.ended:
            if process.out_of_memory:
                return "memory_cap"
            if process.exit_status is None:
                raise InfrastructureError(
                    "The command's supervisor was killed. Is the machine out of memory?"
                )
            return "crashed" if process.exit_status else "exited"
        if self.is_live and requests.cut_by:
            return requests.cut_by
        charged_s = sum(self._meter.journal.command_cpu.values()) if self.is_live else 0
        if charged_s + process.cpu_s - self._cpu_charged_s > command.max_cpu_s:
            return "cpu_cap"
        # One request waits for good. Others may still come that do not depend on it.
        if self._stalled_s > command.grace_s:
            return requests.ended_by if self.is_live else "diverged"
        return "silent" if self._quiet_s > command.silence_s else None

    def _go_live_once_replayed(self) -> None:
        if not self.is_live and not self.requests.unreplayed:
            self.is_live = True
            self._cpu_charged_s = self._process.cpu_s  # What a replay repeats was charged the first time.
            self._on_live()

    def _before_trial(self) -> None:
        self._go_live_once_replayed()
        self.charge_cpu(self._meter.ledger.trials)

    def _answered(self) -> None:
        self._quiet_s = self._stalled_s = 0
        self._on_answer()

    async def _fail(self, fault: Exception) -> NoReturn:
        """A fault of ours fails the run. As an HTTP error, it would count against the command."""
        self._fault = self._fault or fault
        await self._leave_unanswered()

    async def _leave_unanswered(self) -> NoReturn:
        self._has_been_refused = True
        while True:
            await asyncio.Event().wait()
