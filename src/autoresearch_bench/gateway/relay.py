"""Carries requests from a gateway's HTTP server, on any node, to the run's session in the driver.

A node cannot call the driver. So the driver asks the `Relay` for its events, and sends the answers back.
Only plain data passes, in both directions.
"""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.requests import Request
from autoresearch_bench.gateway.session import GatewaySession


class Event(NamedTuple):
    """A call of one of the session's methods, or the news that the caller with this number hung up."""

    number: int
    kind: Literal["complete", "free_reply", "evaluate", "hang_up"]
    arguments: tuple[Any, ...] = ()


class Relay:
    """The server's `Backend`, on the framework's node."""

    def __init__(self, model_name: str) -> None:
        self.model_name = model_name
        self._numbers = itertools.count()
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._events: list[Event] = []
        self._has_events = asyncio.Event()

    async def complete(self, request: Request) -> list[Reply] | None:
        replies: list[Reply] | None = await self._ask(Event(next(self._numbers), "complete", (request,)))
        return replies

    async def free_reply(self) -> list[Reply] | None:
        replies: list[Reply] | None = await self._ask(Event(next(self._numbers), "free_reply"))
        return replies

    async def evaluate(self, code: str | dict[str, str]) -> dict[str, Any] | None:
        report: dict[str, Any] | None = await self._ask(Event(next(self._numbers), "evaluate", (code,)))
        return report

    async def take_events(self, timeout_s: float) -> list[Event]:
        """Returns the events since the last call, in order. It waits this long for the first."""
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._has_events.wait(), timeout_s)
        self._has_events.clear()
        events, self._events = self._events, []
        return events

    def answer(self, number: int, value: object) -> None:
        if (answer := self._answers.get(number)) and not answer.done():
            answer.set_result(value)

    async def _ask(self, event: Event) -> Any:
        self._answers[event.number] = answer = asyncio.get_running_loop().create_future()
        self._post(event)
        try:
            return await answer
        except asyncio.CancelledError:
            self._post(Event(event.number, "hang_up"))
            raise
        finally:
            del self._answers[event.number]

    def _post(self, event: Event) -> None:
        self._events.append(event)
        self._has_events.set()


class Dispatcher:
    """The driver's end: it hands a relay's events to the session, and calls `send` with each answer."""

    def __init__(self, session: GatewaySession, send: Callable[[int, object], Awaitable[None]]) -> None:
        self._session = session
        self._send = send
        self._tasks: dict[int, asyncio.Task[None]] = {}

    async def dispatch(self, events: Iterable[Event]) -> None:
        for event in events:
            if event.kind != "hang_up":
                self._tasks[event.number] = asyncio.create_task(self._serve(event))
            elif task := self._tasks.pop(event.number, None):
                task.cancel()
                await asyncio.wait([task])  # Only then does the session know the next request for a retry.

    async def close(self) -> None:
        for task in (tasks := list(self._tasks.values())):
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, event: Event) -> None:
        try:
            await self._send(event.number, await getattr(self._session, event.kind)(*event.arguments))
        except Exception as fault:
            self._session.fault = self._session.fault or fault
        finally:
            self._tasks.pop(event.number, None)
