"""The evaluator's end of the pipes to a program's process. Nothing that comes from there is trusted."""

import os
import select
from collections.abc import Callable
from time import perf_counter, thread_time
from typing import Any, NoReturn

from autoresearch_bench.sandbox.inside.apart import exceptions, workplace
from autoresearch_bench.sandbox.inside.apart.answers import AnswerDecoder
from autoresearch_bench.sandbox.inside.apart.arguments import ArgumentEncoder
from autoresearch_bench.sandbox.inside.apart.pipes import Pipes
from autoresearch_bench.sandbox.inside.protocol import CROSSED_TICK_S
from autoresearch_bench.sandbox.inside.results import EvaluatorResult

_WAKE_UP_S = 40e-6
"""What waking an idle core twice may take, beyond the CPU time."""
_GARBAGE = "The program wrote to a file descriptor that is not its own."


class Connection:
    """One process of the program. It ends when this is closed, or when the evaluator's process ends."""

    def __init__(
        self, stand_in: Callable[..., Any], refer: Callable[[Any], Any], pipes: Pipes | None = None
    ) -> None:
        """`stand_in` makes one from a program's description of its object, and `refer` describes one."""
        self._pipes = pipes or _connect()
        self._encoder = ArgumentEncoder(refer)
        self._handles = self._encoder.handles
        references = {"handle": self._handles.__getitem__, "object": lambda parts: stand_in(self, *parts)}
        self._decoder = AnswerDecoder(references)
        self._raised: dict[int | None, Exception] = {}
        self._crossed_s = 0.0
        self.is_open = True
        self.exchange_s = 0.0
        """The time from sending the last message until its reply was decoded."""

    def close(self) -> None:
        self.is_open = False
        self._pipes.close()

    def request(self, message: tuple[Any, ...]) -> Any:
        """Returns the program's answer, or raises its exception. Meanwhile it may use its handles.

        Threads must take turns.
        """
        try:
            reply = self._exchange(message)
            while reply[0] == "use":
                reply = self._exchange(self._serve(*reply[1:]))
        except BaseException:  # such as the evaluator's alarm. The program is still busy, so it must go.
            if self.is_open:
                self.close()
                workplace.note(workplace.RAISED)
            raise
        if reply[0] == "return":
            return reply[1]
        raise self._exception(message[0], *reply[1:])

    def _exchange(self, message: tuple[Any, ...]) -> list[Any]:
        started, cpu_before = perf_counter(), thread_time()
        body, buffers = self._encoder.dumps(message)
        sent = perf_counter()
        try:
            self._pipes.send(body, buffers)
            body, buffers = self._pipes.receive()
        except (EOFError, BrokenPipeError):  # The host learns why from the program's own job.
            self._fail("The program ended in the middle of a call.")
        except (ValueError, MemoryError):
            self._fail(_GARBAGE)
        try:
            reply: list[Any] = self._decoder.loads(body, buffers)
        except (ValueError, TypeError, LookupError, ArithmeticError, AttributeError, RecursionError):
            self._fail(_GARBAGE)
        self.exchange_s = perf_counter() - sent
        match reply:
            case ["return", _] | ["use", int(), str(), list(), dict()]:
                pass
            case ["raise", str(), str(), str(), "crashed" | "memory", str(), int() | None]:
                pass
            case _:
                self._fail(_GARBAGE)
        # The program could lie about its half of the crossing, so that is taken to equal ours.
        self._crossed_s += min(2 * (thread_time() - cpu_before) + _WAKE_UP_S, perf_counter() - started)
        if self._crossed_s > CROSSED_TICK_S:
            self._crossed_s = workplace.note_crossing(self._crossed_s)
        return reply

    def _fail(self, error: str) -> NoReturn:
        """Gives the evaluation the outcome `crashed`, whatever the evaluator goes on to do."""
        self.close()
        workplace.note(workplace.FAILED, error)
        raise RuntimeError(error) from None

    def _serve(self, number: int, name: str, args: list[Any], kwargs: dict[str, Any]) -> tuple[Any, ...]:
        """Reads an attribute of a handle's object, or applies an operator to it."""
        try:
            if name.startswith("__"):
                return "return", self._handles.operate(number, name, args, kwargs)
            return "return", self._handles.attribute(number, name)
        except Exception as error:
            return "raise", *exceptions.describe(error), self._remember(error)

    def _remember(self, error: Exception) -> int | None:
        """Numbers an exception of the evaluator's own code, so that it can come back as itself."""
        if isinstance(error, AttributeError | TypeError | LookupError | StopIteration):
            return None  # A program's misuse of a handle is its own failure.
        self._raised[len(self._raised)] = error
        return len(self._raised) - 1

    def _exception(
        self, asked: str, name: str, message: str, trace: str, outcome: str, failure: str, own: int | None
    ) -> BaseException:
        """Returns the exception to raise. `own` names one that the evaluator raised through the program."""
        if asked != "get" or name != "AttributeError":  # as from `hasattr`
            workplace.note(workplace.RAISED)
        if own in self._raised:
            return self._raised[own]
        error = exceptions.rebuild(name, message)
        error.add_note(trace)
        vars(error)["program_failure"] = EvaluatorResult(outcome, error=failure)
        if name == "SystemExit":
            workplace.note(workplace.FAILED if asked == "load" else workplace.EXITED, failure)
        return error


def _connect() -> Pipes:
    """Has the host start a program's process behind two new FIFOs."""
    origin = workplace.FROM_JOB if os.getpid() == os.getpgrp() else workplace.FROM_CHILD
    name = origin + os.urandom(8).hex()
    calls, answers = (workplace.path(f"{workplace.FOLDER}/{name}.{end}") for end in ("calls", "answers"))
    os.mkfifo(calls)
    os.mkfifo(answers)
    reading, placeholder = (os.open(fifo, os.O_RDONLY | os.O_NONBLOCK) for fifo in (answers, calls))
    writing = os.open(calls, os.O_WRONLY)  # It would wait without a reader.
    workplace.append(f"{workplace.FOLDER}/{workplace.REQUESTS}", f"{name}\n".encode())
    poll = select.poll()
    poll.register(reading)
    poll.poll()  # for the byte by which the host says that it has opened both
    os.read(reading, 1)
    os.close(placeholder)
    os.set_blocking(reading, True)
    return Pipes(reading, writing)
