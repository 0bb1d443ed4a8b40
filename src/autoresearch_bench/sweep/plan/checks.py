"""Refuses settings that are valid one by one, and wrong or without effect in a run or a sweep."""

import os
import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from autoresearch_bench.config import (
    REPORT_THEIR_COST,
    SWEEP_WIDE,
    ModelConfig,
    RunConfig,
    Settings,
    flatten,
    qualify_setting_names,
    section_of,
    suggest,
)
from autoresearch_bench.core import BenchError
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.runtime import holds_secret, map_values, without_secrets

_NEEDS_PRICES = "budget.usd needs prices: set model.usd_per_million_input and model.usd_per_million_output."
_SET_BY_THE_RUN = {
    "model": "Set model.name.",
    "messages": "Set prompt.template.",
    "input": "Set prompt.template.",
    "n": "Each call is one reply: raise budget.calls.",
    "stream": "Set model.stream.",
}


def check_models(config: RunConfig) -> None:
    models = config.all_models
    for name, model in models.items():
        if fault := _fault(model, needs_prices=bool(config.budget.usd)):
            raise BenchError(qualify_setting_names(name, fault))
    if config.budget.usd and not any(_may_cost(model) for model in models.values()):
        raise BenchError(_NEEDS_PRICES)
    for name in config.model_weights:
        if name not in models:
            raise BenchError(f"`model_weights` names `{name}`, which the run lacks. {suggest(name, models)}")
    if config.model_weights and not any(config.model_weights.values()):
        raise BenchError("Every weight in `model_weights` is 0. Give at least one model more.")


def _fault(model: ModelConfig, *, needs_prices: bool) -> str | None:
    if not model.name:
        return "Set model.name to the model's name on the server, as in model.name=Qwen/Qwen3-8B"
    if model.embedded and model.base_url:
        return "model.base_url is set, but the model is the embedded one. Add model=vllm model.name=NAME"
    if not model.embedded and not model.base_url:
        return "Set model.base_url, as in model.base_url=http://localhost:8000/v1"
    if not re.fullmatch("[!-~]*", model.key or ""):
        source = "model.api_key" if model.api_key else model.api_key_env
        return f"The key in {source} holds a space, a line break or a non-ASCII sign. Copy it again."
    as_the_run_has_it = {"model": model.name, "n": 1, "stream": False}
    for field, instead in _SET_BY_THE_RUN.items():
        if model.extra_body.get(field) not in (None, as_the_run_has_it.get(field)):
            return f"model.extra_body sets `{field}`, so the record would not say what was bought. {instead}"
    if needs_prices and not model.prices and not _may_cost(model):
        unlisted = (
            f" genai-prices, which needs Python 3.11, has none for `{model.name}`." if model.provider else ""
        )
        return _NEEDS_PRICES + unlisted
    return None


def _may_cost(model: ModelConfig) -> bool:
    if not model.prices:
        return model.provider in REPORT_THEIR_COST
    return any(tier.input or tier.output for tier in model.prices)


Reasons = Iterator[tuple[str, str | None]]
"""Changed settings, each with the reason why a run ignores it, or with None if the run uses it."""


def refuse_unused_settings(specs: Iterable[RunSpec], only: Container[str] | None = None) -> None:
    """Checks every setting, or `only` those with these keys."""
    found = dict.fromkeys(pair for spec in specs for pair in _reasons(spec))
    for key, reason in found:
        if (key, None) not in found and (only is None or key in only):
            raise BenchError(f"`{key}` would have no effect: {reason}. Remove it.")


def _reasons(spec: RunSpec) -> Reasons:
    config, sampler = spec.config, spec.config.sampler
    reason = "a framework makes its own prompts and requests" if command_of(sampler) else None
    yield from _changed(config, "", "mode tell_order model_weights", reason)
    lacks_task = reason and not spec.prompter.has_task
    reason = "a framework gets only the template's block `task`, and it has none" if lacks_task else None
    yield from _changed(config.prompt, "prompt.", "template template_file", reason)
    reason = "cluster.address joins a cluster that has its own" if config.cluster.address else None
    yield from _changed(config.cluster, "cluster.", "cpus gpus resources", reason)
    reason = "sampler.num_steps sets the budget" if sampler.num_steps else None
    yield from _changed(sampler, "sampler.", "num_samples", reason)
    for name, model in config.all_models.items():
        prefix = qualify_setting_names(name, "model.name").removesuffix("name")
        reason = None if model.embedded else "it is for the embedded model, and a server has its own"
        yield from _changed(model, prefix, "context threads", reason)
        reason = "a cost needs both the input and the output price" if not model.own_prices else None
        prices = "usd_per_million_input usd_per_million_output usd_per_million_cached_input"
        yield from _changed(model, prefix, f"{prices} usd_per_million_cache_write price_tiers", reason)
    for name in config.models:
        is_called = config.model_weights or not sampler.is_built_in or repr(name) in repr(sampler.arguments)
        yield f"models.{name}", None if is_called else "neither the sampler nor model_weights names it"


def _changed(section: Settings, prefix: str, keys: str, reason: str | None) -> Reasons:
    for key in section.model_dump(include=set(keys.split()), exclude_defaults=True):
        yield prefix + key, reason


def check_sweep_wide(variants: list[dict[str, Any]]) -> None:
    for key in {key for settings in variants for key in settings if section_of(key, SWEEP_WIDE)}:
        if any(settings.get(key) != variants[0].get(key) for settings in variants):
            raise BenchError(f"`{key}` holds for a whole sweep, and cannot be swept. Give it one value.")


def refuse_stored_secrets(spec: RunSpec) -> None:
    """Refuses a secret in the task, which `verify` needs whole, or in a setting with a harmless name."""
    secrets, settings = spec.config.secrets(spec.problem.limits.env), spec.config.stored()
    # A variable such as GOOGLE_APPLICATION_CREDENTIALS holds a path, which `readable` has to repeat.
    known = [it for it in secrets if not os.path.exists(it)]  # noqa: PTH110  (`Path` raises for a long key.)

    def check_task(key: str, value: Any) -> None:
        if holds_secret(key, value, known):
            raise BenchError(
                f"`{key}` is taken for a secret, and would be stored, since it is part of the task. Give an "
                "evaluator its key with problem.env=NAME. If it is no secret, rename or change it."
            )

    def check_setting(key: str, value: Any) -> None:
        if any(secret in str(value) for secret in known):
            raise BenchError(
                f"`{key}` repeats one of the run's secrets, and would be stored. Give it a name that says "
                "so, such as one that ends in _KEY or _TOKEN."
            )

    map_values([settings["prompt"], {"template": spec.template}], check_task, "prompt")
    map_values(settings["problem"], check_task, "problem")
    map_values(spec.problem.evaluator.parameters, check_task, "problem.parameters")
    map_values(spec.problem.test_parameters, check_task, "problem.test_parameters")
    map_values(settings, check_setting)


def check_secrets_agree(config: RunConfig, twin: RunConfig) -> None:
    """Refuses two variants whose stored settings are the same although they were given other values."""
    if config is twin:
        return
    ours, theirs = (flatten(each.model_dump(by_alias=True, exclude={"seed"})) for each in (config, twin))
    for key, value in ours.items():
        if value != theirs.get(key) and without_secrets(value, key) != value:
            raise BenchError(
                f"`{key}` is taken for a secret and is not stored, so runs that differ only in it could not "
                "be told apart. Give it one value, or rename it if it is no secret."
            )
