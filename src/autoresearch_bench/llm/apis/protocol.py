"""What the client needs of a model API."""

from collections.abc import Mapping
from typing import Any, Protocol

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import ApiName, Message, Reply
from autoresearch_bench.llm.apis import chat, messages, responses
from autoresearch_bench.llm.apis.stream import StreamedReply
from autoresearch_bench.llm.failures import Failure


class Api(Protocol):
    """The client's side of one API."""

    PATH: str
    CONVERSATION: str
    """The field of a request that holds its messages."""
    STREAM_FIELDS: dict[str, Any]

    def request_body(
        self, model: ModelConfig, messages: list[Message], seed: int, sampling: Mapping[str, Any]
    ) -> dict[str, Any]:
        """Builds a request. The messages are plain roles and texts, or already in this API's form."""

    def read_response(self, response: Mapping[str, Any]) -> Reply | Failure:
        """Reads a parsed response. Its usage is in the reply, or in the failure's `billed`."""

    def new_stream(self) -> StreamedReply: ...


APIS: dict[ApiName, Api] = {"chat": chat, "responses": responses, "messages": messages}


def probe_body(api: Api, model: ModelConfig, like: list[Message]) -> dict[str, Any]:
    """Builds a probe: the run's settings with a harmless prompt that takes few tokens to answer.

    It keeps the token limit and the role of a system message, since a server may refuse either.
    """
    prompt = [{"role": "user", "content": "Reply with the word OK."}]
    if like and (role := like[0].get("role")) in ("system", "developer"):
        prompt.insert(0, {"role": role, "content": "Be brief."})
    return api.request_body(model, prompt, 1, {})
