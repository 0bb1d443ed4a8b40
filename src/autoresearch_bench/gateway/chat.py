"""The server's side of the chat completions protocol: what the gateway accepts, and how it answers."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Reply

MAX_CHOICES = 128

# Only what is listed is accepted. Servers have fields of their own that choose another model, lift the
# token limit or draw unbilled samples, such as `models`, `n_predict` and `best_of`.
_PASSED_ON = """messages temperature top_p top_k min_p stop presence_penalty frequency_penalty
    repetition_penalty logit_bias tools tool_choice parallel_tool_calls response_format reasoning_effort
    verbosity chat_template_kwargs"""
_TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
_COUNTS = ("n", *_TOKEN_LIMITS)
_FOR_THE_GATEWAY = ("model", "stream", "stream_options", *_COUNTS)
_IGNORED = ("seed", "user", "metadata", "store", "prompt_cache_key", "safety_identifier")


class BadRequest(Exception):
    """A request that gets HTTP 400, and costs nothing."""


def read_request(body: Mapping[str, Any]) -> dict[str, Any]:
    """Validates a request's body, and returns the fields that have an effect."""
    request = {name: value for name, value in body.items() if value is not None and name not in _IGNORED}
    if request.get("logprobs") is False:
        del request["logprobs"]
    if unknown := sorted(request.keys() - {*_PASSED_ON.split(), *_FOR_THE_GATEWAY}):
        raise BadRequest(f"The gateway does not pass on `{unknown[0]}`. Set it in model.extra_body instead.")
    messages, tools = request.get("messages"), request.get("tools", [])
    if not messages or not _are_objects(messages):
        raise BadRequest("`messages` should be a list of messages.")
    if not _are_objects(tools) or any(tool.get("type") != "function" for tool in tools):
        raise BadRequest("`tools` should be a list of functions. A server's own tools cannot be metered.")
    if not isinstance(request.get("stream_options", {}), dict):
        raise BadRequest("`stream_options` should be an object.")
    for name in request.keys() & _COUNTS:
        if type(request[name]) is not int or request[name] < 1:
            raise BadRequest(f"`{name}` should be a whole number above 0.")
    if request.get("n", 1) > MAX_CHOICES:
        raise BadRequest(f"`n` should be at most {MAX_CHOICES}.")
    return {**request, "messages": list(map(_unwrapped, messages))}


def token_limit_of(request: Mapping[str, Any]) -> int | None:
    """The limit that a request asks for, if any."""
    return min((request[name] for name in _TOKEN_LIMITS if name in request), default=None)


def sampling_of(request: Mapping[str, Any], model: ModelConfig) -> dict[str, Any]:
    """The settings that a request passes on to the model. It can only lower the run's `max_tokens`.

    A field that the run sets to null is left out, since that is how users say that a model refuses it.
    """
    of_the_run = {"temperature": model.temperature, "top_p": model.top_p, **model.extra_body}
    left_out = {"messages", *_FOR_THE_GATEWAY, *(name for name, value in of_the_run.items() if value is None)}
    sampling = {name: value for name, value in request.items() if name not in left_out}
    limit = token_limit_of(request) or model.max_tokens
    return {**sampling, "max_tokens": limit} if limit < model.max_tokens else sampling


def completion(replies: Sequence[Reply], model: str) -> dict[str, Any]:
    """Builds the body of an answer."""
    choices = [
        {"index": index, "message": _message(reply), "finish_reason": reply.finish_reason}
        for index, reply in enumerate(replies)
    ]
    return {**_envelope("chat.completion", model), "choices": choices, "usage": _usage(replies)}


def events(replies: Sequence[Reply], model: str, *, with_usage: bool) -> Iterator[str]:
    """Yields the server-sent events of whole replies: none may be passed on before it is in the journal."""
    chunks: list[dict[str, Any]] = []
    for index, reply in enumerate(replies):
        delta = _message(reply)
        if reply.tool_calls:
            delta["tool_calls"] = [{**call, "index": n} for n, call in enumerate(reply.tool_calls)]
        chunks.append({"choices": [{"index": index, "delta": delta, "finish_reason": None}]})
        chunks.append({"choices": [{"index": index, "delta": {}, "finish_reason": reply.finish_reason}]})
    if with_usage:
        chunks.append({"choices": [], "usage": _usage(replies)})
    for chunk in chunks:
        yield f"data: {json.dumps(_envelope('chat.completion.chunk', model) | chunk)}\n\n"
    yield "data: [DONE]\n\n"


def _unwrapped(message: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM keeps `reasoning_details` under a key of its own, where no server looks for them."""
    plain = dict(message)
    wrapped = plain.pop("provider_specific_fields", None)
    if isinstance(wrapped, dict) and (details := wrapped.get("reasoning_details")):
        plain.setdefault("reasoning_details", details)
    return plain


def _are_objects(items: Any) -> bool:
    return isinstance(items, list) and all(isinstance(item, dict) for item in items)


def _envelope(kind: str, model: str) -> dict[str, Any]:
    # No time and no unique id, so that a replayed answer is the same to the byte.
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
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
