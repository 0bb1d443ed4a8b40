"""Messages over a pair of pipes. A message is a body and the raw bytes of its arrays."""

import fcntl
import os
import struct
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from autoresearch_bench.sandbox.inside.optional_numpy import np
from autoresearch_bench.sandbox.inside.protocol import MB

Bytes = np.ndarray[Any, np.dtype[np.uint8]]

_HEADER = struct.Struct("<4sII")
_MARK = b"call"
_SIZE = struct.Struct("<Q")
_SMALL = 2**15


class Pipes:
    def __init__(self, reading: int, writing: int) -> None:
        self._reader = open(reading, "rb", closefd=False)  # noqa: SIM115
        self._descriptors, self._writing, self._widened = (reading, writing), writing, False

    def close(self) -> None:
        for descriptor in self._descriptors:
            os.close(descriptor)
        self._descriptors = ()  # type: ignore[assignment]

    def send(self, body: bytes, buffers: Sequence[Bytes] = ()) -> None:
        pending = _HEADER.pack(_MARK, len(body), len(buffers)) + body
        for buffer in buffers:
            pending += _SIZE.pack(len(buffer))
            if len(pending) + len(buffer) < _SMALL:
                pending += buffer.data
            else:
                self._write(pending)
                self._write(buffer.data)
                pending = b""
        self._write(pending)

    def receive(self) -> tuple[bytes, list[Bytes]]:
        """Raises EOFError if the other end has closed, and ValueError for what is no message."""
        header = self._reader.read(_HEADER.size)
        if len(header) < _HEADER.size:
            raise EOFError
        mark, size, count = _HEADER.unpack(header)
        if mark != _MARK:
            raise ValueError("not a message")
        body = self._read(size)
        return body, [self._read_buffer() for _ in range(count)] if count else []

    def _read(self, size: int) -> bytes:
        data = self._reader.read(size)
        if len(data) < size:
            raise EOFError
        return data

    def _read_buffer(self) -> Bytes:
        buffer = np.empty(_SIZE.unpack(self._read(_SIZE.size))[0], np.uint8)
        if self._reader.readinto(buffer.data) < len(buffer):
            raise EOFError
        return buffer

    def _write(self, data: bytes | memoryview) -> None:
        if len(data) > MB and not self._widened:
            self._widened = True
            with suppress(OSError, AttributeError):  # Fewer switches between the two processes.
                fcntl.fcntl(self._writing, fcntl.F_SETPIPE_SZ, MB // 4)
        while data and (written := os.write(self._writing, data)) < len(data):
            data = memoryview(data)[written:]


def bytes_of(array: np.ndarray[Any, Any]) -> tuple[Bytes, Any]:
    """Returns an array's bytes, without a copy if they are contiguous, and their order."""
    order: Any = "F" if array.flags.fnc else "C"
    return array.ravel(order).view(np.uint8), order
