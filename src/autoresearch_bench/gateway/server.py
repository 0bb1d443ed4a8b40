"""The HTTP server of one framework's run, which serves chat completions and evaluations."""

import asyncio
import logging
import secrets
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, NoReturn, Protocol

from aiohttp import web

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway import chat
from autoresearch_bench.gateway.bodies import BodyReader
from autoresearch_bench.gateway.chat import BadRequest

_MAX_OPEN_REQUESTS = 256
"""The limit for each run. Every one holds a descriptor of the driver's, which the other runs need too."""

# A framework that sends garbage gets its HTTP error, and should not fill the user's terminal as well.
_LOG = logging.getLogger(__name__)
_LOG.addHandler(logging.NullHandler())
_LOG.propagate = False


class Backend(Protocol):
    """A run, as the gateway sees it. Its methods return None for a request that is not to be answered."""

    model_name: str

    async def complete(self, request: Mapping[str, Any]) -> list[Reply] | None: ...

    async def stand_in(self) -> list[Reply] | None: ...

    async def evaluate(self, code: str) -> dict[str, Any] | None: ...


@asynccontextmanager
async def serving(backend: Backend, listener: socket.socket) -> AsyncIterator[tuple[str, str]]:
    """Serves a run on a loopback socket, which it then owns. Yields the URL and the run's token."""
    token = secrets.token_urlsafe(24)
    routes = {"/v1/chat/completions": _complete, "/evaluate": _evaluate}
    connections: set[web.RequestHandler] = set()
    bodies = BodyReader()

    async def answer(request: web.Request) -> web.Response | None:
        async with bodies.read(request) as body:
            return await routes[request.path](backend, body)

    async def handle(request: web.Request) -> web.Response:
        if request.headers.get("Authorization", "").removeprefix("Bearer ").strip() != token:
            return _error(401, "Send OPENAI_API_KEY as a Bearer token.", "invalid_api_key")
        if request.method != "POST" or request.path not in routes:
            return _error(404, f"The gateway meters only POST {' and '.join(routes)}.", "unmetered")
        if len(connections) >= _MAX_OPEN_REQUESTS:
            refusal = _error(429, f"{_MAX_OPEN_REQUESTS} requests of this run are open already.", "too_many")
            refusal.force_close()
            return refusal
        connections.add(request.protocol)
        try:
            return await _leave_unanswered() if (response := await answer(request)) is None else response
        except BadRequest as error:
            return _error(400, str(error), "invalid_request")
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


async def _complete(backend: Backend, body: dict[str, Any]) -> web.Response | None:
    request = chat.read_request(body)
    if not (replies := await backend.complete(request) or await backend.stand_in()):
        return None
    answered = [reply for reply in replies if reply.error is None]
    if not answered:
        is_too_long = replies[0].finish_reason == "context_overflow"
        return _error(400, str(replies[0].error), "context_length_exceeded" if is_too_long else "refused")
    if not request.get("stream"):
        return web.json_response(chat.completion(answered, backend.model_name))
    with_usage = bool(request.get("stream_options", {}).get("include_usage"))
    stream = "".join(chat.events(answered, backend.model_name, with_usage=with_usage))
    return web.Response(text=stream, content_type="text/event-stream")


async def _evaluate(backend: Backend, body: dict[str, Any]) -> web.Response | None:
    if not isinstance(body.get("code"), str):
        raise BadRequest('The body should be {"code": "the text of the program"}.')
    evaluation = await backend.evaluate(body["code"])
    return web.json_response(evaluation) if evaluation else None


async def _leave_unanswered() -> NoReturn:
    """Waits for good. No framework stops at an HTTP error, and some would retry for ever."""
    while True:
        await asyncio.Event().wait()


def _error(status: int, message: str, code: str) -> web.Response:
    error = {"message": message, "type": "invalid_request_error", "param": None, "code": code}
    return web.json_response({"error": error}, status=status)
