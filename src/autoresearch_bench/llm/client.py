"""Sends requests through the `openai` package, on pooled aiohttp connections.

Importing that package takes half a second, so only the client actor imports this module.
"""

import socket
from typing import Any

import aiohttp
import httpx2
import openai

# The transport of `DefaultAioHttpClient`, which has no public way to set socket options.
from openai._vendor.httpx_aiohttp import AiohttpTransport

from autoresearch_bench.core import Reply
from autoresearch_bench.llm import http
from autoresearch_bench.llm.apis.protocol import APIS
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.failures import Failure

# Under uvicorn's five seconds, so that no request goes out on a connection that vLLM is closing.
_IDLE_CONNECTION_S = 4
# NATs and firewalls forget a connection that has been silent for two minutes or more.
_TCP_KEEPALIVE_S = 30


class Client:
    """Makes one attempt at each request. Retries belong to the pool."""

    def __init__(self) -> None:
        self._clients: dict[tuple[object, ...], _OpenAI] = {}

    async def send(self, endpoint: Endpoint, body: dict[str, Any], timeout_s: float) -> Reply | Failure:
        limit = f"model.timeout_s={timeout_s:g}"
        return await http.attempt(endpoint, self._post(endpoint, body), timeout_s, limit)

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def _post(self, endpoint: Endpoint, body: dict[str, Any]) -> Reply | Failure:
        if (key := (endpoint.url, endpoint.proxy, endpoint.certificates)) not in self._clients:
            self._clients[key] = _OpenAI(endpoint)
        url, content, headers = http.encode(endpoint, body)
        try:
            # The raw response, since the package's types have neither a size limit nor other dialects.
            response = await self._clients[key].post(
                url,
                content=content,
                options={"headers": headers},
                cast_to=httpx2.Response,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
        except _ErrorResponse as error:
            return error.result
        except (openai.APIConnectionError, aiohttp.ClientError) as error:
            return _connection_failure(error)
        assert isinstance(response, httpx2.Response)
        return await http.read_response(response, APIS[endpoint.api])


class _OpenAI(openai.AsyncOpenAI):
    """The package's client for one server, without its retries and without settings from the environment."""

    def __init__(self, endpoint: Endpoint) -> None:
        connector = aiohttp.TCPConnector(
            limit=0,
            keepalive_timeout=_IDLE_CONNECTION_S,
            socket_factory=_socket_with_keepalive,
            ssl=http.tls_context(endpoint),
        )
        transport = AiohttpTransport(
            client=aiohttp.ClientSession(connector=connector),
            proxy=httpx2.Proxy(endpoint.proxy) if endpoint.proxy else None,
        )
        connections = openai.DefaultAioHttpClient(
            transport=transport,
            trust_env=False,
            event_hooks={"request": [http.keep_key_from_other_hosts], "response": [_raise_error_response]},
        )
        super().__init__(
            api_key="none",
            base_url=endpoint.url,
            max_retries=0,
            timeout=http.TIMEOUT,
            http_client=connections,
        )

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """None, for the package would send those of the `OPENAI_*` variables to any server."""
        return {}


class _ErrorResponse(openai.OpenAIError):
    def __init__(self, result: Reply | Failure) -> None:
        self.result = result


async def _raise_error_response(response: httpx2.Response) -> None:
    """Reads an error's body before the package does, which would read it with no size limit."""
    if not response.is_success and not response.has_redirect_location:
        raise _ErrorResponse(await http.read_error(response))


def _connection_failure(error: BaseException) -> Failure:
    """Goes by aiohttp's own error, since the package reports a dropped connection as a failure to connect."""
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    if isinstance(error, (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)):
        return Failure(f"the connection failed ({error.__cause__ or error})", "busy", turned_away=True)
    return http.connection_failure(error)


def _socket_with_keepalive(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    # The first is Linux's name for the idle time, and the second is macOS's.
    for option in ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL"):
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), _TCP_KEEPALIVE_S)
    return connection
