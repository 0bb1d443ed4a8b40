"""Reads the bodies of a run's requests, within limits on their size, their shape and their total."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from autoresearch_bench.config import MAX_DEPTH, is_too_deep
from autoresearch_bench.gateway.requests import BadRequest

MAX_REQUEST_MB = 32
MAX_HELD_MB = 64
MAX_VALUES = 2_000_000
"""Parsed, a value such as `{}` takes 25 times its bytes. No model's context holds this many."""


class BodyReader:
    """Holds at most `MAX_HELD_MB` of bodies at once. Further requests wait, unread, in their sockets."""

    def __init__(self) -> None:
        self._free = MAX_HELD_MB << 20
        self._turn = asyncio.Lock()
        self._released = asyncio.Event()

    @asynccontextmanager
    async def read(self, request: web.Request) -> AsyncIterator[dict[str, Any]]:
        """Yields the request's JSON object, which counts as held until the block ends."""
        declared = None if "Content-Encoding" in request.headers else request.content_length
        _check_size(declared or 0)
        held = MAX_REQUEST_MB << 20 if declared is None else declared
        async with self._turn:
            while held > self._free:
                self._released.clear()
                await self._released.wait()
            self._free -= held
        try:
            payload = bytearray()
            async for chunk in request.content.iter_any():
                payload += chunk
                _check_size(len(payload))
            self._release(held - len(payload))
            held, body = len(payload), _parse(payload)
            del payload
            yield body
        finally:
            self._release(held)

    def _release(self, size: int) -> None:
        self._free += size
        self._released.set()


def _check_size(size: int) -> None:
    if size > MAX_REQUEST_MB << 20:
        text = f"The body is larger than the limit of {MAX_REQUEST_MB} MB."
        raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_MB << 20, size, text=text)


def _parse(payload: bytearray) -> dict[str, Any]:
    if sum(map(payload.count, b",[{")) > MAX_VALUES:
        raise BadRequest(f"The body has more than the limit of {MAX_VALUES:,} commas and opening brackets.")
    try:
        body = json.loads(payload)
        # What no journal can hold must be found before it is paid for: NaN, or half a surrogate pair.
        json.dumps(body, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError) as error:
        raise BadRequest(f"The body is not strict JSON: {error}") from None
    if not isinstance(body, dict):
        raise BadRequest("The body should be a JSON object.")
    if is_too_deep(body):
        raise BadRequest(f"The body is nested deeper than the limit of {MAX_DEPTH} levels.")
    return body
