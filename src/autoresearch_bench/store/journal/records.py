"""The records of a journal, one for each type of line. Times are seconds since the epoch.

A field's name is its key in the file. To store something new, add a field with a default: older lines get
that default. To rename or reshape a released field, add a migration.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal

from autoresearch_bench.core import (
    DEFAULT_MODEL,
    ApiName,
    Evaluation,
    Isolation,
    Kind,
    Message,
    Mode,
    Reply,
    Status,
    fitness_of,
    revisions,
)
from autoresearch_bench.store.files import FORMAT_VERSION, to_json
from autoresearch_bench.version import __version__

Purpose = Literal["repeat", "recheck", "test", "rescore"]
"""Why a program is evaluated again. Such evaluations reach no sampler and no budget."""


RECORD_TYPES: dict[str, type[Record]] = {}
"""By the `type` of their lines."""


class Record:
    """One line of a journal. Each subclass names the `type` of its lines."""

    line_type: ClassVar[str]

    def __init_subclass__(cls, line_type: str | None = None) -> None:
        if line_type:
            cls.line_type, RECORD_TYPES[line_type] = line_type, cls


@dataclass(frozen=True)
class Start:
    """Where `problem.start_from` took the initial program from."""

    source: str
    """A run as `sweep/name`, or a file's name."""
    spend: dict[str, int | float | None] | None
    """What the program cost, with whatever that run inherited. None for a file, and where unknown."""
    origin: str | None = None
    """The hash of the initial program that the first run of the chain had, where known."""


@dataclass(frozen=True)
class Span:
    """The time from the launch that gave a run one of its budgets to that launch's last record."""

    start: float
    end: float


@dataclass(frozen=True)
class Header(Record, line_type="run"):
    """Identifies the run and its problem. It is the first line, and is written once."""

    run_id: str
    name: str
    sweep: str
    sweep_id: str
    sweep_started_at: float
    swept: dict[str, Any]
    """This run's values of the settings that vary within its sweep, less the seed."""
    problem: str
    parameters: dict[str, Any]
    maximize: bool
    reference: float | None
    cautions: list[str]
    initial_program: str
    template: str
    hashes: dict[str, str]
    git_commit: str | None
    package_version: str
    """The release that first launched its sweep, and whose rules gave `hashes`."""
    start: Start | None = None
    test_parameters: dict[str, Any] | None = None
    """All the parameters of the held-out test, if the problem has one."""
    suffix: str = ".py"
    """The file suffix of its programs, which gives their language. Empty if they are folders."""
    isolation: Isolation = "apart"


@dataclass(frozen=True)
class Launch(Record, line_type="launch"):
    """The start or a resume of the run, with its settings and the versions that it ran on."""

    at: float
    config: dict[str, Any]
    revisions: dict[str, int] = field(default_factory=revisions.CURRENT.copy)
    package_version: str = __version__
    packages: dict[str, str] = field(default_factory=dict)
    """The version of each package that the evaluator declares."""
    weights: dict[str, str] = field(default_factory=dict)
    """What each model's server reports of the weights that it serves."""


@dataclass(frozen=True)
class Continuation:
    """What a request repeats of an earlier trial's, and is stored without."""

    index: int
    messages: list[tuple[int, int]]
    """The spans of positions, each from its start up to its stop, at which both have the same messages."""
    parameters: list[str]


@dataclass(frozen=True, kw_only=True)
class Call(Record, line_type="reply"):
    """A request and its reply, written before anything else is done with them."""

    index: int
    at: float
    messages: list[Message]
    reply: Reply
    usd: float | None
    kind: Kind = "proposal"
    model: str = DEFAULT_MODEL
    parameters: dict[str, Any] = field(default_factory=dict)
    """The rest of the request, as it was sent."""
    mode: Mode | None = None
    parents: list[int] = field(default_factory=list)
    inspirations: list[int] = field(default_factory=list)
    key: str | None = None
    """For a framework's request: its hash and occurrence count, by which replay finds it."""
    asked_max_tokens: int | None = None
    """The limit that a framework's request asked for, if that was above the run's."""
    api: ApiName = "chat"
    continues: Continuation | None = None
    """Set by the journal, which returns the request whole all the same."""


@dataclass(frozen=True, kw_only=True)
class EvaluationRecord(Record, line_type="outcome"):
    """The program of a proposal or a candidate, and its evaluation. The initial program has index -1."""

    index: int
    at: float
    code: str | None
    evaluation: Evaluation
    kind: Kind = "proposal"
    applied_as: Mode | None = None
    altered_by_markers: bool = False
    parents: list[int] = field(default_factory=list)
    """The parents of a candidate. Those of a proposal are in its call."""
    key: str | None = None


@dataclass(frozen=True)
class Reevaluation(Record, line_type="reevaluation"):
    """Further evaluations of a trial's program, under fresh seeds."""

    purpose: Purpose
    index: int
    evaluations: list[Evaluation]

    @property
    def scores(self) -> list[float | None]:
        return [evaluation.score for evaluation in self.evaluations]

    @property
    def starved(self) -> bool:
        return any(evaluation.starved for evaluation in self.evaluations)

    def median(self, maximize: bool) -> float | None:
        return median_of(self.evaluations, maximize).score


def median_of(evaluations: Sequence[Evaluation], maximize: bool) -> Evaluation:
    """Returns the evaluation with the median score: of an even number, the worse of the middle two.

    A mean would have no place for a failure. The result is `starved` if any of them is, since that one
    might have moved the median.
    """
    ranked = sorted(evaluations, key=lambda evaluation: fitness_of(evaluation.score, maximize))
    median = ranked[(len(ranked) - 1) // 2]
    return replace(median, starved=any(evaluation.starved for evaluation in evaluations))


@dataclass(frozen=True)
class Overspend(Record, line_type="overspend"):
    """A billed request that is not a trial."""

    at: float
    model: str
    cause: Literal["probe", "fault", "lost", "budget"]
    """A probe of the server, an attempt that it gave up on, an attempt without usage, which has the figures
    of its reservation, or a framework's reply that would cross the budget."""
    reply: Reply
    usd: float | None
    key: str | None = None
    """With `budget`: the request's key and parameters, by which an extension of the run uses the reply."""
    parameters: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Quoted(Record):
    model: str
    prompt_tokens: int
    completion_tokens: int
    usd: float | None


class Reservation(_Quoted, line_type="reservation"):
    """The most that an attempt can be billed, written before it is sent."""


class Release(_Quoted, line_type="release"):
    """Ends a reservation with the same figures, once the journal has what that attempt cost."""


@dataclass(frozen=True)
class Rollback(Record, line_type="rollback"):
    """Withdraws the trials from this index on, since a line that they depended on was lost.

    Their replies are kept, for a request that turns out the same as before.
    """

    at: float
    index: int


@dataclass(frozen=True)
class End(Record, line_type="end"):
    """The end of a launch. A killed launch has none."""

    at: float
    status: Status
    error: str | None = None
    trials: int = 0
    """The number of trials within the budget."""
    ended_by: str | None = None
    """The unit of the budget that finished the run, or why it finished early: `sampler`, `sampler_error`,
    `idle`, or a key of `EARLY_ENDS`."""


EARLY_ENDS = {
    "exited": "exited",
    "crashed": "crashed",
    "silent": "fell silent",
    "cpu_cap": "reached sampler.max_cpu_s",
    "memory_cap": "reached sampler.max_memory_mb",
}
"""How a framework's command can end before its budget does, each with the words for it."""
CAP_ENDS = ("cpu_cap", "memory_cap")
"""Those of them that are our own caps, and say nothing of the framework's merit."""


@dataclass(frozen=True)
class CommandStart(Record, line_type="command_start"):
    """A framework's command began new work: at its first start, after a replay, or from a checkpoint."""

    at: float
    packages: dict[str, str]
    """The version of each package in its own environment."""
    guards: list[str]
    from_checkpoint: bool
    """It did not repeat the journal's requests, so work since its checkpoint may be lost."""
    node: str | None = None
    """Where it ran, on a cluster."""


@dataclass(frozen=True)
class CommandCpu(Record, line_type="command_cpu"):
    """CPU time of a framework's own processes, which is charged to the trial with this index."""

    at: float
    index: int
    cpu_s: float


@dataclass(frozen=True)
class CommandEnd(Record, line_type="command_end"):
    """A framework's command exited or was stopped."""

    at: float
    ended_by: str
    exit_status: int | None
    """None if it was stopped."""
    log: str | None
    """The end of its output, if it ended early."""


def to_line(record: Record) -> str:
    """Encodes a record. A header or a launch also names the format of the lines from there on.

    So a later release can append to an older journal in its own format.
    """
    version = {"format_version": FORMAT_VERSION} if isinstance(record, (Header, Launch)) else {}
    return to_json({"type": record.line_type, **version, **vars(record)}) + "\n"


@dataclass(frozen=True, kw_only=True)
class TrialRecord(EvaluationRecord):
    """A complete trial: its evaluation, with its call and that call's parents. It is not a line of its own.

    A trial that had no program has an `evaluation` too, whose outcome says why.
    """

    call: Call | None


def was_answered(reply: Reply) -> bool:
    """Whether the model replied, as opposed to the server refusing the request."""
    return unevaluated(reply).outcome == "answered"


def unevaluated(reply: Reply) -> Evaluation:
    """Returns the outcome of a call by its reply alone: `answered`, or why the server gave no answer."""
    if reply.finish_reason == "context_overflow":
        return Evaluation("context_overflow", error=reply.error)
    if reply.finish_reason == "refused":
        return Evaluation("refused", error=reply.error)
    return Evaluation("answered")
