"""Computes a sampler's hash: that of its code as parsed, with the local modules that it imports."""

import ast
import dis
import importlib.util
import inspect
import re
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path
from types import CodeType
from typing import Any, NamedTuple

from autoresearch_bench import samplers
from autoresearch_bench.config import SamplerConfig
from autoresearch_bench.core import BenchError, digest, parse
from autoresearch_bench.samplers.base import Sampler
from autoresearch_bench.samplers.code_hash import OUR_PACKAGE, source_hash, tokens
from autoresearch_bench.samplers.loading import sampler_class

_INSTALLED = re.compile(r"(.*/(?:site|dist)-packages)/(.*)")


class _Module(NamedTuple):
    hash: str
    local_imports: list[str]
    spec: object
    """What Python had imported under its name when it was read. A reload replaces this."""
    path: str
    """Its file, relative to the folder that it is imported from."""
    source: bytes


_modules: dict[str, _Module] = {}


def sampler_hash(config: SamplerConfig) -> str:
    """Hashes the sampler's code, and that of any sampler in its arguments, such as `halving`'s `inner`."""
    own, *inner = map(_class_hash, _classes(config))
    return digest(own, *inner) if inner else own


def sampler_files(config: SamplerConfig) -> dict[str, bytes]:
    """Returns the user's files that `sampler_hash` covers, as they were imported, by relative path."""
    modules = (pair for cls in _classes(config) for pair in _code_of(cls)[1].items())
    return {module.path: module.source for name, module in modules if name.partition(".")[0] != OUR_PACKAGE}


def _classes(config: SamplerConfig) -> list[type]:
    return [sampler_class(config.target), *_inner_classes(config.arguments)]


def _inner_classes(value: object) -> Iterator[type]:
    if isinstance(value, Mapping):
        with suppress(BenchError):  # Arguments are plain data, so a `_target_` may name anything.
            yield sampler_class(str(value.get("_target_")))
        value = [value[key] for key in sorted(value, key=str)]
    for item in value if isinstance(value, (list, tuple)) else ():
        yield from _inner_classes(item)


def _class_hash(cls: type) -> str:
    parts, modules = _code_of(cls)
    return digest(*parts, *(module.hash for module in modules.values()))


def _code_of(cls: type) -> tuple[list[object], dict[str, _Module]]:
    """Returns the fingerprints of the class's code that has no file, and its modules by name."""
    bases = [base for base in cls.__mro__ if issubclass(base, Sampler) and base is not Sampler]
    names = [base.__module__ for base in bases if _locate(base.__module__)[0]]
    parts = [_fingerprint(base, base.__module__, names, []) for base in bases if base.__module__ not in names]
    read: dict[str, _Module] = {}
    for name in names:  # The list grows as imports are found.
        if name not in read:
            read[name] = _read(name)
            names += read[name].local_imports
    return parts, read


def _read(name: str) -> _Module:
    """Reads a module's file. An imported one is read once, since a later edit does not change what runs."""
    imported = sys.modules.get(name)
    spec = getattr(imported, "__spec__", None) or imported
    if not (spec and name in _modules and _modules[name].spec is spec):
        file, folders = _locate(name)
        source = Path(file).read_bytes()
        package = getattr(imported, "__package__", name if folders else name.rpartition(".")[0])
        imports = sorted(set(_imports(parse(source) or ast.Pass(), package)))
        path = "/".join(Path(file).parts[-(name.count(".") + 1 + bool(folders)) :])
        local = [one for one in imports if _is_local(one, name)]
        _modules[name] = _Module(source_hash(source), local, spec, path, source)
    return _modules[name]


def _imports(tree: ast.AST, package: str | None) -> Iterator[str]:
    """Yields the names of the modules that the code may import, in its functions too."""
    # The built-ins are reached through a lazy package or a `_target_`, and so are found by their names.
    mentioned = set(re.findall(r"\w+Sampler\b", " ".join(tokens(tree))))
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            mentioned.discard(node.name)
        elif isinstance(node, ast.Import):
            for parts in (alias.name.split(".") for alias in node.names):
                yield from (".".join(parts[: end + 1]) for end in range(len(parts)))
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):
                module = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
    yield from (getattr(samplers, name).__module__ for name in mentioned.intersection(dir(samplers)))


def _locate(name: str) -> tuple[str, list[str]]:
    """Returns a module's file, or an empty string, and a package's search path. It imports nothing."""
    parent, _, last = name.rpartition(".")
    if module := sys.modules.get(name):
        file, folders = getattr(module, "__file__", None), getattr(module, "__path__", None)
    elif spec := PathFinder.find_spec(last, _locate(parent)[1]) if parent else importlib.util.find_spec(name):
        file, folders = spec.origin, spec.submodule_search_locations
    else:
        return "", []
    return file if file and Path(file).is_file() else "", list(folders or ())


def _is_local(name: str, importer: str) -> bool:
    """Whether an imported module is part of the sampler, as opposed to a library."""
    if not (file := _locate(name)[0]):
        return False
    if name.partition(".")[0] == OUR_PACKAGE:  # The rest of this package serves every sampler alike.
        return name.startswith(f"{samplers.__name__}.builtin.")
    if installed := _INSTALLED.match(file):
        is_same_package = name.partition(".")[0] == importer.partition(".")[0]
        return is_same_package or f"\n{installed[2]}," in _wheel_record(_locate(importer)[0])
    return not Path(file).is_relative_to(sysconfig.get_path("stdlib"))


@cache
def _wheel_record(file: str) -> str:
    """Returns the RECORD of the distribution that installed this file, or an empty string."""
    if not (installed := _INSTALLED.match(file)):
        return ""
    records = ("\n" + path.read_text("utf-8") for path in Path(installed[1]).glob("*.dist-info/RECORD"))
    return next((record for record in records if f"\n{installed[2]}," in record), "")


def _fingerprint(value: Any, home: str, imports: list[str], seen: list[object]) -> object:
    """Fingerprints code without a file, as in a notebook, by its bytecode and the globals that it reads.

    `home` is the name of its module. The local modules that it uses are appended to `imports`.
    """
    parts: list[object]
    match value:
        case str() | bytes() | int() | float() | None:
            return repr(value)
        case staticmethod(__func__=inner) | classmethod(__func__=inner) | property(fget=inner):
            parts = [inner]
        case list() | tuple() | dict():
            parts = list(value.items() if isinstance(value, dict) else value)
        case set() | frozenset():
            return sorted(repr(_fingerprint(item, home, imports, seen)) for item in value)
        case CodeType():
            parts = [(step.opname, step.argval) for step in dis.get_instructions(value)]
        case _ if (module := getattr(inspect.getmodule(value), "__name__", home)) != home:
            imports += [module] if _is_local(module, home) else []
            return getattr(value, "__name__", type(value).__name__)
        case type() if value not in seen:
            seen.append(value)
            members = [pair for pair in vars(value).items() if pair[0] not in ("__doc__", "__firstlineno__")]
            parts = [*members, *value.__bases__]
        case _ if inspect.isfunction(value) and value not in seen:
            seen.append(value)
            function = inspect.unwrap(value)
            used = [function.__globals__.get(name) for name in _names(function.__code__)]
            parts = [function.__code__, function.__defaults__, function.__kwdefaults__, *used]
        case _:
            return type(value).__name__
    return [_fingerprint(part, home, imports, seen) for part in parts]


def _names(code: CodeType) -> Iterator[str]:
    """Yields the global names that the code reads, in its nested functions too."""
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            yield step.argval
        elif isinstance(step.argval, CodeType):
            yield from _names(step.argval)
