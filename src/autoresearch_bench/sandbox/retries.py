"""Runs a job again when the machine may have ended it: it lacked its cores, or a signal came."""

import math
import re
import signal
from collections.abc import Callable
from dataclasses import dataclass

from autoresearch_bench.sandbox.forkserver import FinishedJob
from autoresearch_bench.sandbox.inside import protocol
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.pairing import Notes

MAX_TRIES = 3
# Cores differ in speed by more than the rest, so a limit cannot be meant more exactly.
_FAIR_SHARE = 0.8
# What schedulers, users and the kernel's memory killer send. The others follow from what a program does.
_SENT_SIGNALS = ["SIGKILL", "SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGXCPU"]
_SENT_NUMBERS = [signal.Signals[name] for name in _SENT_SIGNALS]
# A shell reports the signal that ended its child as 128 more than its number.
SIGNALLED_CODES = {code for number in _SENT_NUMBERS for code in (-number, 128 + number)}
# Evaluators, pools and compilers start processes of their own, and set limits of their own. All that we
# learn of those is the error. These are the words of Python's library, of shells and of GCC.
_CHILD_SIGNALLED = re.compile(
    r"SIGKILL|SIGTERM|Killed|Terminated|terminated abruptly|(code|status):? -(9|15)\b"
)
_OWN_TIMEOUT = re.compile(r"timed? ?out", re.IGNORECASE)


@dataclass(frozen=True)
class JobResult:
    """One run of a job: how it ended, and what is needed to tell whether the machine disturbed it."""

    finished: FinishedJob
    value: bytes | EvaluatorResult
    """Its encoded output, or else its score or failure."""
    printed: str
    guards: tuple[str, ...]
    timeout_s: float
    cpus: float
    is_timed: bool
    """Whether its `seconds` go into the score."""
    notes: Notes
    blames_evaluator: bool = False
    """Whether an interactor failed, and not the program that it talked to."""

    @property
    def starved(self) -> bool:
        """Whether it reached a time limit, or was timed, without having had that time."""
        gave_timed_answer = self.is_timed and (isinstance(self.value, bytes) or self.value.score is not None)
        if self.finished.limit_hit == protocol.TIME_LIMIT:
            allowed_s = self.timeout_s
        elif gave_timed_answer or _OWN_TIMEOUT.search(f"{self._error} {self._feedback}"):
            allowed_s = self.finished.seconds
        else:
            return False
        # Whoever reserves part of a core has agreed to wait for the rest.
        reserved = self.cpus / math.ceil(self.cpus)
        return self.finished.seconds - self.finished.waited_s < _FAIR_SHARE * reserved * allowed_s

    @property
    def signalled(self) -> bool:
        if self.finished.limit_hit:
            return False
        return self.finished.exit_code in SIGNALLED_CODES or bool(_CHILD_SIGNALLED.search(self._error))

    @property
    def _error(self) -> str:
        if isinstance(self.value, bytes):
            return ""
        # OpenEvolve's evaluators may give partial credit, and put the error among their metrics.
        return self.value.error or str((self.value.metrics or {}).get("error", ""))

    @property
    def _feedback(self) -> str:
        """A cascade keeps the score of its earlier stages, and reports the failure of a later one here."""
        return "" if isinstance(self.value, bytes) else self.value.feedback or ""


def run_with_retries(run: Callable[[], JobResult]) -> JobResult:
    """Returns the first result that was neither starved nor signalled, or else the last.

    A parent cannot see who signalled its child. But a signal that ends every try is the program's own.
    """
    for _ in range(MAX_TRIES):
        latest = run()
        if not (latest.signalled or latest.starved):
            break
    return latest
