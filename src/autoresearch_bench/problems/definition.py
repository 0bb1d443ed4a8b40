"""A problem as its author wrote it, and the `Problem` that a run's settings make of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from autoresearch_bench.config.settings import EvaluationConfig, ProblemConfig
from autoresearch_bench.config.validation import normal_name, suggest
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import (
    CallableFormat,
    Evaluator,
    EvaluatorFormat,
    FunctionCall,
    Limits,
    OpenEvolveFormat,
    OutputFormat,
    ShellCommand,
    ShinkaFormat,
    SkyDiscoverFormat,
)
from autoresearch_bench.core.languages import PYTHON
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.problems.parameters import describe, held_out, merge
from autoresearch_bench.problems.spec import Spec

Takes = Literal["output", "function", "path"]

DEFAULT = "default"
SHARED_PROCESS = "The evaluator runs in the candidate's process, so a candidate could change its own score."


def takes_of(spec: Spec) -> Takes:
    return "function" if spec.output_type == "callable" and not spec.harness else "output"


@dataclass(frozen=True)
class Definition:
    id: str
    spec: Spec
    files: Mapping[str, bytes]
    takes: Takes
    programs: Mapping[str, str]
    prompts: Mapping[str, str]
    """By variant, as `programs` is. Without a choice, the first is used."""
    cautions: tuple[str, ...] = ()
    side_files: frozenset[str] = frozenset()
    suffix: str = PYTHON.suffix
    candidate_files: tuple[str, ...] = ()
    path_format: OpenEvolveFormat | ShinkaFormat | SkyDiscoverFormat = field(default_factory=OpenEvolveFormat)

    def configured(self, config: ProblemConfig, evaluation: EvaluationConfig) -> Problem:
        """Raises BenchError for a setting that does not suit this problem."""
        spec = self.spec
        parameters = merge(self.id, spec, config.parameters)
        test_parameters = held_out(self.id, spec, config.parameters, config.test_parameters)
        prompt = self._variant("initial_prompt", config.initial_prompt, self.prompts) or spec.description
        program = self._variant("initial_program", config.initial_program, self.programs)
        limits = _limits(spec, config, evaluation)
        cautions = [*self.cautions]
        if not prompt.strip():
            prompt = "Improve the program."
            cautions.append("The problem does not describe its task. Add initial_prompt.md to its folder.")
        if self.takes != "output":
            cautions.append(SHARED_PROCESS)
        if test_parameters == parameters:
            cautions.append("The test has the parameters of the search, so it holds nothing out.")
        cautions += [
            f"The test names {path}, which the program can read during the search. So it is not held out."
            for path in self._exposed_test_files(parameters, test_parameters or {}, limits)
        ]
        return Problem(
            id=self.id,
            description=describe(prompt, spec.parameters, parameters),
            initial_program=program or self._empty_program(),
            evaluator=Evaluator(
                files={name: data for name, data in self.files.items() if name not in self.side_files},
                format=self._format(config),
                entrypoint=spec.evaluator_entrypoint,
                function_name=spec.function_name,
                parameters=parameters,
                dependencies=spec.evaluator_dependencies,
                candidate_files=self.candidate_files,
                suffix=self.suffix,
                build=spec.build,
            ),
            maximize=spec.maximize,
            limits=limits,
            reference=spec.reference_for(parameters),
            source=spec.source.strip(),
            cautions=tuple(cautions),
            test_parameters=test_parameters,
        )

    def _exposed_test_files(
        self, parameters: Mapping[str, Any], test_parameters: Mapping[str, Any], limits: Limits
    ) -> list[str]:
        """The paths that only the test names, and that `candidate_files` or a grant shows to the program."""

        def is_exposed(path: Path) -> bool:
            is_beside = any(Path(name).is_relative_to(path) for name in self.candidate_files)
            return is_beside or any(map(path.is_relative_to, limits.readable))

        only_in_test = _texts(test_parameters) - _texts(parameters)
        return sorted(text for text in only_in_test if text and is_exposed(Path(text)))

    def _anytime(self, config: ProblemConfig) -> bool:
        anytime = self.spec.anytime if config.anytime is None else config.anytime
        if anytime and (self.spec.harness or self.takes != "output"):
            caller = "harness" if self.spec.harness else "evaluator"
            raise BenchError(
                f"{self.id} cannot be `anytime`: its {caller} calls the program, and expects one answer. "
                "Set problem.anytime=false."
            )
        return anytime

    def _format(self, config: ProblemConfig) -> EvaluatorFormat:
        spec, anytime = self.spec, self._anytime(config)
        if config.metric and self.takes != "path":
            raise BenchError(
                f"The evaluator of {self.id} returns a `score`, so there is no metric to choose. "
                "problem.metric is for the folders of other frameworks."
            )
        if self.takes == "path":
            return replace(self.path_format, metric=config.metric or self.path_format.metric)
        if self.takes == "function":
            return CallableFormat()
        program = ShellCommand(spec.run) if spec.run else FunctionCall(spec.harness)
        return OutputFormat(program, spec.instances, anytime)

    def _variant(self, setting: str, name: str | None, variants: Mapping[str, str]) -> str:
        if name is None:
            return next(iter(variants.values()), "")
        for spelling in (name, Path(name).stem, normal_name(name)):
            if spelling in variants:
                return variants[spelling]
        raise BenchError(f"{self.id} has no {setting} named `{name}`. {suggest(name, variants)}")

    def _empty_program(self) -> str:
        if self.spec.run or self.suffix != PYTHON.suffix:
            return "\n"
        passed = ["instance"] if self.spec.instances else [*self.spec.parameters]
        if self.takes != "output" or self.spec.harness:
            passed = ["*arguments"]
        return f"def {self.spec.function_name}({', '.join(passed)}):\n    raise NotImplementedError\n"


def _texts(parameters: Mapping[str, Any]) -> set[str]:
    lists = (value if isinstance(value, list) else [value] for value in parameters.values())
    return {item for items in lists for item in items if isinstance(item, str)}


def _limits(spec: Spec, config: ProblemConfig, evaluation: EvaluationConfig) -> Limits:
    granted = [str(Path(path).expanduser().absolute()) for path in config.readable]
    return Limits(
        timeout_s=evaluation.timeout_s or spec.timeout_seconds,
        evaluator_timeout_s=evaluation.evaluator_timeout_s or spec.evaluator_timeout_seconds,
        memory_mb=evaluation.memory_mb,
        cpus=config.cpus or spec.cpus,
        gpus=spec.gpus if config.gpus is None else config.gpus,
        resources=spec.resources | config.resources,
        readable=tuple(dict.fromkeys([*spec.readable, *granted])),
        env=tuple(dict.fromkeys([*spec.env, *config.env])),
    )
