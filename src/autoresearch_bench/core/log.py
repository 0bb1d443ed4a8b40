"""Shows the package's log, which holds its notes to the user, on standard error."""

import logging
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from autoresearch_bench.core.terminal import plain


class _StderrHandler(logging.Handler):
    """Writes to whatever `sys.stderr` is now, which the live table and notebooks replace."""

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # A reader that has left, as `head` does, must not stop paid work.
            print(plain(record.getMessage()), file=sys.stderr, flush=True)


def log_to_stderr() -> None:
    """Sends the `autoresearch_bench` logger to standard error, unless the caller has given it a handler."""
    logger = logging.getLogger("autoresearch_bench")
    if not logger.handlers:
        logger.addHandler(_StderrHandler())
        logger.setLevel(logger.level or logging.INFO)
        logger.propagate = False


@contextmanager
def warning_once() -> Iterator[None]:
    """Drops each warning that repeats an earlier one, as when many runs have the same cause."""
    first: dict[str, logging.LogRecord] = {}

    def is_new(record: logging.LogRecord) -> bool:
        return record.levelno != logging.WARNING or first.setdefault(record.getMessage(), record) is record

    with ExitStack() as stack:
        for handler in logging.getLogger("autoresearch_bench").handlers:
            handler.addFilter(is_new)
            stack.callback(handler.removeFilter, is_new)
        yield
