"""Pickles what an evaluator sends to its program: data as copies, and its other objects as handles."""

import io
import pickle
import sys
from collections.abc import Callable, MappingView, MutableMapping, MutableSequence, MutableSet
from enum import Enum
from functools import lru_cache, reduce
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType
from typing import Any

from autoresearch_bench.sandbox.inside.apart import kept_arrays, workplace
from autoresearch_bench.sandbox.inside.apart.answers import NUMBERS, record
from autoresearch_bench.sandbox.inside.apart.pipes import Bytes, bytes_of
from autoresearch_bench.sandbox.inside.optional_numpy import np
from autoresearch_bench.sandbox.inside.serialization import SCALARS

_OPERATOR_NAMES = "call len iter next getitem contains bool eq hash lt le gt ge"
OPERATORS = tuple(f"__{name}__" for name in _OPERATOR_NAMES.split())
"""Those that a handle offers, if its object has them. None of them changes a container."""

_DATA_TYPES = {type(None), bool, int, float, complex, str, bytes, bytearray, list, tuple, dict, set}
_DATA_TYPES |= {frozenset, range, slice}
_DATA_MODULE_NAMES = """array collections datetime decimal fractions jax jaxlib networkx numpy pandas pathlib
    pyarrow scipy.sparse sympy torch"""
_DATA_MODULES = tuple(f"{name}." for name in _DATA_MODULE_NAMES.split())
# A copy of a generator would not advance the evaluator's, and a copy of a model would show its weights.
_STATEFUL_MODULES = ("numpy.random.", "torch.nn.modules.", "torch._C.")
# A container of the evaluator's own class is a handle, and inherits these.
_CONTAINERS = (MutableMapping, MutableSequence, MutableSet, np.ndarray)
_CHANGING_NAMES = """add append appendleft clear difference_update discard extend extendleft fill flat insert
    intersection_update move_to_end partition pop popitem popleft put remove resize reverse rotate setdefault
    setfield sort subtract symmetric_difference_update update"""
_CHANGING_METHODS = frozenset(_CHANGING_NAMES.split())


def received(kind: str, *details: Any) -> Any:
    """Stands in a pickle for what only the program's process can build. That process replaces it."""
    raise NotImplementedError


class Handles:
    """The evaluator's objects that the program may refer to, and what it may do with them."""

    def __init__(self) -> None:
        self._objects: list[Any] = []
        self._numbers: dict[int, int] = {}

    def number(self, value: Any) -> int:
        number = self._numbers.setdefault(id(value), len(self._objects))
        if number == len(self._objects):
            self._objects.append(value)
        return number

    def __getitem__(self, number: int) -> Any:
        return self._objects[number]

    def attribute(self, number: int, name: str) -> Any:
        owner = self[number]
        if not name.startswith("_") and not isinstance(owner, ModuleType):
            value = getattr(owner, name)
            # From a library's inner objects, such as a generator's frame, one could reach anything.
            is_method = isinstance(value, MethodType | BuiltinMethodType) and value.__self__ is owner
            is_safe = is_method or _is_data(value.__class__) or _is_own(owner)
            changes_it = name in _CHANGING_METHODS and isinstance(owner, _CONTAINERS)
            if _is_own(value) or (is_safe and not changes_it):
                return value
        raise AttributeError(f"The program cannot read `{name}` of the evaluator's {type(owner).__name__}.")

    def operate(self, number: int, operator: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if operator not in OPERATORS:
            raise TypeError(f"The program cannot use {operator} on an object of the evaluator.")
        return getattr(type(self[number]), operator)(self[number], *args, **kwargs)


def _is_own(value: Any) -> bool:
    is_definition = isinstance(value, type | FunctionType | MethodType)
    return not workplace.is_library(value if is_definition else type(value))


@lru_cache(1024)
def _is_data(kind: Any) -> bool:
    module = f"{kind.__module__}."
    is_listed = module.startswith(_DATA_MODULES) and not module.startswith(_STATEFUL_MODULES)
    return kind in _DATA_TYPES or (is_listed and workplace.is_library(kind))


def _is_importable(value: Any) -> bool:
    """Says whether it is a library's class or function, of which the program can import its own."""
    if not (callable(value) and workplace.is_library(value)):
        return False
    try:
        return reduce(getattr, value.__qualname__.split("."), sys.modules[value.__module__]) is value
    except AttributeError:
        return False


@lru_cache(1024)
def _operators_of(kind: Any) -> tuple[str, ...]:
    defined = {name for base in kind.__mro__[:-1] for name, value in vars(base).items() if value is not None}
    return tuple(name for name in OPERATORS if name in defined)


class ArgumentEncoder:
    """Pickles the messages of one connection. `refer` describes a stand-in, and gives None for the rest."""

    def __init__(self, refer: Callable[[Any], tuple[Any, ...] | None]) -> None:
        self.handles, self._arrays, self._refer = Handles(), kept_arrays.SentArrays(), refer

    def dumps(self, message: tuple[Any, ...]) -> tuple[bytes, list[Bytes]]:
        buffers: list[Bytes] = []
        if message[0] == "call" and not (message[4] or message[5]) and all(map(_is_flat, message[3])):
            # A heuristic's usual call, without the cost of the pickler's hooks.
            args = [each if type(each) in SCALARS else self._numeric(each, buffers) for each in message[3]]
            return pickle.dumps(("flat_call", message[1], message[2], args)), buffers
        pickler = _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL)
        pickler.reducer_override = lambda value: self._reduce(value, buffers)
        pickler.dump(message)
        return file.getvalue(), buffers

    def _reduce(self, value: Any, buffers: list[Bytes]) -> Any:
        kind: Any = type(value)
        if value is received:
            return NotImplemented
        if _is_flat(value):
            return received, self._numeric(value, buffers)
        if reference := self._refer(value):
            return received, reference
        if isinstance(value, Enum) and value.name in kind.__members__:
            members = {name: member.value for name, member in kind.__members__.items()}
            base = next((base for base in (int, str) if isinstance(value, base)), None)
            return received, ("enum", kind.__module__, kind.__name__, value.name, members, base)
        if isinstance(value, tuple) and hasattr(kind, "_fields") and not _has_methods(kind):
            return record, (kind.__name__, kind._fields, tuple(value))
        if _is_data(kind) or _is_importable(value) or value is NotImplemented or value is Ellipsis:
            return NotImplemented
        if isinstance(value, MappingView):
            return list, (list(value),)  # type: ignore[call-overload]
        return received, ("handle", self.handles.number(value), kind.__name__, _operators_of(kind))

    def _numeric(self, value: Any, buffers: list[Bytes]) -> tuple[Any, ...]:
        """Describes a numpy number or array for `received`."""
        if type(value) is not np.ndarray:
            return "number", value.dtype.char, value.item()
        (data, order), dtype = bytes_of(value), value.dtype
        slot, is_sent = (None, True) if len(data) < kept_arrays.SMALLEST else self._arrays.offer(value, data)
        if is_sent:
            buffers.append(data)
        index = len(buffers) - 1 if is_sent else None
        return "array", index, slot, value.shape, dtype.char if dtype.isbuiltin == 1 else dtype, order


class _Pickler(pickle.Pickler):
    reducer_override: Any


def _is_flat(value: Any) -> bool:
    kind = type(value)
    return kind in SCALARS or kind in NUMBERS or (kind is np.ndarray and not value.dtype.hasobject)


def _has_methods(named_tuple: Any) -> bool:
    """Says whether it has more than its fields, which a copy would lose."""
    public = {name for name in dir(named_tuple) if not name.startswith("_")}
    return not public <= {*named_tuple._fields, "count", "index"}
