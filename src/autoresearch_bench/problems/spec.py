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
    """The settings of a problem. docs/problems.md explains each."""

    name: str = ""
    category: str = ""
    description: str = ""
    output_type: Choice[str] = "any"
    function_name: str = "solve"
    evaluator_entrypoint: str = "evaluate"
    evaluator_dependencies: OneOrMany[str] = ()
    parameters: dict[str, Any] = Field(default_factory=dict)
    timeout_seconds: Positive = 30
    maximize: bool = True
    known_best_score: Float | None = None
    source: str = ""
    tags: OneOrMany[str] = ()

    test_parameters: dict[str, Any] = Field(default_factory=dict)
    parameter_ranges: dict[str, tuple[Float, Float]] = Field(default_factory=dict)
    other_known_scores: OneOrMany[KnownScore] = ()
    harness: str | None = None
    instances: str | None = None
    speed_up_over: str | None = None
    candidate_files: OneOrMany[str] = ()
    editable: OneOrMany[str] = ()
    printed_score: str | None = None
    build: str | None = None
    run: str | None = None
    anytime: bool = False
    interactor: str | None = None
    failed_instance_score: Float | None = None
    time: Choice[Clock] = "wall"
    evaluator_build: str | None = None
    isolation: Choice[Isolation] = "apart"
    evaluator_timeout_seconds: Positive = 60
    cpus: Positive = 1
    gpus: NonNegative = 0
    resources: dict[str, Positive] = Field(default_factory=dict)
    readable: OneOrMany[str] = ()
    env: OneOrMany[str] = ()
    requirements: OneOrMany[str] = ()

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
