"""A problem as its author wrote it, and how a run's settings turn that into a `Problem`."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol, runtime_checkable

from autoresearch_bench.config import EvaluationConfig, ProblemConfig, normal_name, suggest
from autoresearch_bench.core import (
    PYTHON,
    BenchError,
    Evaluator,
    EvaluatorFormat,
    Limits,
    OutputFormat,
    PathFormat,
    Problem,
    SpeedUpFormat,
    check_files,
    split_files,
)
from autoresearch_bench.problems.parameters import fill_prompt, merge_parameters, merge_test_parameters
from autoresearch_bench.problems.program_files import imported_files
from autoresearch_bench.problems.spec import Spec

DEFAULT = "default"
_PRINTED_SCORE = (
    "The program prints its own score, so a candidate could print any number. To accept that, set "
    "`isolation: shared` in spec.yaml. Or else remove `printed_score`, and add an evaluator.py that scores "
    "what the program saved."
)
_CPU_TIME = "\nThe time limit counts CPU time, that of all threads together."
NO_TASK = "The problem does not describe its task. Add initial_prompt.md to its folder."


@dataclass(frozen=True)
class ProblemDefinition:
    """What a reader finds in a problem's folder."""

    spec: Spec
    files: Mapping[str, bytes]
    """The evaluator's source, helpers and data, by relative POSIX path. All of them are hashed."""
    programs: Mapping[str, str] = field(default_factory=dict)
    prompts: Mapping[str, str] = field(default_factory=dict)
    """The initial programs and the task descriptions, by variant. The first is the default."""
    suffix: str = PYTHON.suffix
    evaluator_format: EvaluatorFormat | None = None
    """How the evaluator is called, if not as the spec says."""
    cautions: tuple[str, ...] = ()
    main: str = ""
    """With `editable`, the file that is imported or run."""

    def configure(self, config: ProblemConfig, evaluation: EvaluationConfig) -> Problem:
        """Applies a run's settings. Raises BenchError for one that does not suit this problem."""
        spec, prompt = self.spec, self.prompt(config)
        parameters = merge_parameters(spec, config.parameters)
        evaluator = Evaluator(
            files=self.files,
            format=self._format(config),
            parameters=parameters,
            dependencies=spec.evaluator_dependencies,
            entrypoint=spec.evaluator_entrypoint,
            function_name=spec.function_name,
            suffix=self.suffix,
            build=spec.build,
            evaluator_build=spec.evaluator_build,
            candidate_files=spec.candidate_files,
            editable=spec.editable,
            main=self.main,
        )
        program = self._variant("initial_program", config.initial_program, self.programs)
        isolation = config.isolation or spec.isolation
        if spec.editable:
            check_files(split_files(program), evaluator)
        if spec.printed_score:
            if isolation != "shared":
                raise BenchError(f"{spec.name}: {_PRINTED_SCORE}")
            evaluator = replace(evaluator, isolation=isolation)
        elif evaluator.calls_program:
            lists_files = evaluator.harness or spec.editable
            imported = () if lists_files else imported_files(program, self.files, evaluator.file)
            evaluator = replace(evaluator, imported_files=imported)
            # Only our own code calls a timed program, so it needs no launch check and no `shared`.
            if not isinstance(evaluator.format, SpeedUpFormat):
                evaluator = replace(evaluator, isolation=isolation, initial_program=program)
        return Problem(
            id=spec.name,
            description=fill_prompt(prompt or "Improve the program.", spec.parameters, parameters)
            + _about_files(spec)
            + (_CPU_TIME if spec.time == "cpu" else ""),
            initial_program=program or _stub_program(evaluator),
            evaluator=evaluator,
            maximize=spec.maximize,
            limits=_limits(spec, config, evaluation),
            reference=spec.reference_for(parameters),
            source=spec.source.strip(),
            cautions=self.cautions if prompt else (*self.cautions, NO_TASK),
            test_parameters=merge_test_parameters(spec, config.parameters, config.test_parameters),
        )

    def prompt(self, config: ProblemConfig) -> str:
        """Returns the chosen task description, with its placeholders unfilled."""
        return (
            self._variant("initial_prompt", config.initial_prompt, self.prompts) or self.spec.description
        ).strip()

    def _format(self, config: ProblemConfig) -> EvaluatorFormat:
        """Returns the evaluator's format, with `problem.anytime` and `problem.metric` applied."""
        spec, chosen = self.spec, self.evaluator_format or self.spec.evaluator_format()
        if spec.anytime if config.anytime is None else config.anytime:
            if spec.harness or not isinstance(chosen, OutputFormat):
                raise BenchError(
                    f"{spec.name} cannot be `anytime`: its {'harness' if spec.harness else 'evaluator'} "
                    "calls the program, and expects one answer. Set problem.anytime=false."
                )
            if spec.interactor:
                raise BenchError(f"{spec.name} is interactive, so it cannot be `anytime`.")
            chosen = replace(chosen, anytime=True)
        if config.metric:
            if not isinstance(chosen, PathFormat):
                raise BenchError(
                    f"The evaluator of {spec.name} returns a `score`, so there is no metric to choose. "
                    "problem.metric is for the folders of other frameworks."
                )
            chosen = replace(chosen, metric=config.metric)
        return chosen

    def _variant(self, setting: str, name: str | None, variants: Mapping[str, str]) -> str:
        if name is None:
            return next(iter(variants.values()), "")
        for spelling in (name, Path(name).stem, normal_name(name)):
            if spelling in variants:
                return variants[spelling]
        raise BenchError(f"{self.spec.name} has no {setting} named `{name}`. {suggest(name, variants)}")


@runtime_checkable
class ProblemReader(Protocol):
    """Reads folders of one layout. Its class is an entry point in `autoresearch_bench.problem_formats`."""

    def recognizes(self, folder: Path) -> bool:
        """Says whether the folder has this layout. Every reader is asked about every folder."""

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        """Reads the folder without running its code. Raises BenchError for a fault in it."""


def _about_files(spec: Spec) -> str:
    """Returns what the task says of a program that is a folder."""
    if not spec.editable:
        return ""
    text = f"\nThe program is a folder. You may change, add or delete these files: {', '.join(spec.editable)}"
    fixed = textwrap.shorten(", ".join(spec.candidate_files), 400)
    return text + (fixed and f"\nThese lie beside them, and are fixed: {fixed}")


def _stub_program(evaluator: Evaluator) -> str:
    """Returns the initial program of a problem that has none."""
    if evaluator.run or evaluator.suffix != PYTHON.suffix:
        return "\n"
    passed = ["instance"] if evaluator.instances else [*evaluator.parameters]
    if evaluator.harness or not isinstance(evaluator.format, OutputFormat):
        passed = ["*arguments"]
    return f"def {evaluator.function_name}({', '.join(passed)}):\n    raise NotImplementedError\n"


def _limits(spec: Spec, config: ProblemConfig, evaluation: EvaluationConfig) -> Limits:
    granted = [str(Path(path).expanduser().absolute()) for path in config.readable]
    return Limits(
        timeout_s=evaluation.timeout_s or spec.timeout_seconds,
        evaluator_timeout_s=evaluation.evaluator_timeout_s or spec.evaluator_timeout_seconds,
        time=spec.time,
        memory_mb=evaluation.memory_mb,
        cpus=config.cpus or spec.cpus,
        gpus=spec.gpus if config.gpus is None else config.gpus,
        resources=spec.resources | config.resources,
        readable=tuple(dict.fromkeys([*spec.readable, *granted])),
        env=tuple(dict.fromkeys([*spec.env, *config.env])),
    )
