"""Runs coroutines side by side. It stands in for `asyncio.TaskGroup`, which Python 3.10 lacks."""

import asyncio
from collections.abc import Awaitable, Iterable

from autoresearch_bench.core import T


async def gather_or_cancel(work: Iterable[Awaitable[T]]) -> list[T]:
    """Awaits all the work. The first failure cancels the rest, so none of it has an effect afterwards."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
