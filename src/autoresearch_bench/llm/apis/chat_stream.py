"""Joins a streamed reply, which comes as server-sent events, into the completion that it stands for."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.apis.chat import (
    MALFORMED,
    MAX_REPLY_MB,
    oversized,
    parse,
    read_completion,
    read_usage,
)
from autoresearch_bench.llm.failures import Failure, error_text

STREAM_FIELDS = {"stream": True, "stream_options": {"include_usage": True}}
"""Without the option, a stream reports no usage."""

_TEXTS = ("content", "reasoning", "reasoning_content", "refusal")


class StreamedReply:
    """`feed` it the bytes as they come, cut anywhere, and then take the `result`."""

    def __init__(self) -> None:
        self._unended_line = bytearray()
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._tool_calls: list[dict[str, Any]] = []
        self._tool_call_by_index: dict[int, dict[str, Any]] = {}
        self._finish_reason: str | None = None
        self._usage: Any = None
        self._error: Any = None
        self._damaged: bytes | None = None
        self._done = False
        self._size = 0
        """Of the text alone. The events around it are fifty times as large."""

    def feed(self, data: bytes) -> None:
        self._unended_line += data
        if b"\n" in data:
            *lines, self._unended_line = self._unended_line.split(b"\n")
            for line in lines:
                # Other lines are blank, or comments that keep the connection busy.
                if line.startswith(b"data:") and (event := bytes(line[5:].strip())):
                    self._take(event)

    @property
    def has_usage(self) -> bool:
        return bool(read_usage(self._usage).total_tokens)

    def result(self) -> Reply | Failure:
        self.feed(b"\n")
        usage = read_usage(self._usage)
        billed = usage if usage.total_tokens else None
        if self._is_oversized:
            return oversized(usage)
        if self._error:
            return read_completion({"error": self._error, "usage": self._usage})
        if not self._done and not (self._finish_reason and self._usage):
            return Failure("its stream ended before the reply did", "unavailable", billed=billed)
        if self._damaged:
            return Failure(f"its stream is damaged: {error_text(self._damaged)}", "error", billed=billed)
        message = {name: "".join(parts) for name, parts in self._texts.items()}
        choice = {
            "message": {**message, "tool_calls": self._tool_calls},
            "finish_reason": self._finish_reason,
        }
        has_choice = message or self._tool_calls or self._finish_reason
        return read_completion({"choices": [choice] if has_choice else [], "usage": self._usage})

    @property
    def _is_oversized(self) -> bool:
        return self._size + len(self._unended_line) > MAX_REPLY_MB * 2**20

    def _take(self, event: bytes) -> None:
        if event == b"[DONE]":
            self._done = True
            return
        try:
            chunk = parse(event)
            self._usage = chunk.get("usage") or self._usage
            self._error = chunk.get("error") or self._error
            for choice in chunk.get("choices") or ():
                self._finish_reason = choice.get("finish_reason") or self._finish_reason
                if self._size <= MAX_REPLY_MB * 2**20:
                    self._add(choice.get("delta") or {})
        except MALFORMED:
            self._damaged = event

    def _add(self, delta: dict[str, Any]) -> None:
        for name in _TEXTS:
            text = delta.get(name)
            if isinstance(text, list):
                text = "".join(part["text"] for part in text if part.get("type") == "text")
            if text:
                self._size += len(text.encode(errors="replace"))
                self._texts[name].append(text)
        for piece in delta.get("tool_calls") or ():
            self._add_to_tool_call(piece)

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
