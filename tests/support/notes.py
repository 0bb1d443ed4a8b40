"""Collects the notes that the package logs."""

import logging
from contextlib import contextmanager


@contextmanager
def collecting_notes(notes):
    handler, logger = logging.Handler(), logging.getLogger("autoresearch_bench")
    handler.emit = lambda record: notes.append(record.getMessage())
    logger.addHandler(handler)
    try:
        yield notes
    finally:
        logger.removeHandler(handler)
