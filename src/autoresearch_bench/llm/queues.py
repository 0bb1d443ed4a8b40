"""Priority queues in which tasks wait for a scarce resource, such as a server's slot."""

import asyncio
import heapq
import itertools
from collections.abc import Callable
from typing import Generic, TypeVar

from autoresearch_bench.core import Priority

T = TypeVar("T")


class WaitQueue(Generic[T]):
    """Hands out resources to waiting tasks, by priority and then in order of arrival.

    `take` claims a resource, or returns None if none is free. Call `serve` whenever one may have come free.
    """

    def __init__(self, take: Callable[[], T | None], give_back: Callable[[T], None]) -> None:
        self._take = take
        self._give_back = give_back
        self._waiters: list[tuple[Priority, int, asyncio.Future[T]]] = []
        self._arrivals = itertools.count()

    async def wait(self, priority: Priority) -> T:
        turn: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiters, (priority, next(self._arrivals), turn))
        self.serve()
        try:
            return await turn
        except asyncio.CancelledError:
            # It may have been served just before it was cancelled.
            if not turn.cancelled():
                self._give_back(turn.result())
            raise

    def serve(self) -> None:
        while self._waiters:
            turn = self._waiters[0][2]
            if not turn.cancelled():
                if (resource := self._take()) is None:
                    return
                turn.set_result(resource)
            heapq.heappop(self._waiters)


class Admission:
    """A semaphore that serves by priority, and whose limit may change: `room` returns the current one."""

    def __init__(self, room: Callable[[], int]) -> None:
        self._room = room
        self._inside = 0
        self._queue = WaitQueue(self._take, lambda _: self.leave())

    async def enter(self, priority: Priority) -> None:
        await self._queue.wait(priority)

    def leave(self) -> None:
        self._inside -= 1
        self._queue.serve()

    def _take(self) -> bool | None:
        if self._inside >= self._room():
            return None
        self._inside += 1
        return True
