"""A problem's evaluator, the formats that evaluators come in, and the limits of an evaluation.

A format says how an evaluator is called and how its result is read. Each has a reader in `problems` and a
runner in `sandbox`. Bundles store these records, and tell the variants apart by their `kind`.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.languages import PROGRAM_STEM, PYTHON
from autoresearch_bench.core.lock import Lock

Isolation = Literal["apart", "shared"]
"""Whether an evaluator or harness that calls the program reaches it in another process, or in its own."""
Clock = Literal["wall", "cpu"]
"""What a program's time limit counts."""


@dataclass(frozen=True)
class FunctionCall:
    """The program is imported, and its function returns the output."""

    harness: str | None = None
    """A file whose `run(function, **parameters)` calls the function, and returns the output in its place."""
    kind: Literal["function"] = "function"


@dataclass(frozen=True)
class ShellCommand:
    """The program is run by a shell command. It reads standard input, and prints its output."""

    run: str
    kind: Literal["command"] = "command"


@dataclass(frozen=True)
class OutputFormat:
    """The evaluator takes the program's output, in another process."""

    program: FunctionCall | ShellCommand = FunctionCall()
    instances: str | None = None
    """A function of the evaluator that makes inputs. The program is then run on each, and timed."""
    anytime: bool = False
    """The program may give many outputs, and its last one within the time limit counts."""
    interactor: str | None = None
    """A function of the evaluator that talks to the running command. What it returns is the output."""
    failed_instance_score: float | None = None
    """What an input scores if the program fails on it. Without it, one failure fails the program."""
    kind: Literal["output"] = "output"


@dataclass(frozen=True)
class CallableFormat:
    """The evaluator takes the program's function, and calls it."""

    shared_draws: bool = False
    """Both sides draw from one sequence of numpy's global generator, as they would in one process."""
    kind: Literal["callable"] = "callable"


@dataclass(frozen=True)
class SpeedUpFormat:
    """The program's calls are timed against those of a reference, and the evaluator checks the answers."""

    instances: str
    reference: str
    """The evaluator's functions that make the inputs, and that solve one."""
    kind: Literal["speed_up"] = "speed_up"


@dataclass(frozen=True)
class PathFormat:
    """The base of other frameworks' formats, whose evaluators take the program's path and give metrics."""

    metric: str = "combined_score"
    """The metric that is the score."""
    config: str = ""
    """The sections of config.yaml that the evaluator reads. The whole file may hold an API key."""


@dataclass(frozen=True)
class OpenEvolveFormat(PathFormat):
    """The evaluator is a function that returns its metrics, or a cascade of such functions."""

    thresholds: tuple[float, ...] = ()
    """The scores that admit a program to the cascade's second stage, and to its third."""
    kind: Literal["openevolve"] = "openevolve"


@dataclass(frozen=True)
class ShinkaFormat(PathFormat):
    """The evaluator is a script that writes its metrics to ShinkaEvolve's result files."""

    kind: Literal["shinka"] = "shinka"


@dataclass(frozen=True)
class SkyDiscoverFormat(PathFormat):
    """The evaluator is a script that prints its metrics as a line of JSON."""

    kind: Literal["skydiscover"] = "skydiscover"


EvaluatorFormat = (
    OutputFormat | CallableFormat | SpeedUpFormat | OpenEvolveFormat | ShinkaFormat | SkyDiscoverFormat
)


@dataclass(frozen=True)
class Evaluator:
    """All that a node needs to score a program. It is sent by value, so nodes need no shared disk."""

    files: Mapping[str, bytes]
    """By relative POSIX path: the evaluator's source, its helpers and its data."""
    format: EvaluatorFormat = OutputFormat()
    parameters: Mapping[str, Any] = field(default_factory=dict)
    dependencies: tuple[str, ...] = ()
    entrypoint: str = "evaluate"
    function_name: str = "solve"
    """The names of the evaluator's function and of the program's, where the format calls them."""
    suffix: str = PYTHON.suffix
    build: str | None = None
    """A shell command that builds the program."""
    evaluator_build: str | None = None
    """A shell command that builds what the evaluator runs, such as a checker. It runs once on a machine."""
    candidate_files: tuple[str, ...] = ()
    """Those of `files` that are copied beside the program."""
    isolation: Isolation = "apart"
    initial_program: str = ""
    """The problem's own, which is trusted. It shows whether the evaluator works apart from a program."""
    imported_files: tuple[str, ...] = ()
    """Those of `files` that the initial program imports or opens. They are copied beside the program too."""
    editable: tuple[str, ...] = ()
    """If the program is a folder, the patterns of the files that it may have. None of them is in `files`."""
    main: str = ""
    """The file of that folder which is imported, or whose path an evaluator is given."""
    requirements: tuple[str, ...] = ()
    """What the problem's own Python environment is built from. With neither these nor a lock, it has ours."""
    lock: Lock | None = None
    """The exact packages of that environment. Loading a problem does not resolve them."""
    requirements_file: str | None = None
    """A file of requirements that lies in the problem's folder, for the error about a missing package."""

    @property
    def file(self) -> str:
        return "evaluate.py" if isinstance(self.format, ShinkaFormat) else "evaluator.py"

    @property
    def program_file(self) -> str:
        return (self.loader_file or self.main) if self.editable else PROGRAM_STEM + self.suffix

    @property
    def loader_file(self) -> str:
        """The file through which jobs import a folder's `main`, if they do."""
        return "" if self.run or self.suffix != PYTHON.suffix else PROGRAM_STEM + self.suffix

    @property
    def saved_suffix(self) -> str:
        """The suffix under which a program is saved. A folder has none."""
        return "" if self.editable else self.suffix

    @property
    def harness(self) -> str | None:
        match self.format:
            case OutputFormat(FunctionCall(harness)):
                return harness
        return None

    @property
    def run(self) -> str | None:
        match self.format:
            case OutputFormat(ShellCommand(run)):
                return run
        return None

    @property
    def instances(self) -> str | None:
        return self.format.instances if isinstance(self.format, OutputFormat) else None

    @property
    def interactor(self) -> str | None:
        return self.format.interactor if isinstance(self.format, OutputFormat) else None

    @property
    def failed_instance_score(self) -> float | None:
        return self.format.failed_instance_score if isinstance(self.format, OutputFormat) else None

    @property
    def anytime(self) -> bool:
        return isinstance(self.format, OutputFormat) and self.format.anytime

    @property
    def calls_program(self) -> bool:
        """Whether the evaluator or a harness calls the program, so that `isolation` matters."""
        return bool(self.harness) or not isinstance(self.format, OutputFormat)

    @property
    def called_function(self) -> str | None:
        """The function that a program must define. None if the program is used as a file."""
        return None if self.run or isinstance(self.format, PathFormat) else self.function_name

    @cached_property
    def hash(self) -> str:
        """Identifies the scoring code. Runs store it, so the words and the order that go into it are fixed.

        It leaves out the parameters, which have a hash of their own, and `anytime` and `isolation`, which
        change no honest score.
        """
        files = {name: hashlib.sha256(data).hexdigest() for name, data in self.files.items()}
        takes = {"output": "output", "callable": "function"}.get(self.format.kind, "path")
        parts: list[object] = [files, takes, self.entrypoint, self.function_name, self.harness]
        if self.instances or self.candidate_files or self.build or self.run or self.suffix != PYTHON.suffix:
            parts.append([self.instances, self.candidate_files, self.suffix, self.build, self.run])
        if isinstance(self.format, PathFormat) and self.format != OpenEvolveFormat():
            style = {"openevolve": "function", "shinka": "shinka", "skydiscover": "printing"}
            settings = {name: value for name, value in vars(self.format).items() if value and name != "kind"}
            parts.append({"style": style[self.format.kind], **settings})
        if isinstance(self.format, SpeedUpFormat):
            parts.append(vars(self.format))
        if self.lock or self.requirements:  # Unresolved ones equal no lock, and not our environment either.
            parts.append({"packages": self.lock and self.lock.pins})
        if self.interactor or self.evaluator_build or self.failed_instance_score is not None:
            parts.append({"judging": [self.interactor, self.evaluator_build, self.failed_instance_score]})
        if self.editable:
            parts.append({"editable": self.editable, "main": self.main})
        return digest(*parts)


@dataclass(frozen=True)
class Limits:
    """The time, memory and hardware that one evaluation may use, and the paths and variables it may read."""

    timeout_s: float = 30.0
    evaluator_timeout_s: float = 60.0
    memory_mb: int = 4096
    cpus: float = 1
    gpus: float = 0
    resources: Mapping[str, float] = field(default_factory=dict)
    readable: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    """Names of variables passed on from the environment of the node that evaluates."""
    time: Clock = "wall"
