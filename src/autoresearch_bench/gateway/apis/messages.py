"""The server's side of Anthropic's Messages API."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis.content import check_content, check_schemas
from autoresearch_bench.gateway.apis.events import event
from autoresearch_bench.gateway.requests import (
    BadRequest,
    Request,
    accepted_fields,
    conversation,
    objects,
    turn_id,
)

_ACCEPTED = """messages system temperature top_p top_k stop_sequences tools tool_choice thinking output_config
    output_format context_management cache_control max_tokens"""
_AT_OTHER_PRICES = ("service_tier", "speed", "inference_geo", "fallbacks")
_REMOVED = ("metadata", "diagnostics", *_AT_OTHER_PRICES)
_FRAMEWORKS_TOOL = re.compile(r"custom|(bash|text_editor|memory|computer)_\d+")
"""The types of the tools that the framework runs, and not the server."""
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}
"""By a block's type, the texts that come as deltas."""


def read_request(body: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
    request = accepted_fields(body, _ACCEPTED, _REMOVED)
    messages = conversation(request.get("messages"), "messages")
    for content in (request.get("system"), *(message.get("content") for message in messages)):
        check_content([*filter(_is_no_tool, content)] if isinstance(content, list) else content)
    if "tools" in request:
        _remove_the_servers_tools(request)
    check_schemas(request)
    if isinstance(management := request.pop("context_management", None), dict):
        # The server's own compaction is a second call, which the reply's usage leaves out.
        edits = objects(management.get("edits", []), "edits")
        request["context_management"] = {
            "edits": [e for e in edits if str(e.get("type")).startswith("clear_")]
        }
    if betas := re.findall(r"[\w.-]+", headers.get("anthropic-beta", ""), re.ASCII):
        request["betas"] = betas
    # A framework marks what to cache itself. One more mark could exceed the server's limit of four.
    return {"cache_control": None, **request, "api": "messages"}


def answer(request: Request, replies: Sequence[Reply], model: str) -> dict[str, Any]:
    [reply] = replies
    read, written = reply.cached_tokens or 0, reply.cache_write_tokens or 0
    return {
        **_envelope(request, model),
        "content": list(reply.blocks),
        "stop_reason": "max_tokens" if reply.finish_reason == "length" else reply.finish_reason,
        "usage": {
            "input_tokens": (reply.prompt_tokens or 0) - read - written,
            "cache_read_input_tokens": read,
            "cache_creation_input_tokens": written,
            "output_tokens": reply.completion_tokens or 0,
        },
    }


def error(message: str, code: str) -> dict[str, Any]:
    # Claude Code knows a full context by Anthropic's words for it, and then compacts its conversation.
    if code == "context_length_exceeded" and not message.startswith("prompt is too long"):
        message = f"prompt is too long: {message}"
    return {"type": "error", "error": {"type": "invalid_request_error", "message": message}}


def opening(request: Request, model: str) -> str:
    return event("message_start", message=_envelope(request, model))


def pulse(request: Request, model: str) -> str:
    """Anthropic's client drops a ping before its caller sees it, so an empty change follows."""
    no_change = {"stop_reason": None, "stop_sequence": None}
    return event("ping") + event("message_delta", delta=no_change, usage={"output_tokens": 0})


def events(request: Request, replies: Sequence[Reply], model: str) -> Iterator[str]:
    message = answer(request, replies, model)
    for index, block in enumerate(message["content"]):
        empty, deltas = _split(block)
        yield event("content_block_start", index=index, content_block=empty)
        yield from (event("content_block_delta", index=index, delta=delta) for delta in deltas)
        yield event("content_block_stop", index=index)
    end = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield event("message_delta", delta=end, usage=message["usage"])
    yield event("message_stop")


def error_event(request: Request, message: str, code: str) -> str:
    return event("error", **error(message, code))


def _runs_here(tool: Mapping[str, Any]) -> bool:
    return bool(_FRAMEWORKS_TOOL.fullmatch(str(tool.get("type") or "custom")))


def _is_no_tool(block: Any) -> bool:
    """False for a block that adds one of the framework's tools. One that adds the server's is refused."""
    match block:
        case {"type": "tool_addition", "tool": {"type": "tool_reference"}}:
            return False
        case {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": dict(tool)}}:
            check_schemas({"tools": tool})
            return not _runs_here(tool)
    return True


def _remove_the_servers_tools(request: dict[str, Any]) -> None:
    tools = objects(request.pop("tools"), "tools")
    choice = request.pop("tool_choice", None)
    chosen = choice.get("name") if isinstance(choice, dict) else None
    if chosen and any(tool.get("name") == chosen and not _runs_here(tool) for tool in tools):
        raise BadRequest("`tool_choice` names one of the server's own tools, which cannot be metered.")
    if kept := list(filter(_runs_here, tools)):
        request |= {"tools": kept, "tool_choice": choice} if choice else {"tools": kept}


def _envelope(request: Request, model: str) -> dict[str, Any]:
    return {
        "id": f"msg_{turn_id(request)}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": {"input_tokens": 0, "output_tokens": 0},
    }


def _split(block: Mapping[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """Returns a block as a stream begins it, and the deltas that fill it."""
    if block["type"] == "tool_use":
        text = json.dumps(block.get("input", {}))
        return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": text}]
    names = [name for name in _STREAMED.get(block["type"], ()) if name in block]
    deltas = [{"type": f"{name}_delta", name: block[name]} for name in names]
    return {**block, **dict.fromkeys(names, "")}, deltas
