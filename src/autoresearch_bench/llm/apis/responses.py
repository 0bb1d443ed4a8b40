"""OpenAI's Responses API, without stored state: every request holds its whole conversation."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm.apis.fields import move_effort, request_fields
from autoresearch_bench.llm.apis.replies import reply_or_failure, text_of, tool_call, unless_declined
from autoresearch_bench.llm.apis.stream import StreamedReply
from autoresearch_bench.llm.failures import Failure

PATH = "responses"
CONVERSATION = "input"
STREAM_FIELDS: dict[str, Any] = {"stream": True}


def request_body(
    model: ModelConfig, messages: list[Message], seed: int, sampling: Mapping[str, Any]
) -> dict[str, Any]:
    own = {
        # llama.cpp refuses an assistant's message that does not name its type.
        "input": [item if "type" in item else {"type": "message", **item} for item in messages],
        "store": False,
        # The API has no seed. vLLM and llama.cpp take one, and OpenAI refuses it.
        "seed": None if model.provider else seed,
    }
    body = request_fields(model, own, sampling, "max_output_tokens")
    move_effort(body, "reasoning")
    return body


def read_response(response: Mapping[str, Any]) -> Reply | Failure:
    return reply_or_failure(response, _read_output)


def new_stream() -> StreamedReply:
    return _Stream(read_response)


def _read_output(response: Mapping[str, Any], usage: Reply) -> Reply | None:
    if response.get("error"):
        return None
    items = [dict(item) for item in response["output"]]
    parts = [part for item in items if item["type"] == "message" for part in item["content"]]
    thoughts = [_thought(item) for item in items if item["type"] == "reasoning"]
    calls = tuple(_call(item) for item in items if item["type"].endswith("_call"))
    reply = replace(
        usage,
        content=text_of(parts, "output_text") or None,
        reasoning=text_of("\n\n".join(filter(None, thoughts))) or None,
        finish_reason=_finish_reason(response) or ("tool_calls" if calls else "stop"),
        tool_calls=calls,
        blocks=tuple(items),
    )
    return unless_declined(reply, text_of(parts, "refusal", "refusal"))


def _thought(item: Mapping[str, Any]) -> str:
    return "\n\n".join(part["text"] for part in item.get("content") or item.get("summary") or ())


def _call(item: Mapping[str, Any]) -> dict[str, Any]:
    given = next((item[name] for name in ("arguments", "input", "action", "operation") if name in item), "")
    return tool_call(item.get("call_id"), item.get("name") or item["type"].removesuffix("_call"), given)


def _finish_reason(response: Mapping[str, Any]) -> str | None:
    """Says why a response is not complete, in the words of chat completions."""
    if (status := response.get("status")) in ("completed", None):
        return None
    if status != "incomplete":
        return "error"
    reason = text_of((response.get("incomplete_details") or {}).get("reason"))
    return "length" if reason in ("max_output_tokens", None) else reason


class _Stream(StreamedReply):
    def _start(self) -> None:
        self._items: list[Any] = []
        self._last: dict[str, Any] = {}

    def _add_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "response.completed" | "response.incomplete" | "response.failed":
                self._last, self._is_complete = event["response"], True
                self._usage, self._error = self._last.get("usage"), self._last.get("error") or self._error
            case "response.output_item.done" if not self._is_oversized:
                self._items.append(event["item"])
            case "error":
                self._error = self._error or event
            case _ if isinstance(delta := event.get("delta"), str):
                self._size += len(delta)

    def _response(self) -> dict[str, Any]:
        # The items are what a client of the stream would take. Some servers leave them out of the last event.
        return {**self._last, "output": self._items or self._last.get("output")}
