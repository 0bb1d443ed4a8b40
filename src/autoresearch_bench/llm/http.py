"""HTTP settings, and the reading of responses within limits, for both the client and the preflight check."""

import asyncio
import logging
import ssl
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from typing import TypeVar

import httpx2

from autoresearch_bench.core import Reply
from autoresearch_bench.llm.apis import chat
from autoresearch_bench.llm.apis.chat_stream import StreamedReply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, read_http_error

T = TypeVar("T")

TIMEOUT = httpx2.Timeout(None, connect=10)
"""Only for connecting: `attempt` limits the whole exchange."""

_MAX_REPLY_BYTES = chat.MAX_REPLY_MB * 2**20
# A reply over the limit is read on for its usage, which comes last, but not for ever.
_MAX_TRANSFER_BYTES = 16 * _MAX_REPLY_BYTES
_USAGE_BYTES = 2**16

# httpx2 logs the URL of each request, with any key in its query.
logging.getLogger("httpx2").addFilter(lambda record: not str(record.msg).startswith("HTTP Request"))


def tls_context(endpoint: Endpoint) -> ssl.SSLContext | bool:
    """Returns the certificates to trust. They take a while to load, which plain HTTP is spared."""
    return _load_certificates(*endpoint.certificates) if endpoint.url.startswith("https") else True


async def attempt(endpoint: Endpoint, exchange: Awaitable[T], timeout_s: float, limit: str) -> T | Failure:
    """Awaits one exchange with the server. A timeout or a network error becomes a Failure.

    `limit` names the time limit in that Failure. The endpoint's secrets are removed from error messages.
    """
    result: T | Failure
    try:
        result = await asyncio.wait_for(exchange, timeout_s)
    except asyncio.TimeoutError:
        result = Failure(f"no reply within {limit}", "unavailable")
    # The last two are for a proxy of a kind that is not supported.
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, ValueError, ImportError) as error:
        result = connection_failure(error)
    if isinstance(result, Failure):
        return replace(result, cause=endpoint.redact(result.cause))
    if isinstance(result, Reply) and result.error:
        return replace(result, error=endpoint.redact(result.error))
    return result


def connection_failure(error: BaseException) -> Failure:
    cause = f"the connection failed ({str(error) or type(error).__name__})"
    return Failure(cause, "unavailable", connection_dropped=True)


async def read_response(response: httpx2.Response) -> Reply | Failure:
    """Reads the response to a chat request, streamed or not, and closes it."""
    async with aclosing(response):
        if response.is_success and "text/event-stream" in response.headers.get("content-type", "").lower():
            return await _read_stream(response)
        payload, is_complete = await read_body(response)
    if not response.is_success:
        return read_http_error(response.status_code, payload, response.headers)
    return chat.read_reply(payload) if is_complete else chat.oversized_reply(chat.find_usage(payload))


async def read_body(response: httpx2.Response) -> tuple[bytes, bool]:
    """Returns the body, and whether that is all of it. Of one over the limit, only the two ends are kept."""
    payload, size = bytearray(), 0
    async for chunk in response.aiter_bytes():
        payload += chunk
        if (size := size + len(chunk)) > _MAX_REPLY_BYTES:
            del payload[_USAGE_BYTES:-_USAGE_BYTES]
        if size > _MAX_TRANSFER_BYTES:
            break
    return bytes(payload), size <= _MAX_REPLY_BYTES


async def _read_stream(response: httpx2.Response) -> Reply | Failure:
    stream = StreamedReply()
    response.encoding = "utf-8-sig"  # As the standard for server-sent events says.
    try:
        async for event in httpx2.EventSource(response, max_event_size=_MAX_TRANSFER_BYTES):
            stream.add(event.data)
            if response.num_bytes_downloaded > _MAX_TRANSFER_BYTES:
                break
    except httpx2.SSEError:
        return chat.oversized_reply(stream.usage)
    except httpx2.HTTPError:
        # Usage that was reported is billed, and the reply may be complete although the connection broke.
        if not stream.usage.total_tokens:
            raise
    return stream.result()


@cache
def _load_certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)
