"""The HTTP server of one framework's run, which serves the three model APIs and evaluations."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from typing import Any, NoReturn, Protocol

from aiohttp import web

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis import chat
from autoresearch_bench.gateway.apis.protocol import ROUTES
from autoresearch_bench.gateway.bodies import BodyReader
from autoresearch_bench.gateway.calls import Call, count_tokens
from autoresearch_bench.gateway.requests import BadRequest, Request

_EVALUATE = "/evaluate"
_COUNTING = ("/v1/messages/count_tokens", "/v1/responses/input_tokens")
_MAX_OPEN_REQUESTS = 256
"""The limit for each run. Every one holds a file descriptor, which the other runs need too."""

# A framework that sends garbage gets its HTTP error, and should not fill the user's terminal as well.
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False


class Backend(Protocol):
    """A run, as the gateway sees it. Its methods return None for a request that is not to be answered."""

    model_name: str

    async def complete(self, request: Request) -> list[Reply] | None: ...

    async def free_reply(self) -> list[Reply] | None: ...

    async def evaluate(self, code: str | dict[str, str]) -> dict[str, Any] | None: ...


@asynccontextmanager
async def serving(backend: Backend, listener: socket.socket) -> AsyncIterator[tuple[str, str]]:
    """Serves a run on a loopback socket, which it then owns. Yields the URL and the run's token."""
    token = secrets.token_urlsafe(24)
    connections: set[web.RequestHandler] = set()
    bodies = BodyReader()

    async def answer(request: web.Request, call: Call) -> web.StreamResponse | None:
        async with bodies.read(request) as body:
            if request.path in _COUNTING:
                return web.json_response(count_tokens(body))
            if request.path == _EVALUATE:
                return await _evaluate(backend, body)
            asked = ROUTES[request.path].read_request(body, request.headers)
            call.keep_alive(asked)
            replies = await backend.complete(asked) or await backend.free_reply()
            return await call.finish(asked, replies) if replies else None

    async def handle(request: web.Request) -> web.StreamResponse:
        api = ROUTES.get(request.path, chat)

        def error(status: int, message: str, code: str) -> web.Response:
            return web.json_response(api.error(message, code), status=status)

        bearer = request.headers.get("Authorization", "").removeprefix("Bearer ").strip()
        if token not in (bearer, request.headers.get("x-api-key")):
            advice = "Send OPENAI_API_KEY as a Bearer token, or ANTHROPIC_API_KEY as x-api-key."
            return error(401, advice, "invalid_api_key")
        if request.method != "POST" or request.path not in (*ROUTES, _EVALUATE, *_COUNTING):
            return error(
                404, f"The gateway meters only POST {', '.join(ROUTES)} and {_EVALUATE}.", "unmetered"
            )
        if len(connections) >= _MAX_OPEN_REQUESTS:
            refusal = error(429, f"{_MAX_OPEN_REQUESTS} requests of this run are open already.", "too_many")
            refusal.force_close()
            return refusal
        connections.add(request.protocol)
        try:
            with closing(Call(request, api, backend.model_name)) as call:
                response = await answer(request, call)
                return await _leave_unanswered() if response is None else response
        except BadRequest as fault:
            return error(400, str(fault), "invalid_request")
        finally:
            connections.discard(request.protocol)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    # A handler is cancelled when its client hangs up. That is how a retry is told from a new request.
    runner = web.AppRunner(app, handler_cancellation=True, access_log=None, logger=_LOG, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}", token
    finally:
        for connection in connections:
            connection.force_close()
        await runner.cleanup()


async def _evaluate(backend: Backend, body: dict[str, Any]) -> web.Response | None:
    match body:
        case {"code": str(code)}:
            evaluation = await backend.evaluate(code)
        case {"files": dict(files)} if all(isinstance(text, str) for text in files.values()):
            evaluation = await backend.evaluate(files)
        case _:
            raise BadRequest(
                'The body should be {"code": "the text of the program"}, or {"files": {"path": "text"}}.'
            )
    return web.json_response(evaluation) if evaluation else None


async def _leave_unanswered() -> NoReturn:
    """Waits for good. No framework stops at an HTTP error, and some would retry for ever."""
    while True:
        await asyncio.Event().wait()
