"""Shows how much of a known amount of work is done: a bar on a terminal, a line now and then in a pipe."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

logger = logging.getLogger(__name__)

_LINE_EVERY_S = 10.0


@contextmanager
def counting(label: str, total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call after each step. Progress goes to standard error."""
    with (_bar if sys.stderr.isatty() and total > 1 else _lines)(label, total) as advance:
        yield advance


@contextmanager
def _bar(label: str, total: int) -> Iterator[Callable[[], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

    columns = label, MofNCompleteColumn(), BarColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=Console(stderr=True), transient=True)
    task = bar.add_task(label, total=total)

    def advance() -> None:
        bar.start()  # Not earlier, when it would draw over a question to the user.
        bar.advance(task)

    try:
        yield advance
    finally:
        bar.stop()


@contextmanager
def _lines(label: str, total: int) -> Iterator[Callable[[], None]]:
    done, shown_at = 0, time.monotonic()

    def advance() -> None:
        nonlocal done, shown_at
        done += 1
        if done < total and time.monotonic() - shown_at >= _LINE_EVERY_S:
            shown_at = time.monotonic()
            logger.info(f"{label} {done} of {total}")

    yield advance
