"""Validates settings with pydantic, and turns its errors into plain messages."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Annotated, Any, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from autoresearch_bench.config.yaml_file import KeyPath
from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import names_a_secret, redact_url

T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    """The base of every schema of settings. It is immutable, and refuses unknown keys."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def changed(self: Model, **values: Any) -> Model:
        """Returns a copy with these values, which are not validated."""
        return self.model_copy(update=values)


def _parse_number(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("should be a number")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+(,[\d.]+)+", value.strip()):
        raise ValueError("has a comma, which is ambiguous: write a decimal as 0.8 and a thousand as 1000")
    if isinstance(value, str) and re.fullmatch(r"[-+]?[\d.]+[eE][-+]?\d+", value.strip()):
        return float(value)
    return value


def _as_list(value: object) -> object:
    return value if isinstance(value, (list, tuple)) else [] if value is None else [value]


def normal_name(value: Any) -> Any:
    """Normalises an option's name: `Full-Rewrite` and `full rewrite` both become `full_rewrite`."""
    return re.sub(r"[-\s]+", "_", value.strip().lower()) if isinstance(value, str) else value


Int = Annotated[int, BeforeValidator(_parse_number)]
Float = Annotated[float, BeforeValidator(_parse_number)]
OneOrMany = Annotated[tuple[T, ...], BeforeValidator(_as_list)]
Choice = Annotated[T, BeforeValidator(normal_name)]


def suggest(word: str, options: Iterable[str]) -> str:
    """Returns a sentence that names the nearest option, or lists them when none is near."""
    choices = sorted(options)
    if near := difflib.get_close_matches(normal_name(word), choices, n=1):
        return f"Did you mean `{near[0]}`?"
    if not choices:
        return "There are none to choose from."
    return f"Choose from: {', '.join(choices[:20])}{', ...' if len(choices) > 20 else '.'}"


def validate(
    schema: type[Model], data: Mapping[str, Any], locate: Callable[[KeyPath], str] | None = None
) -> Model:
    """Builds the schema from the data, or raises BenchError. `locate` gives a key's place in its file."""
    try:
        return schema.model_validate(data)
    except ValidationError as error:
        messages = [
            (f"{locate(detail['loc'])}: " if locate else "") + _describe(detail, schema)
            for detail in error.errors()[:10]
        ]
        raise BenchError("\n".join(messages)) from None


def _describe(detail: ErrorDetails, schema: type[BaseModel]) -> str:
    key = ".".join(str(part) for part in detail["loc"])
    if detail["type"] == "extra_forbidden":
        siblings = _keys_under(schema, detail["loc"][:-1])
        return f"`{key}` is not a setting. {suggest(str(detail['loc'][-1]), siblings)}"
    if detail["type"] == "missing":
        return f"`{key}` is missing."
    reason = detail["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to")[0]
    if detail["type"] == "model_type":
        reason = "should hold `key: value` settings"
    elif isinstance(detail["input"], dict) and detail["type"] == "value_error":
        return reason
    shown = (
        ""
        if any(map(names_a_secret, key.split(".")))
        else f" (it is {redact_url(repr(detail['input']))[:80]})"
    )
    return f"`{key}` {reason}{shown}."


def _keys_under(schema: type[BaseModel], path: KeyPath) -> list[str]:
    """Returns the keys that the schema allows at this path."""
    for part in path:
        # The other parts are places in a list, and names that the user chose.
        if isinstance(part, str) and part in schema.model_fields:
            schema = _model_in(schema.model_fields[part].annotation) or schema
    return [field.alias or name for name, field in schema.model_fields.items()]


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
