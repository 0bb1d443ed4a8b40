"""The ask/tell loop. It reads trials only from the journal, so running and replaying are one thing."""

import json
import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from autoresearch_bench.core import (
    DEFAULT_MODEL,
    INITIAL,
    Candidate,
    Program,
    Proposal,
    Question,
    Reply,
    Request,
    Trial,
    derive_seed,
    fitness_of,
)
from autoresearch_bench.engine.meter import CallSpec, Meter
from autoresearch_bench.engine.spec import ReplayMismatch, SamplerError, StaleTrials
from autoresearch_bench.prompting import split_answer
from autoresearch_bench.samplers import Sampler, check_request, error_location
from autoresearch_bench.store import Call, TrialRecord


class AskTellLoop:
    """Asks a sampler for trials as soon as it has room, and tells it one result between two rounds of asking.

    So its requests follow from the order of the tells alone. That is the order of asking or, with
    `tell_order=finished`, the order of the journal's lines. Replay has both.
    """

    def __init__(self, meter: Meter, sampler: Sampler) -> None:
        self.open: dict[int, Request] = {}
        """Asked for and not yet told, by index, oldest first."""
        self.asked = 0
        self.widest = 1
        """The most trials that were open at once."""
        self._meter = meter
        self._config = meter.spec.config
        self._sampler = sampler
        self._started = False
        self._calls_asked = 0
        self._candidates_in_a_row = 0
        self._stopped_asking: str | None = None
        """Why nothing more is asked for: `calls`, `idle` or `sampler`. Open trials still go on."""
        self._to_replay = {*meter.journal.calls, *meter.journal.completed}
        """The journal's trials that the sampler has yet to ask for again."""

    @property
    def ended_by(self) -> str | None:
        """Why the search is over, or None while it goes on. It is up to date after `advance`."""
        upcoming = self.open.get(self._meter.ledger.trials)
        limit = self._meter.gate.ended_by(upcoming.kind if upcoming else "question")
        return limit or (None if self.open else self._stopped_asking)

    def advance(self) -> None:
        """Asks and tells as far as the journal allows."""
        self._meter.update_ledger()
        if not self._started and not self._start():
            return
        while not self._is_past_the_cut():
            self._ask_while_there_is_room()
            if (index := self._next_to_tell()) is None:
                break
            self._tell(index)
        if not self.open and not self.ended_by:
            raise SamplerError(f"Sampler `{self._config.sampler.name}` waits although no trial is open.")

    def replay(self) -> None:
        """Advances for the first time. Raises `StaleTrials` if the sampler cannot reach the journal's end."""
        self.advance()
        # Every trial in an intact journal was asked for on the strength of the lines before it.
        has_unreached_trials = max(self._to_replay, default=INITIAL) >= self.asked
        if has_unreached_trials and not self.ended_by and not self._stopped_asking:
            raise StaleTrials(self.asked)

    def model_of(self, index: int, request: Request) -> str:
        """The model that a request names or, for a proposal that names none, one drawn by `model_weights`."""
        if isinstance(request, Candidate):
            return DEFAULT_MODEL  # It calls none, and takes its place among the default model's trials.
        if request.model or isinstance(request, Question) or not self._config.model_weights:
            return request.model or DEFAULT_MODEL
        names, weights = zip(*sorted(self._config.model_weights.items()), strict=True)
        return str(random.Random(derive_seed(self._config.seed, "model", index)).choices(names, weights)[0])

    def call_spec(self, index: int, request: Proposal | Question) -> CallSpec:
        """Renders a request as the call that it needs."""
        return self._render(index, self._with_initial_error(request))

    def _with_initial_error(self, request: Proposal | Question) -> Proposal | Question:
        """Adds why the initial program has no score, if the request builds on it. A framework is told too."""
        initial = self._meter.initial
        if not (isinstance(request, Proposal) and request.parents and request.parents[-1].index == INITIAL):
            return request
        if not (initial and initial.evaluation.score is None and (error := initial.evaluation.error)):
            return request
        return replace(request, errors=[f"The current program fails: {error}", *request.errors])

    def _render(self, index: int, request: Proposal | Question) -> CallSpec:
        model = self.model_of(index, request)
        api = self._config.all_models[model].api
        if isinstance(request, Question):
            prompt = request.prompt
            messages = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else list(prompt)
            return CallSpec(
                kind="question", model=model, api=api, messages=messages, sampling=request.sampling
            )
        # Without a parent there is nothing to edit.
        mode = (request.mode or self._config.mode) if request.parents else "full_rewrite"
        return CallSpec(
            kind="proposal",
            model=model,
            api=api,
            messages=list(request.messages or self._meter.spec.prompter.render(request, mode)),
            sampling=request.sampling,
            mode=mode,
            parents=[program.index for program in request.parents],
            inspirations=[program.index for program in request.inspirations],
        )

    def _start(self) -> bool:
        """Starts the sampler. Returns False while the initial program has not been evaluated."""
        if initial := self._meter.initial and self._program(self._meter.initial):
            with self._sampler_errors():
                self._sampler.start(initial)
            self._started = True
        return self._started

    def _is_past_the_cut(self) -> bool:
        """Whether the budget has cut the run, and every trial before the cut has been told."""
        ledger = self._meter.ledger
        return bool(ledger.ended_by) and next(iter(self.open), self.asked) >= ledger.trials

    def _ask_while_there_is_room(self) -> None:
        """Opens trials up to the sampler's width, but none that a count of the budget is sure to forbid."""
        gate = self._meter.gate
        while len(self.open) < self._sampler.width and not self._stopped_asking:
            if (request := self._ask()) is None:
                return
            is_call = not isinstance(request, Candidate)
            if is_call and self._calls_asked == gate.max_calls:
                self._stopped_asking = "calls"
                return
            if self.asked in self._to_replay:
                self._check_replay(self.asked, request)
            self.open[self.asked] = request
            self.asked += 1
            self.widest = max(self.widest, len(self.open))
            self._calls_asked += is_call
            self._candidates_in_a_row = 0 if is_call else self._candidates_in_a_row + 1
            if self._candidates_in_a_row == gate.max_idle:
                self._stopped_asking = "idle"

    def _ask(self) -> Request | None:
        gate = self._meter.gate
        try:
            with self._sampler_errors():
                request = self._sampler.ask(random.Random(derive_seed(self._config.seed, "ask", self.asked)))
        except SamplerError:
            # After the last call, a sampler is asked in case it has candidates. It may have run dry.
            if self._calls_asked == gate.max_calls:
                self._stopped_asking = "calls"
            elif self.asked != self._meter.ledger.trials or not gate.ended_by():
                raise
            return None
        if request is not None:
            with self._sampler_errors():
                check_request(request, self._config.all_models)
        elif self._sampler.finished is True and not self.open:
            self._stopped_asking = "sampler"
        return request

    def _next_to_tell(self) -> int | None:
        if self._config.tell_order == "finished":
            completed = self._meter.journal.completed
            return min(completed.keys() & self.open.keys(), key=completed.__getitem__, default=None)
        oldest = next(iter(self.open), None)
        return oldest if oldest is not None and oldest < self._meter.ledger.trials else None

    def _tell(self, index: int) -> None:
        record = self._meter.journal.trial(index)
        assert record, "only complete trials are told"
        call = record.call
        reply = call.reply if call else Reply.empty()
        answer, _ = split_answer(reply.content or "")
        trial = Trial(
            index=index,
            proposal=self.open.pop(index),
            reply=reply,
            outcome=record.evaluation.outcome,
            program=self._program(record),
            error=record.evaluation.error,
            model=call.model if call else None,
            usd=call.usd if call else 0.0,
            answer=answer.strip(),
        )
        with self._sampler_errors():
            self._sampler.tell(trial)

    def _program(self, record: TrialRecord) -> Program | None:
        if record.code is None:
            return None
        evaluation = record.evaluation
        return Program(
            index=record.index,
            code=record.code,
            score=evaluation.score,
            fitness=fitness_of(evaluation.score, self._meter.spec.problem.maximize),
            metrics=evaluation.metrics,
            feedback=evaluation.feedback,
            instance_scores=evaluation.instance_scores,
            task=self._meter.spec.problem.description,
        )

    def _check_replay(self, index: int, request: Request) -> None:
        """Checks that the sampler asks for this trial as the journal holds it."""
        self._to_replay.discard(index)
        if self._matches_journal(index, request):
            return
        if self._follows_a_lost_line(index):
            raise StaleTrials(index)
        what = "program" if isinstance(request, Candidate) else "prompt"
        raise ReplayMismatch(
            f"Trial {index} of {self._meter.spec.name} would now have another {what} than its journal "
            f"holds. Sampler `{self._config.sampler.name}` has changed, or draws from something other "
            "than the `rng` that it is given. Restore it to go on."
        )

    def _matches_journal(self, index: int, request: Request) -> bool:
        call = self._meter.journal.call(index)
        if isinstance(request, Candidate):
            record = self._meter.journal.evaluation(index)
            return call is None and record is not None and record.code == request.code
        if call is None:
            return False
        # Before revision 3 of the prompts, none had the initial program's error.
        return self._is_same(call, self.call_spec(index, request)) or self._is_same(
            call, self._render(index, request)
        )

    def _is_same(self, call: Call, now: CallSpec) -> bool:
        # Through JSON, as the journal's have been: a tuple comes back as a list.
        messages = json.loads(json.dumps(now.messages))
        if messages != call.messages:
            messages = self._meter.journal.without_secrets(messages)
        return (call.kind, call.model, call.mode, call.messages) == (now.kind, now.model, now.mode, messages)

    def _follows_a_lost_line(self, index: int) -> bool:
        """Whether the sampler may have been told something else, when it first asked for this trial."""
        journal = self._meter.journal
        told = [journal.trial(earlier) for earlier in range(index) if earlier not in self.open]
        # With this order, a trial that is incomplete now may have been told before its line was lost.
        incomplete = self.open.keys() - journal.completed.keys()
        if told and incomplete and self._config.tell_order == "finished":
            return True
        # A trial that was told before this one, and is newer than it, has been done again since.
        record = journal.call(index) or journal.evaluation(index)
        return any(record and trial and trial.at > record.at for trial in told)

    @contextmanager
    def _sampler_errors(self) -> Iterator[None]:
        """Turns an exception of the sampler's into a `SamplerError` that names its place."""
        try:
            yield
        except Exception as error:
            raise SamplerError(
                f"Sampler `{self._config.sampler.name}` failed{error_location(error, self._sampler)}: "
                f"{type(error).__name__}: {error}"
            ) from error
