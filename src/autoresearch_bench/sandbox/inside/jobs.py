"""A job, which is one confined fork, and a type for each task that it can be given.

The host makes these records, and `runners` has the function that runs each.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

from autoresearch_bench.sandbox.inside.protocol import Role


class Task:
    role: ClassVar[Role] = "candidate"
    subject: ClassVar[str] = "The program"
    """What error messages call it."""


@dataclass(frozen=True)
class Build(Task):
    """Runs a shell command, and outputs the files that it made."""

    subject = "The build"
    command: str
    headers: str | None = None
    """A folder of precompiled C++ headers, which it may read."""


@dataclass(frozen=True)
class LoadHarness(Task):
    """Checks that a harness, given as marshalled code, can be imported."""

    subject = "The harness"
    harness: bytes


@dataclass(frozen=True)
class RunProgram(Task):
    """The base of the tasks that run the program once, apart from its evaluator."""

    code: str
    parameters: dict[str, Any]
    instance: bytes | None
    """The encoded input, if the problem has instances."""
    anytime: bool


@dataclass(frozen=True)
class CallFunction(RunProgram):
    function_name: str
    harness: bytes | None


@dataclass(frozen=True)
class RunCommand(RunProgram):
    command: str


@dataclass(frozen=True)
class RunInteractive(RunCommand):
    """Gets no input, but the pipes to and from an `Interact` in another job."""


@dataclass(frozen=True)
class ServeProgram(Task):
    """Answers the calls of an evaluator or harness in another job."""

    code: str


@dataclass(frozen=True)
class LoadEvaluator(Task):
    """Checks that an evaluator, given as marshalled code, can be imported. Its subclasses then call it."""

    role: ClassVar[Role] = "evaluator"
    subject = "The evaluator"
    evaluator: bytes
    entrypoint: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class MakeInputs(LoadEvaluator):
    function_name: str
    as_text: bool
    """Whether a command will read them from its standard input."""


@dataclass(frozen=True)
class Interact(LoadEvaluator):
    """Talks to the program about one input. Its output is empty if the program left before the end."""

    subject = "The interactor"
    function_name: str
    instance: bytes
    program: RunInteractive


@dataclass(frozen=True)
class ScoreOutput(LoadEvaluator):
    output: bytes


class Answer(NamedTuple):
    """An input and the program's output for it, both encoded, and the time that the host measured."""

    instance: bytes
    output: bytes
    seconds: float
    failure: str | None = None
    """Why there is no output."""


@dataclass(frozen=True)
class ScoreAnswers(LoadEvaluator):
    answers: tuple[Answer, ...]
    failed_score: float | None


@dataclass(frozen=True)
class ScoreShared(LoadEvaluator):
    """The base of the tasks whose evaluator calls the program."""

    role = "shared"
    code: str | None
    """The program. Without one, the evaluator is only loaded."""


@dataclass(frozen=True)
class ScoreCallable(ScoreShared):
    function_name: str
    shared_draws: bool


@dataclass(frozen=True)
class ScoreSpeedUp(ScoreShared):
    function_name: str
    instances: str
    reference: str
    timeout_s: float = 0
    """The program's limit, which the runner keeps. The job's own limit is longer by the evaluator's."""


@dataclass(frozen=True)
class ScorePath(ScoreShared):
    program_file: str
    metric: str


@dataclass(frozen=True)
class ScoreOpenEvolve(ScorePath):
    thresholds: tuple[float, ...]


class ScoreShinka(ScorePath):
    """Runs a script that writes ShinkaEvolve's result files."""


class ScoreSkyDiscover(ScorePath):
    """Runs a script that prints its result."""


class Job(NamedTuple):
    """All that one fork is told."""

    task: Task
    seed: int
    folder: str
    """Its working directory."""
    env: dict[str, str]
    token: bytes
    """Random. It tells the job's answer from what untrusted code writes to the same socket."""
    apart: bool = False
    """Whether it calls the program through a stand-in, and not in its own process."""

    @property
    def anytime(self) -> bool:
        return isinstance(self.task, RunProgram) and self.task.anytime

    @property
    def scores(self) -> bool:
        """Whether it is to end in a score, and not in an output."""
        if isinstance(self.task, ScoreShared):
            return self.task.code is not None
        return isinstance(self.task, ScoreOutput | ScoreAnswers)


def program_of(task: Task) -> str | None:
    """Returns the source of the program that the task runs, if it runs one."""
    return task.code if isinstance(task, RunProgram | ScoreShared | ServeProgram) else None


def calls_program(task: Task) -> bool:
    """Says whether an evaluator or harness calls the program in this task."""
    is_caller = isinstance(task, ScoreShared) or (isinstance(task, CallFunction) and bool(task.harness))
    return is_caller and program_of(task) is not None
