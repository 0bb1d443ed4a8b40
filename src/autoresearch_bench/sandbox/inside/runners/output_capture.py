"""Keeps the end of what an evaluator prints from Python, since some report a failure in no other way."""

import re
import sys
from typing import Any, TextIO

_KEPT = 2**20
"""Enough for a result that is printed as JSON."""
_QUOTED = 300
"""A prompt shows the first 400 characters of an error, and a crash's cause is in the last line."""
_STAND_IN_FRAME = r'  File ".*/inside/apart/.*\n(    .*\n)*'


class OutputCapture:
    """Records stdout and stderr until the job ends. What is printed still goes where it went before."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._size = 0
        sys.stdout, sys.stderr = _Tee(sys.stdout, self), _Tee(sys.stderr, self)

    def add(self, text: str) -> None:
        self._pieces.append(text)
        self._size += len(text)
        if self._size > 2 * _KEPT:
            self._pieces, self._size = [self.text[-_KEPT:]], _KEPT

    @property
    def text(self) -> str:
        return "".join(self._pieces)

    def last_lines(self) -> str:
        """Returns the last few lines, and cuts one only if it is too long by itself."""
        text = re.sub(_STAND_IN_FRAME, "", self.text[-_KEPT // 100 :]).strip()
        return text if len(text) <= _QUOTED else text[-_QUOTED:].split("\n", 1)[-1]


class _Tee:
    def __init__(self, stream: TextIO, printed: OutputCapture) -> None:
        self._stream, self._printed = stream, printed

    def write(self, text: str) -> int:
        written = self._stream.write(text)
        self._printed.add(text)
        return written

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
