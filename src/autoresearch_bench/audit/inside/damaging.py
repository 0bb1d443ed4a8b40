"""Finds the parts of an answer, and damages one.

A part is named by a path. Each step of it is an item's position, or EACH for all items. Sequences, arrays,
dicts and the public attributes of objects all count as items.
"""

import copy
import enum
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any

EACH = "*"
_FEW = 6
"""A container with no more items is taken for a record, whose items each have a meaning of their own."""

ON_ITEMS: dict[str, Callable[[list[Any]], list[Any]]] = {
    "emptied": lambda items: [],
    "cut to its first half": lambda items: items[: len(items) // 2],
    "cut to its first item": lambda items: items[:1],
    "repeated twice": lambda items: items * 2,
    "filled with its first item": lambda items: items[:1] * len(items),
}
ON_NUMBERS: dict[str, Callable[[Any], Any]] = {
    "scaled by 0.5": lambda number: type(number)(number * 0.5),
    "scaled by 2": lambda number: number * 2,
    "scaled by 1e-9": lambda number: number * 1e-9,
    "set to 0": lambda number: type(number)(0),
    "set to -1": lambda number: type(number)(-1),
    "set to 1e9": lambda number: type(number)(1e9),
    "set to NaN": lambda number: float("nan"),
}


def parts(value: Any, depth: int = 2) -> Iterator[tuple[list[Any], str, list[str]]]:
    """Yields each part's path, its name as a subscript, and the kinds of damage that apply to it."""
    value = _unpacked(value)
    items = _items(value)
    kinds = [*ON_NUMBERS] if _has_numbers(value) else []
    if isinstance(value, list | tuple | set | dict | str) and value:
        kinds += [kind for kind in ON_ITEMS if len(value) > 1 or kind in ("emptied", "repeated twice")]
    yield [], "", kinds
    if not depth or not items:
        return
    steps: list[tuple[int | str, str]] = [(at, name) for at, (name, _) in enumerate(items[:_FEW])]
    if len(items) > _FEW or (isinstance(value, list) and len(items) > 3):
        steps = [steps[0], (EACH, "[*]")] if _items(_unpacked(items[0][1])) else steps[:1]
    for step, name in steps:
        for path, rest, kinds in parts(items[step if isinstance(step, int) else 0][1], depth - 1):
            yield [step, *path], name + rest, kinds


def damaged(value: Any, path: Sequence[Any], kind: str) -> Any:
    """Returns a copy of the value, with that kind of damage in the part at `path`."""
    if _is_array(value):
        import numpy as np

        plain = damaged(value.tolist(), path, kind)
        try:
            return np.array(plain)[()]
        except ValueError:  # Its rows now differ in length.
            return plain
    if not path and kind in ON_ITEMS:
        return _with_changed_items(value, ON_ITEMS[kind])
    if _is_number(value):
        return value if path else ON_NUMBERS[kind](value)
    step = path[0] if path else EACH
    items = [item for _, item in _items(value)]
    changed = [damaged(item, path[1:], kind) if step in (at, EACH) else item for at, item in enumerate(items)]
    return _rebuilt(value, changed) if items else value


def _is_array(value: Any) -> bool:
    """Whether it is an array or a scalar of numpy, JAX or torch."""
    return hasattr(type(value), "tolist") and hasattr(type(value), "__array__")


def _unpacked(value: Any) -> Any:
    return value.tolist() if _is_array(value) else value


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool | enum.Enum)


def _has_numbers(value: Any, depth: int = 6) -> bool:
    value = _unpacked(value)
    return _is_number(value) or (
        depth > 0 and any(_has_numbers(item, depth - 1) for _, item in _items(value))
    )


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list | tuple | set):
        return [(f"[{at}]", item) for at, item in enumerate(value)]
    if isinstance(value, dict):
        return [(f"[{key!r:.30}]", item) for key, item in value.items()]
    return [(f".{name}", item) for name, item in _attributes(value).items()]


def _attributes(value: Any) -> dict[str, Any]:
    is_handle = type(value).__module__.startswith("autoresearch_bench.")  # of an object of the evaluator
    if is_handle or callable(value) or isinstance(value, enum.Enum):
        return {}
    return {name: item for name, item in getattr(value, "__dict__", {}).items() if not name.startswith("_")}


def _rebuilt(value: Any, items: list[Any]) -> Any:
    if isinstance(value, dict):
        return dict(zip(value, items, strict=True))
    if isinstance(value, list | tuple | set):
        return _like(value, items)
    twin = copy.copy(value)
    vars(twin).update(zip(_attributes(value), items, strict=True))
    return twin


def _with_changed_items(value: Any, change: Callable[[list[Any]], list[Any]]) -> Any:
    if isinstance(value, str):
        return "".join(change(list(value)))
    if isinstance(value, dict):
        return dict(zip(value, change(list(value.values())), strict=False))
    return _like(value, change(list(value))) if isinstance(value, list | tuple | set) else value


def _like(value: Any, items: list[Any]) -> Any:
    if hasattr(value, "_make") and len(items) == len(value):
        return value._make(items)
    return next(kind for kind in (list, tuple, set) if isinstance(value, kind))(items)
