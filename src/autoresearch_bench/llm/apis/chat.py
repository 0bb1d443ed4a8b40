"""The chat completions API: builds a request's body, and reads a reply in any server's dialect."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm.apis.fields import request_fields
from autoresearch_bench.llm.apis.replies import reply_or_failure, text_of, unless_declined
from autoresearch_bench.llm.apis.stream import StreamedReply
from autoresearch_bench.llm.failures import Failure

PATH = "chat/completions"
CONVERSATION = "messages"
STREAM_FIELDS: dict[str, Any] = {"stream": True, "stream_options": {"include_usage": True}}
"""Without the option, a stream reports no usage."""

_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


def request_body(
    model: ModelConfig, messages: list[Message], seed: int, sampling: Mapping[str, Any]
) -> dict[str, Any]:
    return request_fields(model, {"messages": messages, "seed": seed}, sampling, model.max_tokens_field)


def read_response(response: Mapping[str, Any]) -> Reply | Failure:
    return reply_or_failure(response, _read_choice)


def new_stream() -> StreamedReply:
    return _Stream(read_response)


def _read_choice(response: Mapping[str, Any], usage: Reply) -> Reply:
    choice = response["choices"][0]
    finish_reason = text_of(choice.get("finish_reason"))
    # A choice that was stopped before its first token may have no message at all.
    message = (choice.get("message") or {}) if finish_reason not in (None, "stop") else choice["message"]
    reply = replace(
        usage,
        content=text_of(message.get("content")),
        reasoning=text_of(message.get("reasoning") or message.get("reasoning_content")),
        finish_reason=finish_reason,
        tool_calls=tuple(dict(call) for call in message.get("tool_calls") or ()),
        reasoning_details=tuple(dict(detail) for detail in message.get("reasoning_details") or ()),
    )
    return unless_declined(reply, None if reply.content else text_of(message.get("refusal")))


class _Stream(StreamedReply):
    def _start(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._tool_calls: list[dict[str, Any]] = []
        self._tool_call_by_index: dict[int, dict[str, Any]] = {}
        self._reasoning_details: list[dict[str, Any]] = []
        self._finish_reason: str | None = None

    def _add_event(self, event: dict[str, Any]) -> None:
        self._usage = event.get("usage") or self._usage
        for choice in event.get("choices") or ():
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            if not self._is_oversized:
                self._add_delta(choice.get("delta") or {})
        self._is_complete |= bool(self._finish_reason and self._usage)

    def _response(self) -> dict[str, Any]:
        texts = {name: "".join(parts) for name, parts in self._texts.items()}
        message = {**texts, "tool_calls": self._tool_calls, "reasoning_details": self._reasoning_details}
        has_choice = texts or self._tool_calls or self._finish_reason
        return {"choices": [{"message": message, "finish_reason": self._finish_reason}] if has_choice else []}

    def _add_delta(self, delta: dict[str, Any]) -> None:
        for name in _TEXTS:
            text = delta.get(name)
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part.get("type") == "text")
            if text:
                self._size += len(text.encode(errors="replace"))
                self._texts[name].append(text)
        for piece in delta.get("tool_calls") or ():
            self._add_to_tool_call(piece)
        for piece in delta.get("reasoning_details") or ():
            self._add_to_reasoning_details(piece)

    def _add_to_reasoning_details(self, piece: dict[str, Any]) -> None:
        """Joins the pieces of a text or a summary, whose signature comes last. Encrypted data comes whole."""
        self._size += sum(len(value) for name in ("text", "summary", "data") if (value := piece.get(name)))
        last = self._reasoning_details[-1] if self._reasoning_details else None
        if not last or "data" in piece or any(last.get(key) != piece.get(key) for key in ("type", "index")):
            self._reasoning_details.append(piece)
            return
        for name, value in piece.items():
            if value:
                last[name] = (last.get(name) or "") + value if name in ("text", "summary") else value

    def _add_to_tool_call(self, piece: dict[str, Any]) -> None:
        index, function = piece.pop("index", 0), piece.pop("function", None) or {}
        call = self._tool_call_by_index.get(index)
        # Some servers give every call the same index, or none, and only the id tells them apart.
        if call is None or (piece.get("id") or call.get("id")) != call.get("id"):
            call = self._tool_call_by_index[index] = {"function": {"name": "", "arguments": ""}}
            self._tool_calls.append(call)
        call |= {name: value for name, value in piece.items() if value}
        arguments = function.get("arguments") or ""
        self._size += len(arguments)
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += arguments
