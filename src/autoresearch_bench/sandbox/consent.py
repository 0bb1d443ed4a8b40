"""Asks at a terminal whether to run code that this machine cannot confine, and remembers the answer."""

import logging
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from autoresearch_bench.runtime import cache_folder
from autoresearch_bench.sandbox.guards import REQUIRED_GUARDS, refusal
from autoresearch_bench.sandbox.sandbox import Sandbox

logger = logging.getLogger(__name__)

_ANSWERS = {"y": "yes", "yes": "yes", "n": "no", "no": "no"}


def has_consent(subject: str, missing: Sequence[str]) -> bool:
    """Whether the user lets `subject`, "programs" or "agents", run on this machine without these guards."""
    # A cluster's machines share a home folder, and an answer holds for one of them.
    record = cache_folder() / "consent" / "-".join([socket.gethostname(), subject, "without", *missing])
    with suppress(OSError):
        if answer := _ANSWERS.get(record.read_text(errors="replace").strip()):
            logger.warning(
                f"You said {answer} to running {subject} unconfined. To be asked again, delete {record}."
            )
            return answer == "yes"
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return False
    risks = ", and ".join(REQUIRED_GUARDS[guard] for guard in missing)
    question = f"This machine cannot confine {subject}, so code that a model wrote could {risks}."
    print(f"{question}\nRun them all the same? [y/N] ", end="", file=sys.stderr, flush=True)
    if answer := _ANSWERS.get(sys.stdin.readline().strip().lower()):
        _remember(record, answer)
    return answer == "yes"


def _remember(record: Path, answer: str) -> None:
    try:
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(f"{answer}\n")
    except OSError as error:
        logger.warning(f"Your answer cannot be kept in {record}: {error.strerror}.")


@contextmanager
def local_sandbox(allow_unconfined: bool) -> Iterator[Sandbox]:
    """Opens a sandbox on this machine, if it has the required guards or the user's consent."""
    with Sandbox(allow_unconfined=allow_unconfined) as sandbox:
        missing = sandbox.missing_guards()
        if not allow_unconfined and (required := [guard for guard in REQUIRED_GUARDS if guard in missing]):
            if not has_consent("programs", required):
                raise refusal(required)
            sandbox.allow_unconfined = True
        for guard, consequence in missing.items():
            logger.warning(f"This system lacks the guard {guard}: {consequence}")
        yield sandbox
