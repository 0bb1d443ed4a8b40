"""spec.yaml: the keys of autoresearch-problems, and a few of our own."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from typing import Any

from pydantic import ConfigDict, Field

from autoresearch_bench.config.settings import NonNegative, Positive
from autoresearch_bench.config.validation import Choice, Float, OneOrMany, Settings, normal_name, validate
from autoresearch_bench.config.yaml_file import YamlFile
from autoresearch_bench.core.errors import BenchError

LATER_KEYS = ("test_parameters", "instances", "candidate_files", "build", "run", "anytime")
"""Those that release 0.1.0 did not know. Its folders may have keys of their own that are near them."""


class KnownScore(Settings):
    parameters: dict[str, Any]
    score: Float


class Spec(Settings):
    # The library ignores keys that it does not know, so folders written for it may have some.
    model_config = ConfigDict(extra="allow")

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
    candidate_files: OneOrMany[str] = ()
    build: str | None = None
    run: str | None = None
    anytime: bool = False
    evaluator_timeout_seconds: Positive = 60
    cpus: Positive = 1
    gpus: NonNegative = 0
    resources: dict[str, Positive] = Field(default_factory=dict)
    readable: OneOrMany[str] = ()
    env: OneOrMany[str] = ()

    def with_default_timeout(self, seconds: float) -> Spec:
        """The time limit of another framework's settings holds unless spec.yaml gives one."""
        is_set = "timeout_seconds" in self.model_fields_set
        return self if is_set else self.model_copy(update={"timeout_seconds": seconds})

    def reference_for(self, parameters: dict[str, Any]) -> float | None:
        if parameters == self.parameters:
            return self.known_best_score
        scores = self.other_known_scores
        return next((each.score for each in scores if self.parameters | each.parameters == parameters), None)


def parse_spec(file: YamlFile, without: Collection[str] = ()) -> Spec:
    """A key without a value keeps its default. A key that looks like a slip for a known one is refused."""
    unset = [name for name in Spec.model_fields if name not in (*file.data, *LATER_KEYS)]
    for key in map(str, file.data):
        if key not in Spec.model_fields and (meant := _meant(normal_name(key), unset)):
            raise BenchError(f"{file.locate((key,))}: `{key}` is not a setting. Did you mean `{meant}`?")
    # The library would read a blank direction as false, so that one is refused.
    given = {str(key): value for key, value in file.data.items() if value is not None or key == "maximize"}
    return validate(Spec, {key: value for key, value in given.items() if key not in without}, file.locate)


def unused_key_cautions(spec: Spec, own_keys: Mapping[str, str]) -> list[str]:
    """`own_keys` are those that were left out of the spec, each with a sentence of advice."""
    advice = dict(own_keys)
    unset = [name for name in LATER_KEYS if name not in spec.model_fields_set]
    for key in spec.model_extra or {}:
        meant = _meant(normal_name(key), unset)
        advice[key] = f"Did you mean `{meant}`?" if meant else ""
    return [f"spec.yaml has the key `{key}`, which has no effect. {advice[key]}".rstrip() for key in advice]


def _meant(key: str, names: list[str]) -> str | None:
    near = difflib.get_close_matches(key, names, n=1, cutoff=0.75)
    return next(iter(near + [name for name in names if name.startswith(f"{key}_")]), None)
