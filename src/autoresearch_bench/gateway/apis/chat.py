"""The server's side of chat completions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.gateway.apis.content import check_content, check_schemas
from autoresearch_bench.gateway.apis.events import data
from autoresearch_bench.gateway.requests import BadRequest, Request, accepted_fields, conversation, objects

MAX_CHOICES = 128

_ACCEPTED = """messages temperature top_p top_k min_p stop presence_penalty frequency_penalty
    repetition_penalty logit_bias tools tool_choice parallel_tool_calls response_format reasoning_effort
    verbosity chat_template_kwargs stream_options n max_tokens max_completion_tokens"""
_REMOVED = ("seed", "user", "metadata", "store", "prompt_cache_key", "safety_identifier")


def read_request(body: Mapping[str, Any], headers: Mapping[str, str]) -> Request:
    request = accepted_fields(body, _ACCEPTED, _REMOVED)
    messages = conversation(request.get("messages"), "messages")
    for message in messages:
        check_content(message.get("content"))
    # Some chat templates take further tools from a message.
    for holder in (request, *(message for message in messages if message.get("tools"))):
        check_schemas(holder)
        if any(tool.get("type") != "function" for tool in objects(holder.get("tools", []), "tools")):
            raise BadRequest("`tools` should be a list of functions. A server's own tools cannot be metered.")
    if not isinstance(request.get("stream_options", {}), dict):
        raise BadRequest("`stream_options` should be an object.")
    if request.get("n", 1) > MAX_CHOICES:
        raise BadRequest(f"`n` should be at most {MAX_CHOICES}.")
    return {**request, "api": "chat", "messages": list(map(_unwrapped, messages))}


def answer(request: Request, replies: Sequence[Reply], model: str) -> dict[str, Any]:
    choices = [
        {"index": index, "message": _message(reply), "finish_reason": reply.finish_reason}
        for index, reply in enumerate(replies)
    ]
    return {**_envelope("chat.completion", model), "choices": choices, "usage": _usage(replies)}


def error(message: str, code: str) -> dict[str, Any]:
    return {"error": {"message": message, "type": "invalid_request_error", "param": None, "code": code}}


def opening(request: Request, model: str) -> str:
    return ""


def pulse(request: Request, model: str) -> str:
    return _chunk(model, 0, {})


def events(request: Request, replies: Sequence[Reply], model: str) -> Iterator[str]:
    for index, reply in enumerate(replies):
        delta = _message(reply)
        if reply.tool_calls:
            delta["tool_calls"] = [{**call, "index": n} for n, call in enumerate(reply.tool_calls)]
        yield _chunk(model, index, delta)
        yield _chunk(model, index, {}, reply.finish_reason)
    if request.get("stream_options", {}).get("include_usage"):
        yield data({**_envelope("chat.completion.chunk", model), "choices": [], "usage": _usage(replies)})
    yield "data: [DONE]\n\n"


def error_event(request: Request, message: str, code: str) -> str:
    return data(error(message, code))


def _chunk(model: str, index: int, delta: dict[str, Any], finish_reason: str | None = None) -> str:
    choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
    return data({**_envelope("chat.completion.chunk", model), "choices": [choice]})


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM keeps `reasoning_details` under a key of its own, where no server looks for them."""
    plain = dict(message)
    wrapped = plain.pop("provider_specific_fields", None)
    if isinstance(wrapped, dict) and (details := wrapped.get("reasoning_details")):
        plain.setdefault("reasoning_details", details)
    return plain


def _envelope(kind: str, model: str) -> dict[str, Any]:
    return {"id": "chatcmpl-gateway", "object": kind, "created": 1, "model": model}


def _message(reply: Reply) -> dict[str, Any]:
    message: dict[str, Any] = {"role": "assistant", "content": reply.content}
    if reply.reasoning:
        message["reasoning_content"] = reply.reasoning
    if reply.reasoning_details:
        message["reasoning_details"] = list(reply.reasoning_details)
    if reply.tool_calls:
        message["tool_calls"] = list(reply.tool_calls)
    return message


def _usage(replies: Sequence[Reply]) -> dict[str, Any]:
    prompt = sum(reply.prompt_tokens or 0 for reply in replies)
    generated = sum(reply.completion_tokens or 0 for reply in replies)
    reasoning = sum(reply.reasoning_tokens or 0 for reply in replies)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": generated,
        "total_tokens": prompt + generated,
        "prompt_tokens_details": {"cached_tokens": sum(reply.cached_tokens or 0 for reply in replies)},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
