"""Anthropic's Messages API."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm.apis.fields import move_effort, request_fields
from autoresearch_bench.llm.apis.replies import (
    MALFORMED,
    parse_json,
    reply_or_failure,
    text_of,
    tool_call,
    unless_declined,
)
from autoresearch_bench.llm.apis.stream import StreamedReply
from autoresearch_bench.llm.failures import Failure

PATH = "messages"
CONVERSATION = "messages"
STREAM_FIELDS: dict[str, Any] = {"stream": True}

_LEAST_THINKING_BUDGET = 1024


def request_body(
    model: ModelConfig, messages: list[Message], seed: int, sampling: Mapping[str, Any]
) -> dict[str, Any]:
    """The API has no seed. It caches a prompt only when asked to, which the others do by themselves."""
    own: dict[str, Any] = {"messages": messages, "cache_control": {"type": "ephemeral"}}
    if messages and messages[0].get("role") in ("system", "developer") and "system" not in sampling:
        own |= {"system": messages[0].get("content"), "messages": messages[1:]}
    match sampling.get("thinking", model.extra_body.get("thinking")):
        case {"type": kind} if kind != "disabled":
            own |= {"temperature": None, "top_p": None}  # Anthropic refuses them beside thinking.
    body = request_fields(model, own, sampling, "max_tokens")
    move_effort(body, "output_config")
    if stop := body.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    _fit_thinking(body)
    return body


def read_response(response: Mapping[str, Any]) -> Reply | Failure:
    return reply_or_failure(response, _read_content)


def new_stream() -> StreamedReply:
    return _Stream(read_response)


def _fit_thinking(body: dict[str, Any]) -> None:
    """Keeps the budget for thinking below a token limit that the run has lowered, as the server demands."""
    match body:
        case {"thinking": {"budget_tokens": int(budget)}, "max_tokens": int(limit)} if budget >= limit:
            fitted = {**body["thinking"], "budget_tokens": limit - 1}
            body["thinking"] = fitted if limit > _LEAST_THINKING_BUDGET else {"type": "disabled"}


def _read_content(response: Mapping[str, Any], usage: Reply) -> Reply:
    blocks = [dict(block) for block in response["content"]]
    calls = (block for block in blocks if block["type"] == "tool_use")
    reply = replace(
        usage,
        content=text_of(blocks) or None,
        reasoning=text_of(blocks, "thinking", "thinking") or None,
        finish_reason=text_of(response.get("stop_reason")),
        tool_calls=tuple(tool_call(call.get("id"), call["name"], call.get("input", {})) for call in calls),
        blocks=tuple(blocks),
    )
    return unless_declined(reply)


class _Stream(StreamedReply):
    def _start(self) -> None:
        self._blocks: dict[int, dict[str, Any]] = {}
        self._pieces: defaultdict[tuple[int, str], list[str]] = defaultdict(list)
        """By a block's index and the name of its field."""
        self._first_usage: dict[str, Any] = {}
        """It lacks the output, so a stream that breaks off has reported no usage."""
        self._stop_reason: str | None = None

    def _add_event(self, event: dict[str, Any]) -> None:
        match event.get("type"):
            case "message_start":
                self._first_usage = dict(event["message"].get("usage") or {})
            case "content_block_start":
                self._blocks[event["index"]] = dict(event["content_block"])
            case "content_block_delta" if not self._is_oversized:
                self._add_delta(event["index"], event["delta"])
            case "message_delta":
                self._stop_reason = event["delta"].get("stop_reason") or self._stop_reason
                counts = {name: count for name, count in (event.get("usage") or {}).items() if count}
                self._usage = (self._usage or self._first_usage) | counts
                self._is_complete = bool(self._stop_reason)
            case "message_stop":
                self._is_complete = True

    def _add_delta(self, index: int, delta: dict[str, Any]) -> None:
        block = self._blocks[index]
        if "citation" in delta:
            block["citations"] = [*(block.get("citations") or ()), delta["citation"]]
        for name in delta.keys() & {"text", "thinking", "signature", "partial_json"}:
            self._size += len(delta[name].encode(errors="replace"))
            self._pieces[index, name].append(delta[name])

    def _response(self) -> dict[str, Any]:
        for (index, name), pieces in self._pieces.items():
            block, text = self._blocks[index], "".join(pieces)
            if name == "partial_json":
                with suppress(*MALFORMED):  # The token limit cut it off, or the tool takes no input.
                    block["input"] = parse_json(text)
            else:
                block[name] = f"{block.get(name) or ''}{text}"
        return {"content": list(self._blocks.values()), "stop_reason": self._stop_reason}
