"""Carries a program's output to the evaluator as JSON, with its exact types and nothing that can run.

Lists and scalars stand as they are. Every JSON object is one `{tag: contents}` pair.
"""

import json
import sys
from binascii import a2b_base64, b2a_base64
from collections import deque
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

from autoresearch_bench.sandbox.inside.optional_numpy import np

SCALARS = frozenset({type(None), bool, int, float, str})
_COLLECTIONS = (tuple, set, frozenset, deque)


class NotPlainError(Exception):
    pass


class Encoder:
    """Encodes plain data. A subclass may send arrays in another way, and take more types."""

    def dumps(self, value: object) -> bytes:
        try:
            return _JSON.encode(self.encode(value)).encode()
        except RecursionError:
            raise NotPlainError("contains itself, or is nested too deeply") from None

    def encode_all(self, items: Iterable[Any]) -> list[Any]:
        values = list(items)
        return values if SCALARS.issuperset(map(type, values)) else [self.encode(value) for value in values]

    def encode(self, value: Any) -> Any:
        if type(value) in SCALARS:
            return value
        if isinstance(value, list):
            return self.encode_all(value)
        if isinstance(value, np.ndarray):
            return self.array(np.asarray(value))
        if isinstance(value, np.generic):
            return {"scalar": self.array(np.asarray(value))}
        if isinstance(value, dict):
            return {"dict": [self.encode_all(value), self.encode_all(value.values())]}
        for kind in _COLLECTIONS:
            if isinstance(value, kind):
                return {kind.__name__: self.encode_all(value)}
        if isinstance(value, int | float | str):  # a subclass, which JSON writes as its base
            return value
        if isinstance(value, complex):
            return {"complex": [value.real, value.imag]}
        if isinstance(value, range):
            return {"range": [value.start, value.stop, value.step]}
        if isinstance(value, bytes | bytearray):
            return {"bytes" if isinstance(value, bytes) else "bytearray": _text(value)}
        if isinstance(value, loaded_class("fractions", "Fraction")):
            return {"fraction": [int(value.numerator), int(value.denominator)]}
        if isinstance(value, loaded_class("decimal", "Decimal")):
            return {"decimal": str(value)}
        return self.other(value)

    def other(self, value: Any) -> Any:
        raise NotPlainError(f"holds a value of type {type(value).__name__}")

    def array(self, value: np.ndarray[Any, Any]) -> Any:
        if value.dtype.kind == "O":
            return {"objects": [value.shape, self.encode_all(value.flat)]}
        if value.dtype.hasobject:
            raise NotPlainError(f"holds an array of dtype {value.dtype}")
        return self.raw_array(value, self.encode(value.dtype.descr) if value.dtype.names else value.dtype.str)

    def raw_array(self, value: np.ndarray[Any, Any], dtype: Any) -> Any:
        return {"array": [value.shape, dtype, _text(value.tobytes())]}


def decoder(more_tags: dict[str, Callable[[Any], Any]]) -> Callable[[bytes], Any]:
    """Returns a function that decodes plain data, and the contents of more tags by their functions."""
    tags = _TAGS | more_tags

    def tagged(pairs: list[tuple[str, Any]]) -> Any:
        ((tag, contents),) = pairs
        return tags[tag](contents)

    decode = json.JSONDecoder(object_pairs_hook=tagged).decode
    return lambda data: decode(data.decode())


def loaded_class(module: str, name: str) -> Any:
    """Returns a class for `isinstance`, without importing its module: if that is not loaded, none has it."""
    return getattr(sys.modules.get(module), name, ())


def _text(data: bytes | bytearray) -> str:
    return b2a_base64(data, newline=False).decode()


def raw_dtype(description: Any) -> np.dtype[Any]:
    dtype = np.lib.format.descr_to_dtype(description)
    if dtype.hasobject:  # the bytes would be taken for pointers
        raise ValueError("raw bytes cannot hold objects")
    return dtype


def _decode_array(shape: list[int], description: Any, text: str) -> Any:
    return np.ndarray(shape, raw_dtype(description), buffer=bytearray(a2b_base64(text)))


def _decode_objects(shape: list[int], items: list[Any]) -> Any:
    return np.fromiter(items, dtype=object, count=len(items)).reshape(shape)


_TAGS: dict[str, Callable[[Any], Any]] = {
    **{kind.__name__: kind for kind in _COLLECTIONS},
    "array": lambda parts: _decode_array(*parts),
    "objects": lambda parts: _decode_objects(*parts),
    "scalar": lambda array: array[()],
    "dict": lambda parts: dict(zip(*parts, strict=True)),
    "complex": lambda parts: complex(*parts),
    "range": lambda parts: range(*parts),
    "bytes": a2b_base64,
    "bytearray": lambda text: bytearray(a2b_base64(text)),
    "fraction": lambda parts: import_module("fractions").Fraction(*parts),
    "decimal": lambda text: import_module("decimal").Decimal(text),
}

_JSON = json.JSONEncoder(separators=(",", ":"), check_circular=False)
dumps, loads = Encoder().dumps, decoder({})
