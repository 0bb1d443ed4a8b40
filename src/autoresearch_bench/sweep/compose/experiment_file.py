"""Reads an experiment file of test-autoresearch-frameworks: every model x sampler x problem x seed."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from autoresearch_bench.config import (
    Choice,
    Count,
    Int,
    NonNegative,
    OneOrMany,
    ProblemConfig,
    RunConfig,
    ServerUrl,
    Settings,
    Share,
    YamlFile,
    read_yaml,
    suggest,
    validate,
)
from autoresearch_bench.core import BenchError, Mode
from autoresearch_bench.problems import expand_names, library_ids, load_problem, names_folder
from autoresearch_bench.sweep.compose.composer import composing
from autoresearch_bench.sweep.compose.overrides import apply_overrides, read_overrides
from autoresearch_bench.sweep.plan.planner import check_size, loadable

_MODEL_ALIASES = {"qwen3.5-32b": "Qwen/Qwen3.5-32B"}
# That tool's replies may take as long as they need, and it has no key for this.
_SECONDS_PER_TOKEN = 0.1


class _Section(Settings):
    @model_validator(mode="before")
    @classmethod
    def _empty_means_defaults(cls, data: Any) -> Any:
        return {} if data is None else data


class _Server(_Section):
    base_url: OneOrMany[ServerUrl] = ("http://localhost:8000/v1",)
    api_key: Annotated[SecretStr | None, BeforeValidator(lambda key: key and str(key))] = None
    max_concurrency: Count = 8
    max_retries: Annotated[Int, Field(ge=0)] = 3


class _Model(_Section):
    name: str


class _Sampler(_Section):
    type: Choice[str]
    mode: Choice[Mode] = "full_rewrite"
    num_samples: Count = 50
    num_steps: Count = 10
    samples_per_step: Count = 5


class _Runs(_Section):
    seeds: OneOrMany[Int] = (42,)


class _Sampling(_Section):
    temperature: NonNegative = 0.8
    max_tokens: Count = 4096
    top_p: Share = 0.95
    reasoning_effort: Choice[str] | None = None


class _Evaluation(_Section):
    max_workers: Count = 8


def _named(key: str) -> BeforeValidator:
    return BeforeValidator(lambda entry: {key: entry} if isinstance(entry, str) else entry)


class _Experiment(_Section):
    vllm: _Server = Field(default_factory=_Server)
    models: OneOrMany[Annotated[_Model, _named("name")]] = ()
    problems: OneOrMany[str] = ()
    samplers: OneOrMany[Annotated[_Sampler, _named("type")]] = ()
    runs: _Runs = Field(default_factory=_Runs)
    llm_params: _Sampling = Field(default_factory=_Sampling)
    evaluation: _Evaluation = Field(default_factory=_Evaluation)
    output_dir: str = "experiments/results"


def read_experiment(path: Path, overrides: Sequence[str]) -> list[RunConfig]:
    file = read_yaml(path)
    experiment = validate(_Experiment, file.data, file.locate)
    problems = _problems(experiment, file)
    axes = {"models": experiment.models, "samplers": experiment.samplers, "problems": problems}
    for name, values in {**axes, "runs.seeds": experiment.runs.seeds}.items():
        if not values:
            raise BenchError(f"{path} lists no `{name}`, so the sweep has no runs.")
    check_size(len(experiment.models) * len(experiment.samplers) * len(problems) * len(experiment.runs.seeds))
    extra = read_overrides(overrides)
    configs = []
    samplers = _samplers(experiment, file)
    for model, sampler, problem in itertools.product(experiment.models, samplers, problems):
        name = _MODEL_ALIASES.get(model.name.strip().lower(), model.name.strip())
        settings = apply_overrides(sampler, {"model.name": name, **problem, **extra})
        for seed in experiment.runs.seeds:
            configs.append(validate(RunConfig, {**settings, "seed": extra.get("seed", seed)}))
    return configs


def _samplers(experiment: _Experiment, file: YamlFile) -> list[dict[str, Any]]:
    """Returns the settings for each entry of `samplers`, without a model's name, problem or seed."""
    model = {**dict(experiment.vllm), **dict(experiment.llm_params)}
    model["timeout_s"] = max(600, experiment.llm_params.max_tokens * _SECONDS_PER_TOKEN)
    shared = {f"model.{key}": value for key, value in model.items()}
    shared["evaluation.max_workers"] = experiment.evaluation.max_workers
    shared["output_dir"] = experiment.output_dir
    entries = []
    with composing() as composer:
        for position, entry in enumerate(experiment.samplers):
            if entry.type not in (known := composer.options("sampler")):
                place = file.locate(("samplers", position, "type"))
                raise BenchError(f"{place}: there is no sampler `{entry.type}`. {suggest(entry.type, known)}")
            keys = ["num_steps", "samples_per_step"] if entry.type == "iterative" else ["num_samples"]
            for key in sorted(entry.model_fields_set - {"type", "mode", *keys}):
                place = file.locate(("samplers", position, key))
                why = f"has no effect on {entry.type}, whose budget is {' x '.join(keys)}"
                raise BenchError(f"{place}: `{key}` {why}. Remove it.")
            own = {f"sampler.{key}": getattr(entry, key) for key in keys}
            [settings] = composer.settings(composer.compose("model=vllm", f"sampler={entry.type}"))
            entries.append(apply_overrides(settings, {**shared, **own, "mode": entry.mode}))
    return entries


def _problems(experiment: _Experiment, file: YamlFile) -> list[dict[str, str]]:
    """Returns the settings that choose each problem."""
    found = []
    for position, name in enumerate(name.strip() for name in experiment.problems):
        problem = name.lower()
        try:
            if problem == "all":
                found += [{"problem.id": each} for each in loadable(library_ids())]
            elif (paths := expand_names([name])) != [name] or names_folder(name):
                found += [{"problem.id": "folder", "problem.path": path} for path in paths]
            else:
                load_problem(ProblemConfig(id=problem))
                found.append({"problem.id": problem})
        except BenchError as error:
            raise BenchError(f"{file.locate(('problems', position))}: {error}") from None
    return found
