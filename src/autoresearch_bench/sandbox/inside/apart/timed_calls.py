"""Times calls on the caller's side, from the input's first byte until the answer is whole and decoded."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.apart.connection import Connection
from autoresearch_bench.sandbox.inside.apart.pipes import Pipes
from autoresearch_bench.sandbox.inside.apart.program_process import ProgramProcess

METHOD = "solve"
"""What is timed if the program has a class in place of a function."""


class NotDataError(Exception):
    """An input or an answer holds an object, which could do its work after the clock has stopped."""


class OutOfTime(BaseException):
    """A solver has used up its time limit."""


class TimedSolver(Connection):
    """The program's process, or another behind `pipes`. Loading and constructing are not timed.

    All requests together may take `limit_s`, if there is one. The time between them is the evaluator's.
    """

    def __init__(self, pipes: Pipes | None = None, limit_s: float | None = None) -> None:
        super().__init__(self._note_object, lambda _: None, pipes)
        self._left_s = limit_s
        self._objects: list[str] = []
        self._target: tuple[int, tuple[str, ...]] = 0, ()

    def request(self, message: tuple[Any, ...]) -> Any:
        if self._left_s is None:
            return super().request(message)
        earlier = signal.signal(signal.SIGALRM, _raise_out_of_time)
        signal.setitimer(signal.ITIMER_REAL, max(self._left_s, 1e-6))  # Zero would switch it off.
        try:
            return super().request(message)
        finally:
            self._left_s = signal.setitimer(signal.ITIMER_REAL, 0)[0]
            signal.signal(signal.SIGALRM, earlier)

    def load(self, name: str) -> None:
        module = self.request(("load", {}))
        self._target = module, (name,)
        if self.request(("get", *self._target)) == [True, True]:
            self._target = self.request(("call", *self._target, (), {}, [])), (METHOD,)

    def solve(self, instance: Any) -> tuple[Any, float]:
        """Returns the answer, and the seconds that it took."""
        self._objects.clear()
        answer = self.request(("call", *self._target, (instance,), {}, []))
        if self._objects:
            raise NotDataError(f"The answer holds a {self._objects[0]:.80}. It must be plain data.")
        return answer, self.exchange_s

    def _note_object(self, connection: Connection, number: int, kind: str, *_: Any) -> int:
        self._objects.append(str(kind))
        return number

    def _serve(self, *_: Any) -> NoReturn:
        raise NotDataError("The input holds an object of the evaluator. It must be plain data.")


def _raise_out_of_time(*_: object) -> NoReturn:
    raise OutOfTime


class _ReferenceProcess(ProgramProcess):
    """Serves a function of the evaluator in place of a program, and adds up the time spent inside it."""

    def __init__(self, pipes: Pipes, function: Callable[[Any], Any]) -> None:
        super().__init__(pipes, "", "")
        self._function, self._worked_s = function, list[float]()

    def _on_load(self, preset: dict[str, Any]) -> int:
        return self._number(self)

    def _on_worked(self) -> list[float]:
        return self._worked_s

    def solve(self, instance: Any) -> Any:
        started = perf_counter()
        answer = self._function(instance)
        self._worked_s.append(perf_counter() - started)
        return answer


@contextmanager
def reference_solver(function: Callable[[Any], Any]) -> Iterator[TimedSolver]:
    """Runs the function in a fork, so that its inputs and answers pay for crossing as a program's do."""
    calls, answers = os.pipe(), os.pipe()
    ours, theirs = (answers[0], calls[1]), (calls[0], answers[1])
    if (pid := os.fork()) == 0:
        try:
            Pipes(*ours).close()
            _ReferenceProcess(Pipes(*theirs), function).serve()
        finally:
            os._exit(0)
    Pipes(*theirs).close()
    solver = TimedSolver(Pipes(*ours))
    try:
        solver.load(METHOD)
        yield solver
    finally:
        solver.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
