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

import numpy as np

_SCALARS = frozenset({type(None), bool, int, float, str})
_COLLECTIONS = (tuple, set, frozenset, deque)


class NotPlainError(Exception):
    pass


def dumps(value: object) -> bytes:
    try:
        return _ENCODER.encode(_encode(value)).encode()
    except RecursionError:
        raise NotPlainError("contains itself, or is nested too deeply") from None


def loads(data: bytes) -> Any:
    return _DECODER.decode(data.decode())


def _encode_all(items: Iterable[Any]) -> list[Any]:
    values = list(items)
    return values if _SCALARS.issuperset(map(type, values)) else [_encode(value) for value in values]


def _encode(value: Any) -> Any:
    if type(value) in _SCALARS:
        return value
    if isinstance(value, list):
        return _encode_all(value)
    if isinstance(value, np.ndarray):
        return _encode_array(np.asarray(value))
    if isinstance(value, np.generic):
        return {"scalar": _encode_array(np.asarray(value))}
    if isinstance(value, dict):
        return {"dict": [_encode_all(value), _encode_all(value.values())]}
    for kind in _COLLECTIONS:
        if isinstance(value, kind):
            return {kind.__name__: _encode_all(value)}
    if isinstance(value, int | float | str):  # a subclass, which JSON writes as its base
        return value
    if isinstance(value, complex):
        return {"complex": [value.real, value.imag]}
    if isinstance(value, range):
        return {"range": [value.start, value.stop, value.step]}
    if isinstance(value, bytes | bytearray):
        return {"bytes" if isinstance(value, bytes) else "bytearray": _text(value)}
    if isinstance(value, _loaded_class("fractions", "Fraction")):
        return {"fraction": [int(value.numerator), int(value.denominator)]}
    if isinstance(value, _loaded_class("decimal", "Decimal")):
        return {"decimal": str(value)}
    raise NotPlainError(f"holds a value of type {type(value).__name__}")


def _loaded_class(module: str, name: str) -> Any:
    return getattr(sys.modules.get(module), name, ())


def _text(data: bytes | bytearray) -> str:
    return b2a_base64(data, newline=False).decode()


def _encode_array(array: np.ndarray[Any, Any]) -> dict[str, Any]:
    if array.dtype.kind == "O":
        return {"objects": [array.shape, _encode_all(array.flat)]}
    if array.dtype.hasobject:
        raise NotPlainError(f"holds an array of dtype {array.dtype}")
    dtype = _encode(array.dtype.descr) if array.dtype.names else array.dtype.str
    return {"array": [array.shape, dtype, _text(array.tobytes())]}


def _decode_array(shape: list[int], description: Any, text: str) -> Any:
    dtype = np.lib.format.descr_to_dtype(description)
    if dtype.hasobject:  # the bytes would be taken for pointers
        raise ValueError("raw bytes cannot hold objects")
    return np.ndarray(shape, dtype, buffer=bytearray(a2b_base64(text)))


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


def _decode_tagged(pairs: list[tuple[str, Any]]) -> Any:
    ((tag, contents),) = pairs
    return _TAGS[tag](contents)


_ENCODER = json.JSONEncoder(separators=(",", ":"), check_circular=False)
_DECODER = json.JSONDecoder(object_pairs_hook=_decode_tagged)
