"""Runs an interactor and a program as two jobs at once, which share nothing but a pipe in each direction."""

import os
import signal
import socket
from contextlib import suppress

from autoresearch_bench.sandbox.forkserver import RunningJob
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.pairing import EndedJob, PlannedJob

_LEFT_EARLY = EvaluatorResult("invalid", error="The program ended before the interaction did.")
_WENT_ON = EvaluatorResult(
    "crashed", error="The program went on writing after the interactor had ended, as it does at a wrong move."
)


def run_interaction(interactor: PlannedJob, program: PlannedJob, keep: str) -> EndedJob:
    """Returns the interactor's output, unless either side failed. The time is the program's.

    A program ends at its limit at the latest, and its interactor then finds the pipes closed. So an
    interactor that reaches its own, longer limit was not waiting for the program.
    """
    _ = interactor.server.guards, program.server.guards  # A server's start is not on the program's clock.
    with interactor.start() as asking, program.start() as answering:
        _connect(asking, answering)
        answered = program.read(answering.wait(keep, asking.readers))
        asking.release()
        asked = interactor.read(asking.wait())
    own, other = answered.finished, asked.finished
    # The program also lost the time for which its interactor waited for a core.
    finished = own._replace(
        cpu_s=own.cpu_s + other.cpu_s, waited_s=min(own.waited_s + other.waited_s, own.seconds)
    )
    if isinstance(asked.value, EvaluatorResult):
        failure = asked.value._replace(outcome="invalid")  # The other outcomes would blame the program.
        return answered._replace(
            finished=other._replace(cpu_s=finished.cpu_s), value=failure, blames_evaluator=True
        )
    if own.exit_code in (-signal.SIGPIPE, 128 + signal.SIGPIPE):
        return answered._replace(finished=finished, value=_WENT_ON)
    has_failed = isinstance(answered.value, EvaluatorResult)
    return answered._replace(
        finished=finished, value=answered.value if has_failed else asked.value or _LEFT_EARLY
    )


def _connect(one: RunningJob, other: RunningJob) -> None:
    there, back = os.pipe(), os.pipe()
    try:
        for job, ends in (one, [back[0], there[1]]), (other, [there[0], back[1]]):
            with suppress(ConnectionError):  # If a job has ended, the other finds the pipes closed.
                socket.send_fds(job.channel, [b"."], ends)
    finally:
        for descriptor in *there, *back:
            os.close(descriptor)
