"""What the gateway needs of a model API."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis import chat, messages, responses
from autoresearch_bench.gateway.requests import Request


class Api(Protocol):
    """The server's side of one API. A stream is its `opening`, any number of `pulse`s, and then its `events`.

    No answer holds a time or a random id, so that one that is replayed is the same to the byte.
    """

    def read_request(self, body: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
        """Returns what has an effect and can be metered, or raises `BadRequest`."""

    def answer(self, request: Request, replies: Sequence[Reply], model: str) -> dict[str, Any]:
        """Builds the body of an answer that is not streamed."""

    def error(self, message: str, code: str) -> dict[str, Any]:
        """Builds the body of an HTTP error."""

    def opening(self, request: Request, model: str) -> str: ...

    def pulse(self, request: Request, model: str) -> str:
        """Events that add nothing to the reply. Agents' watchdogs do not see a comment."""

    def events(self, request: Request, replies: Sequence[Reply], model: str) -> Iterator[str]:
        """Yields the events of whole replies: none may be passed on before it is in the journal."""

    def error_event(self, request: Request, message: str, code: str) -> str:
        """Ends a stream that has no reply."""


ROUTES: dict[str, Api] = {"/v1/chat/completions": chat, "/v1/responses": responses, "/v1/messages": messages}
