"""The server's side of OpenAI's Responses API."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis import chat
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

_ACCEPTED = """input instructions temperature top_p top_k tools tool_choice parallel_tool_calls reasoning text
    include truncation prompt_cache_key max_output_tokens"""
_LABELS = ("seed", "user", "metadata", "client_metadata", "safety_identifier", "stream_options")
_AT_OTHER_PRICES = ("service_tier", "prompt_cache_retention", "prompt_cache_options")
_REMOVED = (*_LABELS, *_AT_OTHER_PRICES, "store", "context_management", "max_tool_calls")
_REASONING = ("effort", "summary", "generate_summary", "context")
"""Its other fields make the server reason beyond the token limit, or after the reply."""
_CALLS = ("function_call", "custom_tool_call", "local_shell_call", "shell_call", "apply_patch_call")
_ITEMS = (
    *("message", "agent_message", "reasoning", "compaction", "configuration_update", "current_time_reminder"),
    *("additional_tools", "tool_search_call", "tool_search_output"),
    *_CALLS,
    *(f"{call}_output" for call in _CALLS),
)
_EMPTY: dict[str, dict[str, Any]] = {
    "message": {"content": []},
    "function_call": {"arguments": ""},
    "custom_tool_call": {"input": ""},
}
"""By an item's type, how a stream begins it."""

error = chat.error


def read_request(body: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
    request = _metered(accepted_fields(body, _ACCEPTED, _REMOVED))
    if isinstance(items := request.pop("input", None), str):
        items = [{"role": "user", "content": items}]
    if not isinstance(request.get("instructions", ""), str):
        raise BadRequest("`instructions` should be a text.")
    if isinstance(choice := request.get("tool_choice"), dict):
        if choice.get("type") == "allowed_tools":
            request["tool_choice"] = _metered(choice)
        elif choice.get("type") not in ("function", "custom", "local_shell", "shell", "apply_patch"):
            raise BadRequest("`tool_choice` names one of the server's own tools, which cannot be metered.")
    if "reasoning.encrypted_content" in str(request.pop("include", None)):
        request["include"] = ["reasoning.encrypted_content"]
    return {**request, "api": "responses", "messages": list(map(_item, conversation(items, "input")))}


def answer(request: Request, replies: Sequence[Reply], model: str) -> dict[str, Any]:
    [reply] = replies
    is_whole = reply.finish_reason in ("stop", "tool_calls")
    reason = "max_output_tokens" if reply.finish_reason == "length" else reply.finish_reason
    prompt, generated = reply.prompt_tokens or 0, reply.completion_tokens or 0
    cache = {"cached_tokens": reply.cached_tokens or 0, "cache_write_tokens": reply.cache_write_tokens or 0}
    return {
        **_envelope(request, model, "completed" if is_whole else "incomplete"),
        "incomplete_details": None if is_whole else {"reason": reason},
        "output": list(reply.blocks),
        "usage": {
            "input_tokens": prompt,
            "input_tokens_details": cache,
            "output_tokens": generated,
            "output_tokens_details": {"reasoning_tokens": reply.reasoning_tokens or 0},
            "total_tokens": prompt + generated,
        },
    }


def opening(request: Request, model: str) -> str:
    return event("response.created", sequence_number=0, response=_envelope(request, model, "in_progress"))


def pulse(request: Request, model: str) -> str:
    return event("response.in_progress", sequence_number=0, response=_envelope(request, model, "in_progress"))


def events(request: Request, replies: Sequence[Reply], model: str) -> Iterator[str]:
    response = answer(request, replies, model)
    found = [each for index, item in enumerate(response["output"]) for each in _item_events(index, item)]
    for number, (kind, fields) in enumerate([*found, (response["status"], {"response": response})], 1):
        yield event(f"response.{kind}", sequence_number=number, **fields)


def error_event(request: Request, message: str, code: str) -> str:
    """Codex knows a full context by this code, and retries after any other but `invalid_prompt`."""
    cause = {"code": code if code == "context_length_exceeded" else "invalid_prompt", "message": message}
    response = {**_envelope(request, str(request.get("model")), "failed"), "error": cause}
    return event("response.failed", sequence_number=1, response=response)


def _item(item: dict[str, Any]) -> dict[str, Any]:
    kind = item.get("type") or ("message" if "role" in item else "item_reference")
    if kind not in _ITEMS:
        raise BadRequest(
            f"The gateway does not pass on an item of type `{kind}`. "
            "The server's own tools and stored items cannot be metered."
        )
    check_content(item.get("content"))
    check_content(item.get("output"))
    return _metered(item) if item.keys() & {"tools", "reasoning", "text"} else item


def _metered(holder: dict[str, Any]) -> dict[str, Any]:
    """Returns a request, an item or a namespace without the tools and the reasoning that no usage counts."""
    kept = dict(holder)
    if holder.get("tools") is not None:
        tools = objects(holder["tools"], "tools")
        kept["tools"] = [_metered(tool) if "tools" in tool else tool for tool in tools if _runs_here(tool)]
    if isinstance(reasoning := holder.get("reasoning"), dict):
        kept["reasoning"] = {name: value for name, value in reasoning.items() if name in _REASONING}
    check_schemas(kept)
    return kept


def _runs_here(tool: dict[str, Any]) -> bool:
    """Whether the framework runs the tool, and not the server."""
    match tool:
        case {"type": "function" | "custom" | "namespace" | "local_shell" | "apply_patch"}:
            return True
        case {"type": "shell", "environment": {"type": "local"}}:
            return True
    return (tool.get("type"), tool.get("execution")) == ("tool_search", "client")


def _envelope(request: Request, model: str, status: str) -> dict[str, Any]:
    return {
        "id": f"resp_{turn_id(request)}",
        "object": "response",
        "created_at": 1,
        "model": model,
        "status": status,
        "output": [],
    }


def _item_events(index: int, item: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """An item begins empty, is filled by deltas, and is then sent whole. Clients read one or the other."""
    at = {"output_index": index, "item_id": item.get("id")}
    yield "output_item.added", {"output_index": index, "item": {**item, **_EMPTY.get(item["type"], {})}}
    match item:
        case {"type": "message", "content": parts}:
            for number, part in enumerate(parts):
                yield from _part_events({**at, "content_index": number}, part)
        case {"type": "function_call", "arguments": text}:
            yield "function_call_arguments.delta", {**at, "delta": text}
            yield "function_call_arguments.done", {**at, "name": item.get("name"), "arguments": text}
        case {"type": "custom_tool_call", "input": text}:
            yield "custom_tool_call_input.delta", {**at, "delta": text}
            yield "custom_tool_call_input.done", {**at, "input": text}
        case {"type": "reasoning", "summary": list(parts)}:
            for number, part in enumerate(parts):
                yield "reasoning_summary_text.delta", {**at, "summary_index": number, "delta": part["text"]}
    yield "output_item.done", {"output_index": index, "item": item}


def _part_events(at: dict[str, Any], part: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    is_text = part.get("type") == "output_text"
    yield "content_part.added", {**at, "part": {**part, "text": ""} if is_text else part}
    if is_text:
        yield "output_text.delta", {**at, "delta": part["text"], "logprobs": []}
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
    yield "content_part.done", {**at, "part": part}
