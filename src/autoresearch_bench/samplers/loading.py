"""Builds a sampler from its settings, and a plug-in's default settings from its class."""

import importlib
import inspect
import math
import sys
import traceback
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType
from typing import Any, TypeGuard

from autoresearch_bench.config import SamplerConfig, suggest, validate
from autoresearch_bench.core import BenchError
from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.samplers.arguments import check_arguments, named_parameters
from autoresearch_bench.samplers.base import Sampler
from autoresearch_bench.samplers.validation import check_width

_NOT_A_SAMPLER = "should be a subclass of autoresearch_bench.Sampler with an `ask` or a `search` method."


def build_sampler(config: SamplerConfig | Mapping[str, Any]) -> Sampler:
    """Builds a new sampler from its settings: `_target_`, and the arguments of its class."""
    if not isinstance(config, SamplerConfig):
        if not isinstance(config, Mapping):
            raise BenchError(f"A sampler's config is a mapping with `_target_` (it is {config!r}).")
        config = validate(SamplerConfig, config)
    cls = sampler_class(config.target)
    arguments = check_arguments(cls.__init__, config.arguments)
    try:
        sampler = cls(**arguments)
    except BenchError:
        raise
    except Exception as error:
        raise BenchError(f"Cannot build the sampler `{config.target}`: {_describe(error)}") from error
    check_width(sampler)
    return sampler


def plugin_settings(name: str) -> dict[str, Any]:
    """Returns the Hydra config of `sampler=NAME`: `_target_`, and the defaults of the class's constructor."""
    cls = SAMPLERS.load(name)
    if not _is_sampler(cls):
        raise SAMPLERS.error(name, f"it {_NOT_A_SAMPLER}")
    entry = SAMPLERS.entry(name)
    defaults = {
        parameter.name: "???" if parameter.default is inspect.Parameter.empty else parameter.default
        for parameter in named_parameters(cls.__init__)
        if parameter.name not in ("name", "defaults")  # These keys belong to the run and to Hydra.
    }
    plain = {key: value for key, value in defaults.items() if _is_plain(value)}
    return {"_target_": f"{entry.module}.{entry.attr}", **cls.extra_settings, **plain}


def _is_plain(value: Any) -> bool:
    """Whether a value passes through Hydra and JSON unchanged. Other defaults are left to the class."""
    if type(value) is dict:
        return all(type(key) is str and _is_plain(item) for key, item in value.items())
    if type(value) in (list, tuple):
        return all(map(_is_plain, value))
    if type(value) is str:
        return "${" not in value
    return value is None or (type(value) in (bool, int, float) and math.isfinite(value))


def sampler_class(target: str) -> type[Sampler]:
    """Imports the class that a `_target_` names."""
    module_name, _, name = target.replace(":", ".").rpartition(".")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]) or name == "py":
        raise BenchError(
            f"`sampler._target_` should name a module and a class, such as my_sampler.MySampler for a class "
            f"in my_sampler.py (it is {target!r})."
        )
    module = sys.modules.get(module_name) or _import(module_name)
    cls = getattr(module, name, None)
    if cls is None:
        samplers = [key for key in dir(module) if _is_sampler(getattr(module, key, None))]
        raise BenchError(f"`sampler._target_`: `{module_name}` has no `{name}`. {suggest(name, samplers)}")
    if not _is_sampler(cls):
        raise BenchError(f"`sampler._target_`: `{target}` {_NOT_A_SAMPLER}")
    return cls


def _is_sampler(value: object) -> TypeGuard[type[Sampler]]:
    if not (isinstance(value, type) and issubclass(value, Sampler)):
        return False
    return value.ask is not Sampler.ask or value.search is not Sampler.search


def _import(name: str) -> ModuleType:
    # The current folder goes last on the path, so that it shadows nothing. It stays there for later imports.
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    importlib.invalidate_caches()
    try:
        return importlib.import_module(name)
    except (Exception, SystemExit) as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise BenchError(
                f"`sampler._target_`: there is no module `{name}`. Start from the folder that holds "
                f"{name.replace('.', '/')}.py, or put that folder on PYTHONPATH."
            ) from None
        raise BenchError(f"Cannot import the sampler's module `{name}`: {_describe(error)}") from error


def _describe(error: BaseException) -> str:
    frame = traceback.extract_tb(error.__traceback__)[-1]
    place = "" if isinstance(error, SyntaxError) else f" ({Path(frame.filename).name}, line {frame.lineno})"
    return f"{type(error).__name__}: {error}{place}"
