"""Applies `key=value` to settings that are composed already, as those of a stored sweep are."""

import copy
from collections.abc import Sequence
from typing import Any

from hydra.core.override_parser.types import QuotedString
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from autoresearch_bench.core import BenchError
from autoresearch_bench.sweep.compose.composer import composing
from autoresearch_bench.sweep.compose.grid import parse


def read_overrides(texts: Sequence[str]) -> dict[str, Any]:
    """Parses overrides into values by dotted key. It refuses sweeps, and groups other than `cluster`."""
    values: dict[str, Any] = {}
    for text in texts:
        override = parse(text)
        key, value = override.key_or_group, None if override.is_delete() else override.value()
        if override.is_sweep_override():
            raise BenchError(f"`{key}` takes one value here. For a list, write {key}=[a,b]")
        if key == "cluster":
            values |= _cluster_settings(text)
        elif key in ("model", "sampler", "problem"):
            raise BenchError(f"`{text}` would make other runs. Start a new sweep for them.")
        else:
            values[key] = _resolve(key, value.text if isinstance(value, QuotedString) else value)
    return values


def apply_overrides(settings: dict[str, Any], values: dict[str, Any]) -> dict[str, Any]:
    changed = copy.deepcopy(settings) if values else settings
    for key, value in values.items():
        *sections, name = key.split(".")
        target = changed
        for section in sections:
            if not isinstance(target.setdefault(section, {}), dict):
                raise BenchError(f"`{key}` is not a setting: `{section}` has no keys under it.")
            target = target[section]
        target[name] = value
    return changed


def _resolve(key: str, value: Any) -> Any:
    if "${" not in str(value):
        return value
    try:
        return OmegaConf.to_container(OmegaConf.create([value]), resolve=True)[0]  # type: ignore[index]
    except OmegaConfBaseException as error:
        raise BenchError(f"Cannot resolve `{key}`: {str(error).splitlines()[0]}") from None


def _cluster_settings(text: str) -> dict[str, Any]:
    with composing() as composer:
        if text.partition("=")[2] not in composer.options("cluster"):
            raise BenchError(f"`{text}` names no cluster. Write cluster.address=HOST:PORT")
        return {"cluster.address": composer.compose(text).cluster.address}
