"""The interface of a search strategy: what a sampler asks for, and what it is told."""

from __future__ import annotations

import copy
import math
import random
from collections import deque
from collections.abc import Generator, Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import Kind, Message, Mode, Outcome, Reply

_MAX_EMPTY_LISTS = 10_000
_NO_LIMIT = 2**31


@dataclass(frozen=True)
class Program:
    """An evaluated program. It is light, so a sampler may keep as many as it likes."""

    index: int
    code: str
    score: float | None
    fitness: float
    """Higher is always better; minus infinity without a score."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    feedback: str | None = None
    """What the evaluator has to tell the model."""
    instance_scores: Sequence[float] = ()
    """The score on each input, for a problem that has several."""
    task: str = field(default="", repr=False)
    """The problem's description, for a question or messages that need it."""


class _Request:
    def __post_init__(self) -> None:
        # The prompt is built later, and must not see what the sampler has put in its own lists by then.
        for name, value in vars(self).items():
            if name in ("messages", "prompt") and isinstance(value, Sequence):
                object.__setattr__(self, name, copy.deepcopy(value))
            elif isinstance(value, (MutableSequence, dict)):
                object.__setattr__(self, name, copy.copy(value))


@dataclass(frozen=True)
class Proposal(_Request):
    """Asks a model for a program, which is then evaluated."""

    kind: ClassVar[Kind] = "proposal"

    parents: Sequence[Program] = ()
    """Shown in this order. The reply rewrites or edits the last. With none, it starts from the task alone."""
    inspirations: Sequence[Program] = ()
    errors: Sequence[str] = ()
    """What went wrong in earlier trials, for the model to avoid."""
    instructions: str | None = None
    mode: Mode | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)
    """Request parameters for this trial alone, such as `temperature`."""
    model: str | None = None
    """`default`, or a name under the run's `models`. None leaves the choice to `model_weights`."""
    messages: Sequence[Message] | None = None
    """Sent as they are, in place of the prompt that the template would give."""
    show_scores: bool = True
    """False leaves the scores of the parents and inspirations out of the prompt."""


@dataclass(frozen=True)
class Question(_Request):
    """Asks a model for text, such as a reflection. It is charged, and nothing is evaluated."""

    kind: ClassVar[Kind] = "question"

    prompt: str | Sequence[Message]
    model: str | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Candidate(_Request):
    """Has a program evaluated that the sampler made itself. No model is called."""

    kind: ClassVar[Kind] = "candidate"

    code: str
    parents: Sequence[Program] = ()


Request = Proposal | Question | Candidate


@dataclass(frozen=True)
class Trial:
    """A request and what came of it: a model call, an evaluation, or both."""

    index: int
    proposal: Request
    """The very object that the sampler asked for."""
    reply: Reply
    """Empty for a candidate."""
    outcome: Outcome
    program: Program | None
    """None for a question, and when the reply held no program."""
    error: str | None = None
    model: str | None = None
    """`default`, or a name under the run's `models`. None for a candidate."""
    usd: float | None = None
    """None when the model has no prices."""
    answer: str = ""
    """The reply's text, without any reasoning that the server left in it."""

    @property
    def score(self) -> float | None:
        return self.program.score if self.program else None

    @property
    def fitness(self) -> float:
        return self.program.fitness if self.program else -math.inf

    @property
    def metrics(self) -> Mapping[str, Any]:
        return self.program.metrics if self.program else {}


Searching = Generator[Request | Sequence[Request], Any, None]
"""What `search` returns. It is sent a `Trial` for a request, and a list of them for a list."""


class Sampler:
    """A search strategy. Override `ask` and `tell`, or else `search`.

    Whoever drives it calls `start` once, asks while fewer than `width` trials are open and `ask` returns a
    request, and tells each trial once. A sampler does no I/O and draws only from the `rng` that it is given,
    so the same history gives the same requests. That is all that resuming a run needs.
    """

    width: int = 1
    """How many trials may be asked for and not yet told. With `search`, the default is no limit."""
    finished: bool = False
    """If it is True when `ask` returns None with no trial open, the run ends."""
    initial: Program
    _generator_adapter: GeneratorAdapter | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        """Lifts the default width for a class that overrides `search`, unless it or a base sets one."""
        super().__init_subclass__(**options)
        widths = [vars(base).get("width", _NO_LIMIT) for base in cls.__mro__ if base is not Sampler]
        if cls.search is not Sampler.search and all(width is _NO_LIMIT for width in widths):
            # Not inherited: to a subclass with its own `ask`, `search` is a helper like any other.
            cls.width = _NO_LIMIT if cls.ask is Sampler.ask else 1

    def start(self, initial: Program) -> None:
        """Called once, before the first `ask`."""
        self.initial = initial

    def ask(self, rng: random.Random) -> Request | None:
        """The next request, or None to wait until an open trial is told."""
        if self._generator_adapter is None:
            # The generator keeps its rng for the whole run, so it must not share the caller's.
            searching = self.search(self.initial, random.Random(rng.getrandbits(64)))
            self._generator_adapter = GeneratorAdapter(self, searching)
            self._generator_adapter.resume(None)
        return self._generator_adapter.ask()

    def tell(self, trial: Trial) -> None:
        """Receives every trial, failures too. They come in the order of asking, unless `tell_order` says."""
        if self._generator_adapter:
            self._generator_adapter.tell(trial)

    def search(self, initial: Program, rng: random.Random) -> Searching:
        """The whole strategy as one generator. If it returns, the run is finished.

        Yield a request to get its trial, or a list of requests, which run at once, to get a list of trials.
        """
        raise NotImplementedError


class GeneratorAdapter:
    """Turns `search` into `ask` and `tell`: it hands out what was yielded, and resumes when all is told."""

    def __init__(self, sampler: Sampler, generator: Searching) -> None:
        if not isinstance(generator, Generator):
            raise BenchError("`search` should be a generator: `yield` each request.")
        self.generator = generator
        self._sampler = sampler
        self._unasked: deque[Request] = deque()
        self._told: list[Trial] = []
        self._expected = 0
        self._yielded_a_list = False

    def ask(self) -> Request | None:
        return self._unasked.popleft() if self._unasked else None

    def tell(self, trial: Trial) -> None:
        self._told.append(trial)
        if len(self._told) == self._expected:
            trials, self._told = sorted(self._told, key=lambda told: told.index), []
            self.resume(trials if self._yielded_a_list else trials[0])

    def resume(self, answer: Trial | list[Trial] | None) -> None:
        """Runs the generator to its next request. An empty list is answered at once, with an empty list."""
        for _ in range(_MAX_EMPTY_LISTS):
            try:
                yielded: Any = self.generator.send(answer)
            except StopIteration:
                self._sampler.finished = True
                return
            self._yielded_a_list = isinstance(yielded, (list, tuple))
            requests = yielded if self._yielded_a_list else [yielded]
            for request in requests:
                if not isinstance(request, Request):
                    raise BenchError(
                        f"`search` yielded a {type(request).__name__}. "
                        "Yield a Proposal, a Question, a Candidate or a list of them."
                    )
            if requests:
                self._unasked, self._expected = deque(requests), len(requests)
                return
            answer = []
        raise BenchError("`search` yields nothing but empty lists. Return, to finish the run.")
