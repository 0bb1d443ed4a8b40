"""Carries the state of numpy's global generator with each call, so that both sides draw from one sequence."""

from typing import Any

from autoresearch_bench.sandbox.inside.apart.connection import Connection
from autoresearch_bench.sandbox.inside.optional_numpy import np

_WORDS = 624


class DrawingConnection(Connection):
    def request(self, message: tuple[Any, ...]) -> Any:
        if message[0] != "call":
            return super().request(message)
        match super().request(("drawing_call", np.random.get_state(), *message[1:])):
            # numpy does not check the position, and would read memory beyond the words.
            case [result, np.ndarray() as words, int(position), 0 | 1 as has_normal, float(normal)] if (
                words.shape == (_WORDS,) and words.dtype == np.uint32 and 0 <= position <= _WORDS
            ):
                state: Any = "MT19937", words.tolist(), position, has_normal, normal
                np.random.set_state(state)
            case _:
                self._fail("The program replaced numpy's global generator.")
        return result
