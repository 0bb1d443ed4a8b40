"""Calls foreign functions with those arguments that they accept."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import FunctionType
from typing import Any


def call(function: Callable[..., Any], first: tuple[Any, ...], offered: dict[str, Any]) -> Any:
    """`first` are passed by position, and of `offered` those that the function's other arguments name."""
    return function(*first, **_accepted(function, len(first), offered))


def _accepted(function: Callable[..., Any], filled: int, offered: dict[str, Any]) -> dict[str, Any]:
    """Those of `offered` that it takes by name, less the first `filled`, which it has got by position."""
    if not offered:
        return {}
    if type(function) is FunctionType and not vars(function):  # the usual case, without `inspect`'s cost
        code = function.__code__
        named = code.co_varnames[code.co_posonlyargcount : code.co_argcount + code.co_kwonlyargcount]
        taken = code.co_varnames[code.co_posonlyargcount : min(filled, code.co_argcount)]
        takes_any = bool(code.co_flags & inspect.CO_VARKEYWORDS)
    else:
        try:
            slots = list(inspect.signature(function).parameters.values())
        except ValueError:  # a built-in function
            return {}
        named = tuple(s.name for s in slots if s.kind in (s.POSITIONAL_OR_KEYWORD, s.KEYWORD_ONLY))
        taken = tuple(s.name for s in slots[:filled] if s.kind is s.POSITIONAL_OR_KEYWORD)
        takes_any = any(s.kind is s.VAR_KEYWORD for s in slots)
    wanted = (name for name in offered if takes_any or name in named)
    return {name: offered[name] for name in wanted if name not in taken}
