"""Copies a program's changes to an argument back into the evaluator's object."""

from collections import deque
from typing import Any

from autoresearch_bench.sandbox.inside.optional_numpy import np

CHANGEABLE = (list, dict, set, deque, bytearray, np.ndarray, tuple)
"""A tuple may hold any of the others."""


def is_resized(argument: Any, changed: Any) -> bool:
    """Says whether a container, or one that it holds under the same key, has another length."""
    if isinstance(argument, np.ndarray):
        return not isinstance(changed, np.ndarray) or argument.shape != changed.shape
    if not isinstance(argument, CHANGEABLE):
        return False
    if not isinstance(changed, CHANGEABLE) or isinstance(changed, np.ndarray):
        return True
    return len(argument) != len(changed) or any(is_resized(*pair) for pair in _pairs(argument, changed))


def copy_back(argument: Any, changed: Any) -> Any:
    """Gives the argument the contents of `changed`, and returns it. Another type is returned as it is."""
    if not (isinstance(argument, CHANGEABLE) and isinstance(argument, type(changed))):
        return changed
    if isinstance(argument, np.ndarray):
        if argument.shape != changed.shape or argument.dtype != changed.dtype or not argument.flags.writeable:
            return changed
        argument[...] = changed
    elif isinstance(argument, tuple):
        for pair in _pairs(argument, changed):
            copy_back(*pair)
    elif isinstance(argument, dict):
        merged = {key: copy_back(argument.get(key), value) for key, value in changed.items()}
        argument.clear()
        for key, value in merged.items():  # A Counter's `update` would add.
            argument[key] = value
    else:  # A list's items may have moved, so they are replaced.
        argument.clear()
        (argument.update if isinstance(argument, set) else argument.extend)(changed)
    return argument


def _pairs(argument: Any, changed: Any) -> list[tuple[Any, Any]]:
    if isinstance(argument, dict) and isinstance(changed, dict):
        return [(value, changed.get(key)) for key, value in argument.items()]
    if isinstance(argument, tuple) and isinstance(changed, tuple):
        return list(zip(argument, changed, strict=False))
    return []
