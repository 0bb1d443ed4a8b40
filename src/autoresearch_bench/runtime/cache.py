"""The user's cache folder, which concurrent launches share."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME", ""))
    return (base if base.is_absolute() else Path.home() / ".cache") / "autoresearch-bench"


@contextmanager
def cache_lock(entry: Path, activity: str) -> Iterator[None]:
    """Locks a cache entry against other processes. `activity` tells a user who must wait what for."""
    from filelock import FileLock, Timeout

    entry.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{entry}.lock")
    try:
        held = lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another launch that is %s.", activity)
        held = lock.acquire()
    with held:
        yield
