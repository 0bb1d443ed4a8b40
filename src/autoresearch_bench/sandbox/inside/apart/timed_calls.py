"""Times calls on the caller's side, from the input's first byte until the answer is whole and decoded."""

import os
import resource
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import perf_counter, process_time, thread_time
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.apart.connection import Connection
from autoresearch_bench.sandbox.inside.apart.pipes import Pipes
from autoresearch_bench.sandbox.inside.apart.program_process import ProgramProcess

METHOD = "solve"
"""What is timed if the program has a class in place of a function."""
_SLACK, _WAKE_UP_S = 1.1, 1e-3
"""On an idle machine, a call takes no longer than its CPU time times the first, plus the second."""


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


class ReferenceSolver(TimedSolver):
    """The process of the evaluator's reference, whose own reports can be trusted."""

    def time(self, instance: Any) -> tuple[float, float]:
        """Returns the seconds that a call takes, and the share of them that goes to crossing.

        Waiting for a core is left out, since a busy machine may lower a score but must not raise one. That
        cannot be told from other waiting, so a reference that sleeps or blocks keeps its wall-clock time.
        """
        cpu_before = self.request(("cpu",)) + thread_time()
        seconds = self.solve(instance)[1]
        cpu_s = thread_time() + self.request(("cpu",)) - cpu_before
        worked_s, has_blocked = self.request(("last_call",))
        fair_s = seconds if has_blocked else min(seconds, _SLACK * cpu_s + _WAKE_UP_S)
        return fair_s, 1 - worked_s / seconds


class _ReferenceProcess(ProgramProcess):
    """Serves a function of the evaluator in place of a program, and reports how its calls went."""

    def __init__(self, pipes: Pipes, function: Callable[[Any], Any]) -> None:
        super().__init__(pipes, "", "")
        self._function, self._last_call = function, (0.0, False)

    def _on_load(self, preset: dict[str, Any]) -> int:
        return self._number(self)

    def _on_cpu(self) -> float:
        return process_time()

    def _on_last_call(self) -> tuple[float, bool]:
        return self._last_call

    def solve(self, instance: Any) -> Any:
        started, blocked = perf_counter(), _times_blocked()
        answer = self._function(instance)
        self._last_call = perf_counter() - started, _times_blocked() > blocked
        return answer


def _times_blocked() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw


@contextmanager
def reference_solver(function: Callable[[Any], Any]) -> Iterator[ReferenceSolver]:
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
    solver = ReferenceSolver(Pipes(*ours))
    try:
        solver.load(METHOD)
        yield solver
    finally:
        solver.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
