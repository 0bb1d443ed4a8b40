"""Validates a problem's parameters, applies the user's overrides, and fills them into the prompt."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import create_model

from autoresearch_bench.config import Float, Int, OneOrMany, Settings, suggest, validate
from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.spec import Spec

PLACEHOLDER = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def unquote_numbers(value: Any, place: str) -> Any:
    """Parses quoted numbers, except those with a leading zero, which are codes."""
    if isinstance(value, list):
        return [unquote_numbers(item, place) for item in value]
    if isinstance(value, str) and re.fullmatch(r"-?\d+,\d+", value):
        raise BenchError(
            f"{place} is {value}, which is ambiguous: write a decimal as 0.8 and a list as [0, 8]. "
            "If it is text, annotate the evaluator's argument as `str`."
        )
    if isinstance(value, str) and re.fullmatch(r"-?(0|[1-9]\d{0,99})(\.\d+)?([eE][-+]?\d{1,2})?", value):
        return json.loads(value)
    return value


def require_json(value: Any, place: str) -> None:
    """Raises BenchError unless the value can be stored and sent as JSON."""
    try:
        json.dumps(value, allow_nan=False, sort_keys=True)
    except (TypeError, ValueError):
        raise BenchError(
            f"{place} should be made of finite numbers, text, lists and mappings (it is {value!r:.80}). "
            "Put it in quotes if it is text."
        ) from None


def merge_parameters(spec: Spec, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Applies overrides to the spec's parameters. Each is converted to the type of its default."""
    merged = dict(spec.parameters)
    for name, value in changes.items():
        if name not in merged:
            raise BenchError(f"`{name}` is not a parameter of {spec.name}. {suggest(name, merged)}")
        place = f"The parameter `{name}` of {spec.name}"
        merged[name] = _coerce(merged[name], value, place)
        require_json(merged[name], place)
    for name, (low, high) in spec.parameter_ranges.items():
        value = merged.get(name)
        if not isinstance(value, int | float) or not low <= value <= high:
            raise BenchError(
                f"The parameter `{name}` of {spec.name} should be from {low:.15g} to {high:.15g} "
                f"(it is {value!r:.80})."
            )
    return merged


def merge_test_parameters(
    spec: Spec, changes: Mapping[str, Any], test_changes: Mapping[str, Any]
) -> dict[str, Any] | None:
    """Applies the spec's `test_parameters`, and then the user's, to the search's. None if there are none."""
    if not spec.test_parameters and not test_changes:
        return None
    try:
        return merge_parameters(spec, {**changes, **spec.test_parameters, **test_changes})
    except BenchError as error:
        raise BenchError(f"In test_parameters: {error}") from None


def strings_in(value: Any) -> Iterator[str]:
    """Yields the strings in a parameter's value, at any depth. Any of them may be a path."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from strings_in(item)


def _coerce(default: Any, value: Any, place: str) -> Any:
    if default is None:
        return unquote_numbers(value, place)
    schema = create_model("Parameter", __base__=Settings, value=(_type_of(default), ...))
    try:
        return validate(schema, {"value": value}).model_dump(mode="json")["value"]
    except BenchError as error:
        raise BenchError(re.sub(r"(?m)^`value[^`]*`", lambda _: place, str(error))) from None


def _type_of(default: Any) -> Any:
    if isinstance(default, list):
        kinds = {type(item) for item in default}
        item = _type_of(default[0]) if len(kinds) == 1 else Any
        return OneOrMany[item]  # type: ignore[valid-type]
    return {bool: bool, int: Int, float: Float, str: str, dict: dict}.get(type(default), Any)


def fill_prompt(prompt: str, defaults: Mapping[str, Any], parameters: Mapping[str, Any]) -> str:
    """Fills each `{{ name }}`. A changed parameter that has no such place is stated at the end."""
    placed = set(PLACEHOLDER.findall(prompt))
    text = PLACEHOLDER.sub(lambda match: str(parameters.get(match[1], match[0])), prompt).strip()
    changed = [
        f"{name} = {value!r}"
        for name, value in parameters.items()
        if name not in placed and value != defaults[name]
    ]
    if changed:
        text += f"\n\nThis instance has {', '.join(changed)}, in place of any other value given above."
    return text
