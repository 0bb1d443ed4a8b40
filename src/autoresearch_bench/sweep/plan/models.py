"""Checks the settings of a run's models, before any server is asked."""

from __future__ import annotations

import re

from autoresearch_bench.config.settings import ModelConfig, RunConfig, qualify_setting_names
from autoresearch_bench.config.validation import suggest
from autoresearch_bench.core.errors import BenchError

_NEEDS_PRICES = "budget.usd needs prices: set model.usd_per_million_input and model.usd_per_million_output."
_SET_BY_THE_RUN = {
    "model": "Set model.name.",
    "messages": "Set prompt.template.",
    "n": "Each call is one reply: raise budget.calls.",
    "stream": "Set model.stream.",
}


def check_models(config: RunConfig) -> None:
    models = config.all_models
    for name, model in models.items():
        if fault := _fault(model, needs_prices=bool(config.budget.usd)):
            raise BenchError(qualify_setting_names(name, fault))
    if config.budget.usd and not any(model.price(1, 1) for model in models.values()):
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
    return _NEEDS_PRICES if needs_prices and model.price(1, 1) is None else None
