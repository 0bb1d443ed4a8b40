"""Standard output for jobs, which may be ended at any moment and may print any amount."""

from __future__ import annotations

import io
import sys

_LINE_BUFFERED_WRITES = 10_000


class LineBufferedAtFirst(io.TextIOWrapper):
    """Flushes each line, so that a job keeps its last lines when it is ended at a limit.

    That makes printing several times slower, so a job that prints a lot goes back to an ordinary buffer.
    """

    def __init__(self) -> None:
        super().__init__(sys.stdout.buffer, sys.stdout.encoding, sys.stdout.errors, line_buffering=True)
        self.mode = "w"  # type: ignore[misc]
        self._writes = 0

    def write(self, text: str) -> int:
        self._writes += 1
        if self._writes == _LINE_BUFFERED_WRITES:
            self.reconfigure(line_buffering=False)
            vars(self)["write"] = super().write  # later calls no longer pass through here
        return super().write(text)
