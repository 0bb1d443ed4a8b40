"""HTTP settings, and the reading of responses within limits, for both the client and the preflight check."""

import asyncio
import json
import logging
import ssl
from collections.abc import Awaitable
from contextlib import aclosing
from dataclasses import replace
from functools import cache
from typing import Any, TypeVar

import httpx2

from autoresearch_bench.core import Reply
from autoresearch_bench.llm.apis.protocol import APIS, Api
from autoresearch_bench.llm.apis.replies import MAX_REPLY_MB, find_usage, oversized_reply, read_payload
from autoresearch_bench.llm.apis.stream import StreamedReply
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure, read_http_error

T = TypeVar("T")

TIMEOUT = httpx2.Timeout(None, connect=10)
"""Only for connecting: `attempt` limits the whole exchange."""

_MAX_REPLY_BYTES = MAX_REPLY_MB * 2**20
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


def encode(endpoint: Endpoint, body: dict[str, Any]) -> tuple[str, bytes, dict[str, str]]:
    """Returns a request's URL, content and headers. `betas` is a header, as in Anthropic's own client."""
    headers, fields = endpoint.headers, dict(body)
    if endpoint.api == "messages" and (betas := fields.pop("betas", None)):
        headers = {**headers, "anthropic-beta": betas if isinstance(betas, str) else ",".join(betas)}
    return endpoint.url_of(APIS[endpoint.api].PATH), json.dumps(fields).encode(), headers


async def keep_key_from_other_hosts(request: httpx2.Request) -> None:
    """A redirect to another host loses its `Authorization`, but httpx2 would leave it this header."""
    if "Authorization" not in request.headers:
        request.headers.pop("x-api-key", None)


async def read_response(response: httpx2.Response, api: Api) -> Reply | Failure:
    """Reads the response to a request for a reply, streamed or not, and closes it."""
    if not response.is_success:
        return await read_error(response)
    async with aclosing(response):
        if "text/event-stream" in response.headers.get("content-type", "").lower():
            return await _read_stream(response, api.new_stream())
        payload, is_complete = await read_body(response)
    return read_payload(payload, api.read_response) if is_complete else oversized_reply(find_usage(payload))


async def read_error(response: httpx2.Response) -> Reply | Failure:
    async with aclosing(response):
        payload, _ = await read_body(response)
    return read_http_error(response.status_code, payload, response.headers)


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


async def _read_stream(response: httpx2.Response, stream: StreamedReply) -> Reply | Failure:
    response.encoding = "utf-8-sig"  # As the standard for server-sent events says.
    try:
        async for event in httpx2.EventSource(response, max_event_size=_MAX_TRANSFER_BYTES):
            stream.add(event.data)
            if response.num_bytes_downloaded > _MAX_TRANSFER_BYTES:
                break
    except httpx2.SSEError:
        return oversized_reply(stream.usage)
    except httpx2.HTTPError:
        # Usage that was reported is billed, and the reply may be complete although the connection broke.
        if not stream.usage.total_tokens:
            raise
    return stream.result()


@cache
def _load_certificates(file: str | None, folder: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=file, capath=folder)
