"""Imports programs, harnesses and evaluators, and calls their functions."""

import inspect
import marshal
import sys
from collections.abc import Callable
from types import CodeType, FunctionType, ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside.jobs import Job, LoadEvaluator
from autoresearch_bench.sandbox.inside.protocol import PROGRAM_FILE
from autoresearch_bench.sandbox.inside.runners.errors import MissingFunctionError


def compile_program(code: str) -> CodeType:
    return compile(code.removeprefix("\ufeff"), PROGRAM_FILE, "exec", dont_inherit=True)


def load_program(code: str, function_name: str, job: Job) -> Callable[..., Any]:
    """Returns the program's function, or a stand-in for it."""
    if not job.apart:
        return load("candidate", compile_program(code), function_name, job.folder)
    from autoresearch_bench.sandbox.inside.apart import stand_ins

    module = sys.modules["candidate"] = stand_ins.load_module()
    return function_of(module, function_name, "The program")


def load_evaluator(task: LoadEvaluator, folder: str) -> Callable[..., Any]:
    return load("evaluator", marshal.loads(task.evaluator), task.entrypoint, folder)


def load(name: str, code: CodeType, function_name: str, folder: str) -> Callable[..., Any]:
    """Runs the code as the module `name`, and returns one of its functions."""
    module = sys.modules[name] = ModuleType(name)  # Registered, as dataclasses and pools need.
    module.__file__ = f"{folder}/{code.co_filename}"
    exec(code, vars(module))
    return function_of(module, function_name, "The program" if name == "candidate" else code.co_filename)


def function_of(module: ModuleType, name: str, subject: str) -> Callable[..., Any]:
    function: Callable[..., Any] | None = getattr(module, name, None)
    if not callable(function):
        raise MissingFunctionError(f"{subject} defines no function `{name}`.")
    return function


def call(function: Callable[..., Any], first: tuple[Any, ...], offered: dict[str, Any]) -> Any:
    """Calls the function with `first` by position, and by name with those of `offered` that it accepts."""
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
