"""Refuses a setting that was changed from its default, and that no run of the sweep would use."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from autoresearch_bench.config.settings import RunConfig, qualify_setting_names
from autoresearch_bench.config.validation import Settings
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.frameworks import command_of

Reasons = Iterator[tuple[str, str | None]]
"""Changed settings, each with the reason why a run ignores it, or with None if the run uses it."""


def refuse_unused_settings(configs: Sequence[RunConfig], only: Container[str] | None = None) -> None:
    """Checks every setting, or `only` those with these keys."""
    found = dict.fromkeys(pair for config in configs for pair in _reasons(config))
    for key, reason in found:
        if (key, None) not in found and (only is None or key in only):
            raise BenchError(f"`{key}` would have no effect: {reason}. Remove it.")


def _reasons(config: RunConfig) -> Reasons:
    sampler = config.sampler
    reason = "a framework makes its own prompts and requests" if command_of(sampler) else None
    yield from _changed(config, "", "mode tell_order model_weights", reason)
    yield from _changed(config.prompt, "prompt.", "template template_file", reason)
    reason = "cluster.address joins a cluster that has its own" if config.cluster.address else None
    yield from _changed(config.cluster, "cluster.", "cpus gpus resources", reason)
    reason = "sampler.num_steps sets the budget" if sampler.num_steps else None
    yield from _changed(sampler, "sampler.", "num_samples", reason)
    for name, model in config.all_models.items():
        prefix = qualify_setting_names(name, "model.name").removesuffix("name")
        reason = None if model.embedded else "it is for the embedded model, and a server has its own"
        yield from _changed(model, prefix, "context threads", reason)
        reason = "a cost needs both the input and the output price" if model.price(0, 0) is None else None
        prices = "usd_per_million_input usd_per_million_output usd_per_million_cached_input"
        yield from _changed(model, prefix, prices, reason)
    for name in config.models:
        is_called = config.model_weights or not sampler.is_built_in or repr(name) in repr(sampler.arguments)
        yield f"models.{name}", None if is_called else "neither the sampler nor model_weights names it"


def _changed(section: Settings, prefix: str, keys: str, reason: str | None) -> Reasons:
    for key in section.model_dump(include=set(keys.split()), exclude_defaults=True):
        yield prefix + key, reason
