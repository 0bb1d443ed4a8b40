"""Checks that a sampler keeps its contract, by running it through simulated searches."""

import copy
import pickle
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from autoresearch_bench.config import TellOrder
from autoresearch_bench.core import (
    DEFAULT_MODEL,
    INITIAL,
    BenchError,
    Candidate,
    Outcome,
    Program,
    Question,
    Reply,
    Request,
    Trial,
    derive_seed,
    fitness_of,
)
from autoresearch_bench.samplers.base import Sampler
from autoresearch_bench.samplers.validation import check_request, check_width, error_location

_WITH_PROGRAM: tuple[Outcome, ...] = ("invalid", "crashed", "timeout", "memory")
_WITHOUT_PROGRAM: tuple[Outcome, ...] = ("no_code", "truncated", "edit_failed", "context_overflow", "refused")


@dataclass(frozen=True)
class _Scenario:
    name: str
    score: Callable[[random.Random], float] = lambda rng: rng.uniform(1, 2)
    failure_rate: float = 0.3
    initial_is_scored: bool = True
    maximize: bool = True
    distinct_programs: int = 10**9
    usd: float | None = 0.001


_ORDINARY = _Scenario("some trials fail")
_SCENARIOS = (
    _ORDINARY,
    _Scenario("every trial fails", failure_rate=1),
    _Scenario("the initial program has no score", initial_is_scored=False),
    _Scenario("nothing ever has a score", failure_rate=1, initial_is_scored=False),
    _Scenario("all scores are negative", lambda rng: rng.uniform(-2, -1)),
    _Scenario("all scores are zero", lambda rng: 0.0),
    _Scenario("scores are huge and tiny", lambda rng: rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30)),
    _Scenario("programs repeat", distinct_programs=3),
    _Scenario("lower scores are better", maximize=False),
    _Scenario("the models have no prices", usd=None),
)


def check_sampler(
    make: Callable[[], Sampler],
    *,
    trials: int = 300,
    metrics: Mapping[str, Any] | None = None,
    tell_order: TellOrder = "asked",
) -> None:
    """Runs a sampler through simulated searches, and raises `AssertionError` if it breaks the contract.

    `make` returns a new sampler each time. `metrics` is an example of what the evaluator reports for a
    scored program; its numbers are varied. With `tell_order="finished"`, open trials are told in any order.
    """
    if not callable(make):
        raise TypeError("check_sampler takes a class or a function, such as `lambda: MySampler(width=4)`.")
    if trials < 1:
        raise ValueError("`trials` should be at least 1.")
    if tell_order not in get_args(TellOrder):
        raise ValueError("`tell_order` should be 'asked' or 'finished'.")

    def search(sampler: Sampler, scenario: _Scenario) -> list[Request]:
        return _Simulation(sampler, scenario, metrics or {}, tell_order).run(trials)

    for scenario in _SCENARIOS:
        samplers = make(), make()
        if samplers[0] is samplers[1]:
            raise AssertionError("`make` returned the same sampler twice. It should build a new one.")
        # The None makes a search that ends sooner differ from the other.
        first, second = ([*search(sampler, scenario), None] for sampler in samplers)
        for index, (one, other) in enumerate(zip(first, second, strict=False)):
            if one != other:
                raise AssertionError(
                    f"Two samplers with the same history differ at trial {index}, when {scenario.name}, so a "
                    "run could not be resumed. Draw only from `rng`, and keep all state on the instance."
                )
    # To minimise a score and to maximise its negative are the same search.
    mirrored = _Scenario("lower scores are better", lambda rng: -_ORDINARY.score(rng), maximize=False)
    up, down = (list(map(_parents, search(make(), scenario))) for scenario in (_ORDINARY, mirrored))
    if up != down:
        raise AssertionError(
            "The sampler chooses other parents when the same problem is stated as a minimisation. "
            "Compare `fitness`, in which higher is always better, and not `score`."
        )


class _Simulation:
    """Drives a sampler through one search as the engine does, and invents each trial's outcome."""

    def __init__(
        self, sampler: Sampler, scenario: _Scenario, metrics: Mapping[str, Any], tell_order: TellOrder
    ) -> None:
        self._sampler, self._scenario, self._metrics = sampler, scenario, metrics
        self._tell_order = tell_order
        self._given: dict[int, Program] = {}
        self._requests: list[Request] = []

    def run(self, trials: int) -> list[Request]:
        if not isinstance(self._sampler, Sampler):
            raise AssertionError(
                f"{type(self._sampler).__name__} is not a subclass of autoresearch_bench.Sampler."
            )
        before = _global_random_state()
        try:
            self._drive(trials)
            if _global_random_state() != before:
                raise BenchError(
                    "It uses a global random generator. Draw only from the `rng` that it is given."
                )
        except Exception as error:
            cause = error if isinstance(error, BenchError) else f"{type(error).__name__}: {error}"
            raise AssertionError(
                f"{type(self._sampler).__name__} fails when {self._scenario.name}, after "
                f"{len(self._requests)} requests{error_location(error, self._sampler)}. {cause}"
            ) from error
        return self._requests

    def _drive(self, trials: int) -> None:
        self._given[INITIAL] = self._program(INITIAL, random.Random(0), self._scenario.initial_is_scored)
        self._sampler.start(self._given[INITIAL])
        waiting: dict[int, Request] = {}
        order = random.Random(0)
        for _ in range(trials):
            check_width(self._sampler)
            while len(waiting) < self._sampler.width and len(self._requests) < trials:
                if (request := self._ask()) is None:
                    break
                waiting[len(self._requests) - 1] = request
            if not waiting and self._sampler.finished is True:
                return
            if not waiting:
                raise BenchError("`ask` returned None with no trial open, so the run would wait for ever.")
            index = min(waiting) if self._tell_order == "asked" else order.choice(list(waiting))
            if _snapshot(waiting[index]) != self._requests[index]:
                raise BenchError(f"It changed a {waiting[index].kind} after `ask` returned it.")
            self._sampler.tell(self._trial(index, waiting.pop(index)))

    def _ask(self) -> Request | None:
        request = self._sampler.ask(random.Random(derive_seed("ask", len(self._requests))))
        if request is not None:
            check_request(request)
            shown = [*getattr(request, "parents", ()), *getattr(request, "inspirations", ())]
            if any(self._given.get(program.index) != program for program in shown):
                raise BenchError("It proposes a program that neither `start` nor `tell` gave it.")
            self._requests.append(_snapshot(request))
        return request

    def _trial(self, index: int, request: Request) -> Trial:
        rng = random.Random(derive_seed("outcome", index))
        failed = rng.random() < self._scenario.failure_rate
        outcome: Outcome
        if isinstance(request, Question):
            outcome = rng.choice(["answered", "context_overflow", "refused"]) if failed else "answered"
        else:
            failures = _WITH_PROGRAM if isinstance(request, Candidate) else _WITH_PROGRAM + _WITHOUT_PROGRAM
            outcome = rng.choice(failures) if failed else "scored"
        error = None if outcome in ("scored", "answered") else f"Trial {index} ended as {outcome}."
        program = None
        if outcome == "scored" or outcome in _WITH_PROGRAM:
            program = self._program(index, rng, scored=not failed)
            program = replace(program, code=request.code) if isinstance(request, Candidate) else program
            self._given[index] = program
        if isinstance(request, Candidate):
            return Trial(index, request, Reply.empty(), outcome, program, error, model=None, usd=0.0)
        if program:
            reply = Reply(f"Idea {index}.\n```python\n{program.code}```", None, "stop", 100, 50)
        elif failed:
            reply = Reply(rng.choice([None, "", "I cannot improve on it."]))
        else:
            reply = Reply(f"Advice {index}.", None, "stop", 100, 50)
        model, answer = request.model or DEFAULT_MODEL, reply.content or ""
        return Trial(index, request, reply, outcome, program, error, model, self._scenario.usd, answer)

    def _program(self, index: int, rng: random.Random, scored: bool) -> Program:
        rng = random.Random(rng.randrange(self._scenario.distinct_programs))
        terms = " + ".join(str(rng.randrange(1000)) for _ in range(rng.randint(1, 12)))
        score = self._scenario.score(rng) if scored else None
        return Program(
            index=index,
            code=f"def solve():\n    return {terms}\n",
            score=score,
            fitness=fitness_of(score, self._scenario.maximize),
            metrics={name: _varied(value, rng) for name, value in self._metrics.items() if scored},
            feedback=rng.choice([None, f"It adds up {terms}."]),
            instance_scores=() if score is None else (score / 2, score, score * 1.5),
            task="Return a good number.",
        )


def _parents(request: Request) -> list[int]:
    return [] if isinstance(request, Question) else [parent.index for parent in request.parents]


def _varied(value: Any, rng: random.Random) -> Any:
    return type(value)(value * rng.uniform(0.5, 1.5)) if type(value) in (int, float) else value


def _snapshot(request: Request) -> Request:
    """Copies a request, so that later changes to its lists and dicts can be noticed."""
    copied = replace(request)  # A request copies its lists as it is built.
    if isinstance(copied, Candidate):
        return copied
    return replace(copied, sampling=copy.deepcopy(dict(copied.sampling)))


def _global_random_state() -> object:
    import numpy  # Here, because loading a sampler should not pay for it.

    return random.getstate(), pickle.dumps(numpy.random.get_state())
