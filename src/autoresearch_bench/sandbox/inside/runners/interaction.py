"""The evaluator's side of an interactive problem: its function talks to the program about one input."""

import os
import sys
from typing import BinaryIO

from autoresearch_bench.sandbox.inside import serialization
from autoresearch_bench.sandbox.inside.jobs import Interact, Job
from autoresearch_bench.sandbox.inside.protocol import EVALUATOR_FILE, MAX_ANSWER_MB, MB
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.inside.runners import errors, loading, shell


class RunningProgram:
    """What an interactor has of the program: the pipes to its standard input and from its standard output."""

    def __init__(self, stdin: BinaryIO, stdout: BinaryIO) -> None:
        self.stdin, self.stdout = stdin, stdout

    def send(self, line: object) -> None:
        """Writes a line. Raises BrokenPipeError if the program has ended."""
        self.stdin.write(f"{line}\n".encode())
        self.stdin.flush()

    def receive(self) -> str:
        """Reads a line, without its end. Raises EOFError if the program has ended."""
        if line := self.stdout.readline(MAX_ANSWER_MB * MB):
            return line.decode(errors="replace").rstrip("\r\n")
        raise EOFError


def interact(task: Interact, job: Job, channel: int) -> bytes | EvaluatorResult:
    reading, writing = shell.receive_pipes(channel)
    program = RunningProgram(os.fdopen(writing, "wb"), os.fdopen(reading, "rb"))
    try:
        loading.load_evaluator(task, job.folder)
        function = loading.function_of(sys.modules["evaluator"], task.function_name, EVALUATOR_FILE)
        output = loading.call(function, (program, serialization.loads(task.instance)), task.parameters)
        return serialization.dumps(output)
    except (EOFError, BrokenPipeError):
        return b""
    except serialization.NotPlainError as error:
        return EvaluatorResult("invalid", error=f"The interactor's result {error}. Return plain data.")
    except BaseException as error:
        return EvaluatorResult("invalid", error=f"The interactor raised {errors.describe(error)}")
