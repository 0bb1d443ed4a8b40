"""Joins the events of a streamed chat completion into one reply."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.llm.apis import chat
from autoresearch_bench.llm.apis.usage import read_usage
from autoresearch_bench.llm.failures import Failure, error_text

STREAM_FIELDS = {"stream": True, "stream_options": {"include_usage": True}}
"""Without the option, a stream reports no usage."""

_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


class StreamedReply:
    """`add` the data of each server-sent event, and then take the `result`."""

    def __init__(self) -> None:
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._tool_calls: list[dict[str, Any]] = []
        self._tool_call_by_index: dict[int, dict[str, Any]] = {}
        self._reasoning_details: list[dict[str, Any]] = []
        self._finish_reason: str | None = None
        self._usage: Any = None
        self._error: Any = None
        self._damaged: str | None = None
        self._done = False
        self._size = 0
        """Of the text alone. The events around it are fifty times as large."""

    @property
    def usage(self) -> Reply:
        """The token counts that the stream has reported so far."""
        return read_usage(self._usage)

    def add(self, event: str) -> None:
        if (event := event.strip()) == "[DONE]":
            self._done = True
        elif event:
            try:
                self._add_chunk(chat.parse_json(event))
            except chat.MALFORMED:
                self._damaged = event

    def result(self) -> Reply | Failure:
        usage = self.usage
        billed = usage if usage.total_tokens else None
        if self._is_oversized:
            return chat.oversized_reply(usage)
        if self._error:
            result = chat.read_completion({"error": self._error, "usage": self._usage})
            return (
                replace(result, turned_away=False) if self._size and isinstance(result, Failure) else result
            )
        if not self._done and not (self._finish_reason and self._usage):
            return Failure("its stream ended before the reply did", "unavailable", billed=billed)
        if self._damaged:
            cause = error_text(self._damaged.encode())
            return Failure(f"its stream is damaged: {cause}", "error", billed=billed)
        message = {name: "".join(parts) for name, parts in self._texts.items()}
        choice = {
            "message": {
                **message,
                "tool_calls": self._tool_calls,
                "reasoning_details": self._reasoning_details,
            },
            "finish_reason": self._finish_reason,
        }
        has_choice = message or self._tool_calls or self._finish_reason
        return chat.read_completion({"choices": [choice] if has_choice else [], "usage": self._usage})

    @property
    def _is_oversized(self) -> bool:
        return self._size > chat.MAX_REPLY_MB * 2**20

    def _add_chunk(self, chunk: dict[str, Any]) -> None:
        self._usage = chunk.get("usage") or self._usage
        self._error = chunk.get("error") or self._error
        for choice in chunk.get("choices") or ():
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            if not self._is_oversized:
                self._add_delta(choice.get("delta") or {})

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
