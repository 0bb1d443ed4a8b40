"""Reads spec.yaml: the keys of autoresearch-problems, and a few of our own."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from pydantic import Field

from autoresearch_bench.config import (
    Choice,
    Float,
    NonNegative,
    OneOrMany,
    Positive,
    Settings,
    YamlFile,
    read_yaml,
    suggest,
    validate,
)
from autoresearch_bench.core import (
    BenchError,
    CallableFormat,
    Clock,
    FunctionCall,
    Isolation,
    OutputFormat,
    ShellCommand,
    SpeedUpFormat,
)
from autoresearch_bench.problems.tree import matches

_UNUSED_KEY = re.compile("x-.*|evaluator_path")
"""The folder's own keys, and one that autoresearch-problems writes and never reads."""
_ADVICE = {
    "minimi[sz]e|direction|goal|.*_is_better": "The direction is `maximize: true` or `maximize: false`.",
    "time.?(out|limit).*": "Did you mean `timeout_seconds`?",
}


class KnownScore(Settings):
    parameters: dict[str, Any]
    score: Float


class Spec(Settings):
    """The keys of spec.yaml. docs/spec.md is generated from their defaults and docstrings."""

    name: str = ""
    """The id in results, by default the folder's name. If a built-in or library problem has it, the id is
    `folder/NAME`."""
    category: str = ""
    """Not used."""
    description: str = ""
    """The prompt, if there is no `initial_prompt.md`."""
    output_type: Choice[str] = "any"
    """With `callable`, the evaluator gets the program's function in place of its result."""
    function_name: str = "solve"
    """The function of the program that is called."""
    evaluator_entrypoint: str = "evaluate"
    """The function of `evaluator.py` that scores."""
    evaluator_dependencies: OneOrMany[str] = ()
    """Packages such as `scipy>=1.13`, which are checked before any model call and never installed."""
    parameters: dict[str, Any] = Field(default_factory=dict)
    """Names and defaults. A change must have the default's type, so write `1.0` for a real number."""
    timeout_seconds: Positive = 30
    """The program's time limit for each instance, or with `speed_up_over` for all its calls together."""
    maximize: bool = True
    """Whether higher scores are better."""
    known_best_score: Float | None = None
    """The reference score for the default parameters."""
    source: str = ""
    """Where that score comes from."""
    tags: OneOrMany[str] = ()
    """Not used."""

    test_parameters: dict[str, Any] = Field(default_factory=dict)
    """The parameters that differ in the held-out test."""
    parameter_ranges: dict[str, tuple[Float, Float]] = Field(default_factory=dict)
    """Allowed values, ends included, as in `{n: [1, 10]}`."""
    other_known_scores: OneOrMany[KnownScore] = ()
    """Reference scores for other parameters, as in `[{parameters: {n: 32}, score: 2.9379}]`."""
    harness: str | None = None
    """A file whose `run(function, **parameters)` calls the program's function and returns the output to
    score."""
    instances: str | None = None
    """A function in `evaluator.py` that makes inputs. The program is run, timed and scored on each."""
    speed_up_over: str | None = None
    """The evaluator's function that solves an instance. The score is the program's speed-up over it."""
    candidate_files: OneOrMany[str] = ()
    """Fixed files and folders that the program and its harness may read and import."""
    editable: OneOrMany[str] = ()
    """The files, folders and patterns that make up a program of several files."""
    printed_score: str | None = None
    """A name. With no evaluator, the score is the last `NAME: number` that the program prints."""
    build: str | None = None
    """A shell command that builds the program."""
    run: str | None = None
    """A shell command that runs it."""
    anytime: bool = False
    """Whether the program may give many answers, of which the last within the time limit counts."""
    interactor: str | None = None
    """A function in `evaluator.py` that talks to the running program."""
    failed_instance_score: Float | None = None
    """The score of an instance that the program fails on. If unset, one failure fails the program."""
    time: Choice[Clock] = "wall"
    """With `cpu`, the time limit counts CPU time."""
    evaluator_build: str | None = None
    """A shell command that builds what the evaluator runs."""
    isolation: Choice[Isolation] = "apart"
    """With `shared`, the program runs in the process of the evaluator or harness that calls it."""
    evaluator_timeout_seconds: Positive = 60
    """The evaluator's time limit."""
    cpus: Positive = 1
    """The cores reserved for each evaluation. Threads are capped to match."""
    gpus: NonNegative = 0
    """The GPUs reserved for each evaluation."""
    resources: dict[str, Positive] = Field(default_factory=dict)
    """The custom Ray resources reserved for each evaluation."""
    readable: OneOrMany[str] = ()
    """Paths, relative to the folder, that the program and the evaluator may read."""
    env: OneOrMany[str] = ()
    """The names of the environment variables that they get."""
    requirements: OneOrMany[str] = ()
    """Packages, or files that list them, for the problem's own Python environment."""

    def with_default_timeout(self, seconds: float) -> Spec:
        """Returns the spec with this time limit, unless it sets its own."""
        is_set = "timeout_seconds" in self.model_fields_set
        return self if is_set else self.model_copy(update={"timeout_seconds": seconds})

    def evaluator_format(self) -> OutputFormat | CallableFormat | SpeedUpFormat:
        """Returns how these keys say that the program is run and handed to the evaluator."""
        if self.speed_up_over and self.instances:
            return SpeedUpFormat(self.instances, self.speed_up_over)
        if self.output_type == "callable" and not self.harness:
            return CallableFormat()
        return OutputFormat(
            ShellCommand(self.run) if self.run else FunctionCall(self.harness),
            self.instances,
            interactor=self.interactor,
            failed_instance_score=self.failed_instance_score,
        )

    def reference_for(self, parameters: dict[str, Any]) -> float | None:
        """Returns the best known score for these parameters."""
        if parameters == self.parameters:
            return self.known_best_score
        scores = self.other_known_scores
        return next((each.score for each in scores if self.parameters | each.parameters == parameters), None)


def read_spec_file(folder: Path) -> YamlFile:
    """Reads the folder's spec.yaml or spec.yml, in any case. Without one, the result has no data."""
    paths = [path for path in sorted(folder.iterdir()) if matches(path, "spec.yaml spec.yml")]
    if len(paths) > 1:
        raise BenchError(f"{folder} has both {paths[0].name} and {paths[1].name}. Keep one, as spec.yaml.")
    file = read_yaml(paths[0]) if paths else YamlFile(folder / "spec.yaml", {}, {})
    if paths and not file.data:
        raise BenchError(f"{file.path} is empty. Give at least the direction, as `maximize: true`.")
    return file


def parse_spec(file: YamlFile) -> Spec:
    """Validates a spec. An unknown key is an error, and a key without a value keeps its default."""
    data = {str(key): value for key, value in file.data.items() if not _UNUSED_KEY.fullmatch(str(key))}
    for key in data:
        if key not in Spec.model_fields:
            known = (text for pattern, text in _ADVICE.items() if re.fullmatch(pattern, key.lower()))
            raise BenchError(
                f"{file.locate((key,))}: `{key}` is not a setting. "
                f"{next(known, suggest(key, Spec.model_fields))} A key of your own must begin with `x-`."
            )
    # The library would read a blank direction as false, so that one is refused.
    given = {key: value for key, value in data.items() if value is not None or key == "maximize"}
    return validate(Spec, given, file.locate)
