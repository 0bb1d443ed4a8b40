"""Encodes what a program sends to its evaluator: `serialization`'s JSON, with a few more tags.

Decoding builds only plain data, stand-ins, and what the evaluator has already: its enum members, and the
objects that it handed over.
"""

import array
import sys
from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, MappingView
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from importlib import import_module
from itertools import chain, islice
from typing import Any

from autoresearch_bench.sandbox.inside import serialization
from autoresearch_bench.sandbox.inside.apart.pipes import Bytes, bytes_of
from autoresearch_bench.sandbox.inside.optional_numpy import HAS_NUMPY, np
from autoresearch_bench.sandbox.inside.serialization import loaded_class

_LONG_LIST = 64
_LONG_BYTES = 2**12
_TYPE_CODES = {float: "d", int: "q", complex: "D"}
_ROWS = {"list": list, "tuple": tuple}
_SPARSE_CLASSES = {f"{form}_{kind}" for form in ("coo", "csc", "csr") for kind in ("array", "matrix")}
NUMBERS = {np.dtype(code).type: code for code in "?bBhHiIlLqQefd" if HAS_NUMPY}


class Drained(list[Any]):
    """The items of an iterator that a call returned. The call makes them all, and so pays for them."""


class AnswerEncoder(serialization.Encoder):
    """Encodes one message. `refer` encodes an object that is not data."""

    def __init__(self, refer: Callable[[Any], Any]) -> None:
        self._refer = refer
        self.buffers: list[Bytes] = []

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in serialization.SCALARS:
            return value
        if kind is list:
            return self._list(value)
        if kind is np.ndarray:
            return self.array(value)
        if kind in NUMBERS:
            return {"number": [NUMBERS[kind], value.item()]}
        if kind is bytes and HAS_NUMPY and len(value) >= _LONG_BYTES:
            return {"raw": self.array(np.frombuffer(value, np.uint8))}
        if kind is Drained:
            return {"iterator": self._list(value)}
        if isinstance(value, Enum):
            return {"enum": [kind.__module__, kind.__name__, value.name, super().encode(value)]}
        if isinstance(value, tuple) and hasattr(kind, "_fields"):
            return {"record": [kind.__name__, kind._fields, self.encode_all(value)]}
        return super().encode(value)

    def _list(self, items: list[Any]) -> Any:
        """Sends a long list of numbers of one type, or of short rows of them, as bytes.

        Writing numbers as text can take ten times as long as computing them, and a speed-up would show that.
        """
        if HAS_NUMPY and len(items) >= _LONG_LIST and len(kinds := set(map(type, items))) == 1:
            kind = kinds.pop()
            if kind in _TYPE_CODES:
                with suppress(OverflowError):
                    return {"numbers": self.array(np.fromiter(items, _TYPE_CODES[kind], len(items)))}
            elif issubclass(kind, np.inexact) or kind in NUMBERS:
                return {"scalars": self.array(np.array(items, kind))}
            elif kind in _ROWS.values() and max(lengths := [*map(len, items)]) < _LONG_LIST:
                return {
                    "rows": [kind.__name__, self._list(lengths), self._list([*chain.from_iterable(items)])]
                }
        return self.encode_all(items)

    def raw_array(self, value: np.ndarray[Any, Any], dtype: Any) -> Any:
        data, order = bytes_of(value)
        self.buffers.append(data)
        return {"buffer": [len(self.buffers) - 1, value.shape, dtype, order]}

    def other(self, value: Any) -> Any:
        if isinstance(value, MappingView | array.array):
            return self.encode_all(value)  # type: ignore[arg-type]
        if isinstance(value, loaded_class("jax", "Array")):
            return {"jax": self.array(np.asarray(value))}
        if isinstance(value, loaded_class("torch", "Tensor")):
            return {"torch": self.array(value.numpy(force=True))}
        if isinstance(value, loaded_class("pandas", "DataFrame")):
            columns = [column.to_numpy() for _, column in value.items()]
            return {"frame": self.encode_all([columns, value.index.tolist(), value.columns.tolist()])}
        if isinstance(value, loaded_class("pandas", "Series")):
            return {"series": self.encode_all([value.to_numpy(), value.index.tolist(), value.name])}
        name = type(value).__name__
        if (
            name in _SPARSE_CLASSES
            and isinstance(value, loaded_class("scipy.sparse", name))
            and value.ndim == 2
        ):
            entries = value.tocoo()
            return {"sparse": self.encode_all([name, value.shape, entries.data, entries.row, entries.col])}
        return self._refer(value)


class AnswerDecoder:
    """Decodes the messages of one connection. `references` has the tags of objects that are not data."""

    def __init__(self, references: dict[str, Callable[[Any], Any]]) -> None:
        self._buffers: list[Bytes] = []
        self._loads = serialization.decoder({**_TAGS, **references, "buffer": self._array})

    def loads(self, body: bytes, buffers: list[Bytes]) -> Any:
        self._buffers = buffers
        return self._loads(body)

    def _array(self, parts: list[Any]) -> Any:
        index, shape, dtype, order = parts
        return np.ndarray(shape, serialization.raw_dtype(dtype), self._buffers[index], order=order)


def _member(module: str, class_name: str, name: str, otherwise: Any) -> Any:
    """Returns the evaluator's enum member of that name. A program may have its own copy of the class."""
    found = [kind for kind in _subclasses(Enum) if kind.__name__ == class_name and name in kind.__members__]
    return max(found, key=lambda kind: kind.__module__ == module)[name] if found else otherwise


def _subclasses(kind: Any) -> Iterator[Any]:
    for subclass in kind.__subclasses__():
        yield subclass
        yield from _subclasses(subclass)


def record(name: str, fields: Iterable[str], values: Iterable[Any]) -> Any:
    """Returns a named tuple that has nothing but its fields."""
    return _record_class(name, tuple(fields))._make(values)


@lru_cache
def _record_class(name: str, fields: tuple[str, ...]) -> Any:
    base: Any = namedtuple(name, fields, rename=True)  # type: ignore[misc]
    return type(name, (base,), {"__reduce__": lambda values: (record, (name, fields, tuple(values)))})


def _frame(columns: list[Any], index: list[Any], names: list[Any]) -> Any:
    return import_module("pandas").DataFrame(dict(enumerate(columns)), index).set_axis(names, axis=1)


def _rows(kind: str, lengths: list[int], items: list[Any]) -> list[Any]:
    row, rest = _ROWS[kind], iter(items)
    return [row(islice(rest, length)) for length in lengths]


def _sparse(name: str, shape: tuple[int, int], data: Any, rows: Any, columns: Any) -> Any:
    """Builds a sparse matrix from its entries. In that form SciPy checks that the indices lie within it."""
    if name not in _SPARSE_CLASSES:
        raise ValueError("not a sparse matrix")
    sparse = import_module("scipy.sparse")
    kind, entries = getattr(sparse, name), sparse.coo_array((data, (rows, columns)), shape)
    if name.startswith("coo"):
        return kind(entries)
    # SciPy's own conversion would sort the entries and add up duplicates, which an evaluator can see.
    axis, indices = ("csr", "csc").index(name[:3]), (entries.row, entries.col)
    outer, inner = indices[axis], indices[1 - axis]
    starts = np.append(0, np.bincount(outer, minlength=entries.shape[axis]).cumsum())
    return kind((entries.data, inner, starts.astype(inner.dtype)), entries.shape)


NUMBER_TYPES = {code: kind for kind, code in NUMBERS.items()}
_TAGS: dict[str, Callable[[Any], Any]] = {
    "number": lambda parts: NUMBER_TYPES[parts[0]](parts[1]),
    "numbers": lambda array: np.ndarray.tolist(array),
    "scalars": lambda array: [*np.ndarray.ravel(array)],
    "rows": lambda parts: _rows(*parts),
    "sparse": lambda parts: _sparse(*parts),
    "raw": lambda array: np.ndarray.tobytes(array),
    "iterator": lambda items: iter([*items]),
    "enum": lambda parts: _member(*parts),
    "record": lambda parts: record(*parts),
    # An evaluator without JAX can only use such a value as it would use numpy's.
    "jax": lambda value: import_module("jax.numpy").asarray(value) if "jax" in sys.modules else value,
    "torch": lambda value: import_module("torch").from_numpy(value),
    "frame": lambda parts: _frame(*parts),
    "series": lambda parts: import_module("pandas").Series(parts[0], parts[1], name=parts[2]),
}
