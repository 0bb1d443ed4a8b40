"""Keeps large arrays on both sides, so that an argument that has not changed is not sent again."""

import mmap
import os
import weakref
from contextlib import suppress
from typing import Any

from autoresearch_bench.sandbox.inside.apart.pipes import Bytes
from autoresearch_bench.sandbox.inside.optional_numpy import np

SMALLEST = 2**14
_SLOTS = 8
_MAPPED = 2**18
"""From this size on, a private mapping is cheaper than a copy."""


class _Sent:
    def __init__(self, array: np.ndarray[Any, Any], slot: int) -> None:
        self.array, self.slot = weakref.ref(array), slot
        self.copy: bytearray | None = None
        """A bytearray, which compares by memcmp, where numpy goes item by item."""


class SentArrays:
    """The evaluator's side. An array is kept from its second call on, so one that is used once costs nothing.

    Nothing tells when an array is written to, so each call compares it with the copy.
    """

    def __init__(self) -> None:
        self._latest: dict[int, _Sent] = {}

    def offer(self, array: np.ndarray[Any, Any], data: Bytes) -> tuple[int | None, bool]:
        """Returns the slot in which the program keeps the array, if any, and whether it must be sent."""
        sent = self._latest.pop(id(array), None)
        if sent is None:
            is_full = len(self._latest) == _SLOTS
            slot = self._latest.pop(next(iter(self._latest))).slot if is_full else len(self._latest)
        elif sent.array() is array and (sent.copy is None or sent.copy == data.data):
            self._latest[id(array)], is_new = sent, sent.copy is None
            if is_new:
                sent.copy = bytearray(data.data)
            return sent.slot, is_new
        else:
            slot = sent.slot
        self._latest[id(array)] = _Sent(array, slot)
        return None, True


class ReceivedArrays:
    """The program's side. Each call gets a fresh copy, whatever the program did to the last."""

    def __init__(self) -> None:
        self._slots: dict[int, Bytes | int] = {}
        """The bytes, or the descriptor of a file that holds them."""

    def keep(self, slot: int, data: Bytes) -> None:
        if isinstance(earlier := self._slots.get(slot), int):
            os.close(earlier)
        self._slots[slot] = data
        if len(data) >= _MAPPED:
            import tempfile

            with suppress(OSError), tempfile.TemporaryFile() as file:  # The scratch folder may be full.
                file.write(data.data)
                file.flush()
                self._slots[slot] = os.dup(file.fileno())

    def copy(self, slot: int) -> Any:
        kept = self._slots[slot]
        return mmap.mmap(kept, 0, access=mmap.ACCESS_COPY) if isinstance(kept, int) else kept.copy()
