"""Answers one request for a reply over HTTP, and keeps its stream from falling silent meanwhile."""

import asyncio
import json
import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aiohttp import web

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis import responses
from autoresearch_bench.gateway.apis.protocol import Api
from autoresearch_bench.gateway.requests import Request

PULSE_S = 10.0
"""The longest silence of a stream. An error that comes sooner still has its HTTP status."""
_BYTES_PER_TOKEN = 4


class Call:
    """The HTTP side of one request. `keep_alive` while it waits, then `finish` it, and always `close` it."""

    def __init__(self, http: web.Request, api: Api, model: str) -> None:
        self._http = http
        self._api = api
        self._model = model
        self._stream = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        self._pulses: asyncio.Task[None] | None = None

    def keep_alive(self, request: Request) -> None:
        if request.get("stream"):
            api, model = self._api, self._model
            self._pulses = asyncio.create_task(
                self._pulse(api.opening(request, model), api.pulse(request, model))
            )

    async def finish(self, request: Request, replies: list[Reply]) -> web.StreamResponse:
        self.close()
        api, model, has_begun = self._api, self._model, self._stream.prepared
        if answered := [reply for reply in replies if reply.error is None]:
            if not request.get("stream"):
                return web.json_response(api.answer(request, answered, model))
            text = "".join(api.events(request, answered, model))
        else:
            is_too_long = replies[0].finish_reason == "context_overflow"
            cause = str(replies[0].error), "context_length_exceeded" if is_too_long else "refused"
            # OpenAI reports a full context inside a stream of Responses, and Codex looks for it only there.
            if not has_begun and not (is_too_long and request.get("stream") and api is responses):
                return web.json_response(api.error(*cause), status=400)
            text = api.error_event(request, *cause)
        if not has_begun:
            return web.Response(text=api.opening(request, model) + text, content_type="text/event-stream")
        await self._stream.write(text.encode())
        return self._stream

    def close(self) -> None:
        if self._pulses:
            self._pulses.cancel()

    async def _pulse(self, opening: str, pulse: str) -> None:
        await asyncio.sleep(PULSE_S)
        with suppress(ConnectionError):
            await self._stream.prepare(self._http)
            await self._stream.write((opening + pulse).encode())
            while True:
                await asyncio.sleep(PULSE_S)
                await self._stream.write(pulse.encode())


def count_tokens(body: Mapping[str, Any]) -> dict[str, int]:
    """Estimates a request's tokens from its size. Asking the server would be a request that no meter sees."""
    return {"input_tokens": math.ceil(len(json.dumps(body, ensure_ascii=False).encode()) / _BYTES_PER_TOKEN)}
