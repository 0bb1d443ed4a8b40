"""Merges the sources of a request's fields."""

from collections.abc import Mapping
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import TOKEN_LIMITS


def request_fields(
    model: ModelConfig, own: Mapping[str, Any], sampling: Mapping[str, Any], limit_field: str
) -> dict[str, Any]:
    """Merges the model's settings, an API's `own` fields, `extra_body` and the trial's `sampling`, in order.

    A field that ends up as None is left out.
    """
    body: dict[str, Any] = {
        "model": model.name,
        "temperature": model.temperature,
        "top_p": model.top_p,
        limit_field: model.max_tokens,
        "reasoning_effort": model.reasoning_effort,
        **own,
    }
    for overrides in (model.extra_body, sampling):
        # The limit has three names. Any of them sets it, and it is sent under the one that this server knows.
        body |= {name: value for name, value in overrides.items() if name not in TOKEN_LIMITS}
        if limits := [overrides[name] for name in TOKEN_LIMITS if name in overrides]:
            body[limit_field] = next(filter(None, reversed(limits)), None)
    return {key: value for key, value in body.items() if value is not None}


def move_effort(body: dict[str, Any], field: str) -> None:
    """Moves `reasoning_effort` into the object that holds an API's `effort`, unless that states one."""
    if (effort := body.pop("reasoning_effort", None)) and isinstance(given := body.get(field, {}), dict):
        body[field] = {**given, "effort": given.get("effort") or effort}
