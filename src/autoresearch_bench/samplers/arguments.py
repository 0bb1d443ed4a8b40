"""Validates a sampler's arguments against the type annotations of its constructor.

The built-in samplers take their argument types from here. A name is part of the hash of each sampler that
uses it, so those in `__all__` stay as they are when the originals are renamed.
"""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, wraps
from typing import Annotated, Any, TypeVar, cast, get_type_hints

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WrapValidator, create_model
from typing_extensions import dataclass_transform

from autoresearch_bench.config import Count, Float, Int, OneOrMany, Positive, Settings, suggest, validate
from autoresearch_bench.core import BenchError

__all__ = [
    "Count",
    "NonNegativeInt",
    "OneOrMany",
    "Positive",
    "Probability",
    "checked",
    "from_fields",
    "suggest",
]

Init = TypeVar("Init", bound=Callable[..., None])
T = TypeVar("T")

NonNegativeInt = Annotated[Int, Field(ge=0)]
Probability = Annotated[Float, Field(ge=0, le=1)]


def checked(init: Init) -> Init:
    """Makes a constructor check its keyword arguments, also when it is called from Python."""

    @wraps(init)
    def checked_init(self: object, **arguments: Any) -> None:
        init(self, **check_arguments(init, arguments))

    return cast(Init, checked_init)


@dataclass_transform(kw_only_default=True, eq_default=False)
def from_fields(cls: type[T]) -> type[T]:
    """Gives a class a checked constructor, whose keyword arguments are the class's annotated fields."""
    cls = dataclass(kw_only=True, eq=False, repr=False)(cls)
    cls.__init__ = checked(cls.__init__)  # type: ignore[method-assign]
    return cls


def named_parameters(init: Callable[..., None]) -> list[inspect.Parameter]:
    """Returns the parameters of a constructor that can be given by name, without `self`."""
    parameters = list(inspect.signature(init).parameters.values())[1:]
    return [one for one in parameters if one.kind in (one.POSITIONAL_OR_KEYWORD, one.KEYWORD_ONLY)]


def check_arguments(init: Callable[..., None], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Validates the given arguments, and returns them converted to their annotated types."""
    given = validate(_schema(init), {"sampler": arguments}).sampler  # type: ignore[attr-defined]
    fields = type(given).model_fields.items()
    named = {field.alias: getattr(given, key) for key, field in fields if field.alias in arguments}
    return named | (given.model_extra or {})


@lru_cache(maxsize=256)
def _schema(init: Callable[..., None]) -> type[BaseModel]:
    parameters = named_parameters(init)
    for parameter in parameters:
        if parameter.name in ("num_samples", "num_steps"):
            raise BenchError(
                f"A sampler cannot take `{parameter.name}`: that setting gives the default for budget.calls "
                "and never reaches the class. Rename the argument."
            )
    try:
        hints = get_type_hints(init, include_extras=True)
    except (NameError, TypeError):  # As when a name is imported only for type checkers.
        hints = {}
    # Aliases let an argument have a name that pydantic keeps for itself, such as `copy`.
    fields: dict[str, Any] = {
        f"argument_{position}": (
            _type_of(parameter, hints),
            Field(... if parameter.default is parameter.empty else None, alias=parameter.name),
        )
        for position, parameter in enumerate(parameters)
    }
    takes_any = init is not object.__init__ and inspect.getfullargspec(inspect.unwrap(init)).varkw
    config = ConfigDict(
        extra="allow" if takes_any else "forbid",
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )
    arguments = create_model("Arguments", __config__=config, **fields)
    return create_model("Config", __base__=Settings, sampler=(arguments, ...))


def _type_of(parameter: inspect.Parameter, hints: Mapping[str, Any]) -> Any:
    hint = hints.get(parameter.name, Any)
    if parameter.name not in hints and type(parameter.default) in (int, float):
        return Annotated[Any, BeforeValidator(_number_if_quoted)]
    hint = Int if hint is int else Float if hint is float else hint
    # A plug-in is passed its own defaults, and `limit: int = None` is a common way to write one.
    return Annotated[hint, WrapValidator(_unless_none)] if parameter.default is None else hint


def _unless_none(value: object, validator: Callable[[object], object]) -> object:
    return None if value is None else validator(value)


def _number_if_quoted(value: object) -> object:
    for kind in (int, float) if isinstance(value, str) else ():
        with suppress(ValueError):
            return kind(str(value))
    return value
