"""The records that a sampler exchanges with a run: its requests, and the trials that come of them."""

import copy
import math
from collections.abc import Mapping, MutableSequence, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from autoresearch_bench.core.records import Kind, Message, Mode, Outcome, Reply


@dataclass(frozen=True)
class Program:
    """An evaluated program. It holds no prompt or reply, so a sampler may keep many."""

    index: int
    code: str
    score: float | None
    fitness: float
    """The score, negated if lower is better, so that higher always wins. Minus infinity without a score."""
    metrics: Mapping[str, Any] = field(default_factory=dict)
    feedback: str | None = None
    """The evaluator's feedback for the model."""
    instance_scores: Sequence[float] = ()
    """The score on each input, for a problem that has several."""
    task: str = field(default="", repr=False)
    """The problem's description, for a question or messages that need it."""


class _Request:
    """Copies a request's lists and dicts, which the sampler may change before the prompt is rendered."""

    def __post_init__(self) -> None:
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
    """Asks for the evaluation of a program that the sampler wrote itself. No model is called."""

    kind: ClassVar[Kind] = "candidate"

    code: str
    parents: Sequence[Program] = ()


Request = Proposal | Question | Candidate


@dataclass(frozen=True)
class Trial:
    """A request and its result: a model call, an evaluation, or both."""

    index: int
    proposal: Request
    """The same object that the sampler's `ask` returned."""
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
