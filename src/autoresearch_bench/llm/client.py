"""One attempt at a request, on pooled connections. Retries belong to the pool."""

from __future__ import annotations

import asyncio
import json
import socket
import ssl
from collections.abc import AsyncIterator, Coroutine
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import aiohttp

from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.apis.chat import MAX_REPLY_MB, oversized, read_reply, usage_in
from autoresearch_bench.llm.apis.chat_stream import StreamedReply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, read_http_error

T = TypeVar("T")

_CONNECT_TIMEOUT_S = 10
_LISTING_TIMEOUT_S = 10
# Under uvicorn's five seconds, so that no request goes out on a connection that vLLM is closing.
_KEEP_ALIVE_S = 4
# NATs and firewalls forget a connection that has been silent for two minutes or more.
_TCP_KEEPALIVE_S = 30
_LARGEST_REPLY = MAX_REPLY_MB * 2**20
# A reply over the limit is read on for its usage, which comes last, but not for ever.
_LARGEST_TRANSFER = 16 * _LARGEST_REPLY
_ROOM_FOR_USAGE = 2**16


class Client:
    def __init__(self) -> None:
        self._session: aiohttp.ClientSession | None = None

    async def send(self, endpoint: Endpoint, body: dict[str, Any], timeout_s: float) -> Reply | Failure:
        result = await _attempt(self._post(endpoint, body), timeout_s, f"model.timeout_s={timeout_s:g}")
        if isinstance(result, Failure):
            return replace(result, cause=endpoint.without_key(result.cause))
        return replace(result, error=endpoint.without_key(result.error)) if result.error else result

    async def list_models(self, endpoint: Endpoint) -> tuple[int, bytes] | Failure:
        """The status and the body of the answer to `GET /models`, if one came."""

        async def get() -> tuple[int, bytes]:
            async with self._request("GET", endpoint, "models") as response:
                return response.status, (await _read(response))[0]

        return await _attempt(get(), _LISTING_TIMEOUT_S, f"{_LISTING_TIMEOUT_S} s")

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _post(self, endpoint: Endpoint, body: dict[str, Any]) -> Reply | Failure:
        async with self._request("POST", endpoint, "chat/completions", json.dumps(body).encode()) as response:
            if response.ok and response.content_type == "text/event-stream":
                return await _read_stream(response)
            payload, is_whole = await _read(response)
        if not response.ok:
            return read_http_error(response.status, payload, response.headers)
        return read_reply(payload) if is_whole else oversized(usage_in(payload))

    def _request(self, method: str, endpoint: Endpoint, path: str, data: bytes | None = None) -> Any:
        # A session belongs to an event loop, which the constructor may not have.
        self._session = self._session or aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE_S, socket_factory=_socket_with_keepalive
            ),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT_TIMEOUT_S),
            headers={"User-Agent": "autoresearch-bench", "Content-Type": "application/json"},
        )
        return self._session.request(
            method,
            endpoint.route(path),
            data=data,
            headers=endpoint.headers,
            proxy=endpoint.proxy,
            ssl=_trusting(*endpoint.certificates) if endpoint.url.startswith("https") else True,
        )


async def _attempt(exchange: Coroutine[None, None, T], timeout_s: float, limit: str) -> T | Failure:
    try:
        return await asyncio.wait_for(exchange, timeout_s)
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError, ssl.SSLError) as error:
        return Failure(f"the connection failed ({error.__cause__ or error})", "busy")
    except aiohttp.ClientError as error:
        cause = f"the connection failed ({str(error) or type(error).__name__})"
        return Failure(cause, "unavailable", was_cut=True)
    except asyncio.TimeoutError:
        return Failure(f"no reply within {limit}", "unavailable")


async def _chunks(response: aiohttp.ClientResponse) -> AsyncIterator[bytes]:
    size = 0
    while size < _LARGEST_TRANSFER and (chunk := await response.content.readany()):
        size += len(chunk)
        yield chunk


async def _read_stream(response: aiohttp.ClientResponse) -> Reply | Failure:
    stream = StreamedReply()
    try:
        async for chunk in _chunks(response):
            stream.feed(chunk)
    except aiohttp.ClientError:
        # What it has reported is billed, and the reply may be whole although the connection broke.
        if not stream.has_usage:
            raise
    return stream.result()


async def _read(response: aiohttp.ClientResponse) -> tuple[bytes, bool]:
    """The body, and whether that is all of it. Of one over the limit, only the two ends are kept."""
    payload, is_whole = bytearray(), True
    async for chunk in _chunks(response):
        payload += chunk
        if len(payload) > _LARGEST_REPLY:
            del payload[_ROOM_FOR_USAGE:-_ROOM_FOR_USAGE]
            is_whole = False
    return bytes(payload), is_whole


def _socket_with_keepalive(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # The first is Linux's name for the idle time, and the second is macOS's.
    for option in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _TCP_KEEPALIVE_S)
    return connection


@cache
def _trusting(file: str | None, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)
