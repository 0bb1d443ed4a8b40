"""Builds the sampler that a config names, and identifies its source."""

from __future__ import annotations

import importlib
import inspect
import json
import sys
import traceback
from collections.abc import Mapping
from functools import cache, lru_cache
from importlib import resources
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from autoresearch_bench.config.settings import SamplerConfig
from autoresearch_bench.config.validation import suggest, validate
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.trials import Sampler
from autoresearch_bench.samplers.arguments import check_arguments
from autoresearch_bench.samplers.validation import check_width


def build_sampler(config: SamplerConfig | Mapping[str, Any]) -> Sampler:
    """A new sampler from what its YAML file holds: `_target_`, and the arguments of its class."""
    if not isinstance(config, SamplerConfig):
        if not isinstance(config, Mapping):
            raise BenchError(f"A sampler's config is a mapping with `_target_` (it is {config!r}).")
        config = validate(SamplerConfig, config)
    cls = _sampler_class(config.target)
    # A user's class may build on the file of `random` or `sequential`, which had no such key in 0.1.0.
    given = {name: value for name, value in config.arguments.items() if (name, value) != ("from_task", None)}
    arguments = check_arguments(cls.__init__, given)
    try:
        sampler = cls(**arguments)
    except BenchError:
        raise
    except Exception as error:
        raise BenchError(f"Cannot build the sampler `{config.target}`: {_describe(error)}") from error
    check_width(sampler)
    return sampler


def sampler_hash(config: SamplerConfig) -> str:
    cls: type = _sampler_class(config.target)
    # A built-in sampler that runs another may be running the user's, whose edits must show.
    if cls.__module__.startswith("autoresearch_bench.") and (inner := config.arguments.get("inner")):
        return digest(_source_hash(cls), sampler_hash(validate(SamplerConfig, inner)))
    return _source_hash(cls)


def _sampler_class(target: str) -> type[Sampler]:
    module_name, _, name = target.replace(":", ".").rpartition(".")
    if not all(part.isidentifier() for part in [*module_name.split("."), name]) or name == "py":
        raise BenchError(
            f"`sampler._target_` should name a module and a class, such as my_sampler.MySampler for a class "
            f"in my_sampler.py (it is {target!r})."
        )
    module = sys.modules.get(module_name) or _import(module_name)
    cls = getattr(module, name, None)
    if cls is None:
        samplers = [key for key, value in vars(module).items() if _is_sampler(value)]
        raise BenchError(f"`sampler._target_`: `{module_name}` has no `{name}`. {suggest(name, samplers)}")
    if not _is_sampler(cls):
        raise BenchError(
            f"`sampler._target_`: `{target}` should be a subclass of autoresearch_bench.Sampler "
            "with an `ask` or a `search` method."
        )
    return cls  # type: ignore[no-any-return]


def _is_sampler(value: object) -> bool:
    if not (isinstance(value, type) and issubclass(value, Sampler)):
        return False
    return value.ask is not Sampler.ask or value.search is not Sampler.search


def _import(name: str) -> ModuleType:
    # Last on the path, so that it shadows nothing. It stays, for what the module imports later.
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


@lru_cache(maxsize=256)
def _source_hash(cls: type) -> str:
    """Cached by class, so a file that is edited during a sweep does not change the hash of what runs."""
    return digest(*dict.fromkeys(_source(base) for base in cls.__mro__ if not _is_scaffolding(base)))


def _is_scaffolding(cls: type) -> bool:
    """The standard library's bases, such as `ABC`, differ between Python versions."""
    return cls is Sampler or cls.__module__.partition(".")[0] in sys.stdlib_module_names


@cache
def _hashed_sources() -> dict[str, str]:
    """The first release hashed the text of its samplers' modules, also into the hash of a user's subclass.

    That text is kept, and never edited, so that stored hashes go on matching.
    """
    return dict(json.loads((resources.files(__package__) / "hashed_sources.json").read_text("utf-8")))


def _source(cls: type) -> str:
    # A built-in sampler makes the same trials in every release, however its file is tidied.
    if cls.__module__.startswith("autoresearch_bench."):
        return _hashed_sources().get(cls.__module__, cls.__module__)
    module = sys.modules.get(cls.__module__)
    try:
        source = inspect.getsource(module) if module else None
    except (OSError, TypeError):
        source = None
    return source.replace("\r\n", "\n").lstrip("\ufeff") if source else digest(_fingerprint(cls))


def _fingerprint(value: object) -> object:
    """For a class without a file, as in a notebook: its compiled methods and its plain attributes."""
    if isinstance(value, type):
        members = vars(value).items()
        return {name: _fingerprint(member) for name, member in members if name != "__firstlineno__"}
    if isinstance(value, (staticmethod, classmethod, property)):
        return _fingerprint(value.fget if isinstance(value, property) else value.__func__)
    if inspect.isfunction(value):
        function = inspect.unwrap(value)
        return _fingerprint([function.__code__, function.__defaults__, function.__kwdefaults__])
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, _fingerprint(value.co_consts)]
    if isinstance(value, (list, tuple, dict)):
        return [_fingerprint(item) for item in (value.items() if isinstance(value, dict) else value)]
    if isinstance(value, (set, frozenset)):
        return sorted(repr(_fingerprint(item)) for item in value)
    return repr(value) if isinstance(value, (str, bytes, int, float)) else type(value).__name__
