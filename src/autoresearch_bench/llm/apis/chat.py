"""The chat completions API: builds a request's body, and reads a reply in any server's dialect."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm.apis.usage import as_count, read_usage
from autoresearch_bench.llm.failures import Failure, error_text, read_http_error

PATH = "chat/completions"
MAX_REPLY_MB = 16
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")
"""The two names that servers have for the limit on a reply's tokens."""

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape can raise."""

_GAVE_UP = ("abort", "error", "insufficient_system_resource")
_FILTERED = ("content_filter", "refusal")
_DECODER = json.JSONDecoder(parse_constant=lambda _: None, strict=False)


def request_body(
    model: ModelConfig, messages: list[Message], seed: int, sampling: Mapping[str, Any]
) -> dict[str, Any]:
    """Builds a request from the model's settings, then `extra_body`, then the trial's own `sampling`."""
    body: dict[str, Any] = {
        "model": model.name,
        "messages": messages,
        "seed": seed,
        "temperature": model.temperature,
        "top_p": model.top_p,
        model.max_tokens_field: model.max_tokens,
        "reasoning_effort": model.reasoning_effort,
    }
    for overrides in (model.extra_body, sampling):
        # The limit has two names. Either sets it, and it is sent under the one that this server knows.
        body |= {name: value for name, value in overrides.items() if name not in TOKEN_LIMITS}
        if limits := [overrides[name] for name in TOKEN_LIMITS if name in overrides]:
            body[model.max_tokens_field] = next(filter(None, reversed(limits)), None)
    return {key: value for key, value in body.items() if value is not None}


def probe_body(model: ModelConfig, like: list[Message]) -> dict[str, Any]:
    """Builds a probe: the run's settings with a harmless prompt that takes few tokens to answer.

    It keeps the token limit and the role of a system message, since a server may refuse either.
    """
    messages = [{"role": "user", "content": "Reply with the word OK."}]
    if like and (role := like[0].get("role")) in ("system", "developer"):
        messages.insert(0, {"role": role, "content": "Be brief."})
    return request_body(model, messages, 1, {})


def parse_json(payload: bytes | str) -> Any:
    """Parses JSON leniently, so that one bad byte spoils one character and not a reply that was paid for."""
    return _DECODER.decode(payload if isinstance(payload, str) else payload.decode("utf-8-sig", "replace"))


def read_reply(payload: bytes) -> Reply | Failure:
    """Reads the body of a successful response that is not streamed."""
    try:
        response = parse_json(payload)
    except MALFORMED:
        response = None
    return read_completion(response) if isinstance(response, dict) else _no_completion(payload)


def read_completion(response: Mapping[str, Any]) -> Reply | Failure:
    """Reads a parsed completion. The usage that it reports is in the reply, or in the failure's `billed`."""
    usage = read_usage(response.get("usage"))
    try:
        reply = _read_choice(response["choices"][0], usage)
    except MALFORMED:
        reply = None
    billed = (reply or usage) if usage.total_tokens else None
    if reply and reply.finish_reason in _GAVE_UP:
        cause = f"it gave up on the request (finish reason `{reply.finish_reason}`)"
        return Failure(cause, "error", billed=billed)
    if reply:
        return reply
    payload = json.dumps(response).encode()
    if error := response.get("error"):
        # OpenRouter, and any server whose stream has begun, sends its error with a status of 200.
        code = as_count(error.get("code")) if isinstance(error, dict) else None
        result = read_http_error(code if code and 400 <= code < 600 else 500, payload, {})
        if isinstance(result, Failure):
            return replace(result, billed=billed)
        return replace(billed, finish_reason=result.finish_reason, error=result.error) if billed else result
    if billed:
        return refused_reply(
            f"the server billed the request and sent no message: {error_text(payload)}", billed
        )
    return _no_completion(payload)


def refused_reply(cause: str, usage: Reply | None = None) -> Reply:
    """Makes the reply of a `refused` trial. It costs what the server reported for it, or else nothing."""
    if usage is None or usage.total_tokens is None:
        usage = replace(usage or Reply(None), prompt_tokens=0, completion_tokens=0)
    return replace(usage, finish_reason="refused", error=cause)


def oversized_reply(usage: Reply) -> Reply:
    return refused_reply(f"the reply is over the limit of {MAX_REPLY_MB} MB; lower model.max_tokens", usage)


def find_usage(fragment: bytes) -> Reply:
    """Finds the usage in a piece of a reply that is too large to parse."""
    _, found, rest = fragment.decode(errors="replace").rpartition('"usage"')
    with suppress(*MALFORMED):
        return read_usage(found and _DECODER.raw_decode(rest.lstrip(": \t\r\n"))[0])
    return read_usage(None)


def _no_completion(payload: bytes) -> Failure:
    return Failure(f"its answer is no chat completion: {error_text(payload)}", "error")


def _read_choice(choice: Mapping[str, Any], usage: Reply) -> Reply:
    finish_reason = _text(choice.get("finish_reason"))
    # A choice that was stopped before its first token may have no message at all.
    message = (choice.get("message") or {}) if finish_reason not in (None, "stop") else choice["message"]
    reply = replace(
        usage,
        content=_text(message.get("content")),
        reasoning=_text(message.get("reasoning") or message.get("reasoning_content")),
        finish_reason=finish_reason,
        tool_calls=tuple(dict(call) for call in message.get("tool_calls") or ()),
        reasoning_details=tuple(dict(detail) for detail in message.get("reasoning_details") or ()),
    )
    declined = None if reply.content else _text(message.get("refusal"))
    if declined or (finish_reason or "").startswith(_FILTERED):
        return refused_reply(
            declined or f"the server stopped the reply (finish reason `{finish_reason}`)", reply
        )
    return reply


def _text(value: Any) -> str | None:
    if isinstance(value, list):
        value = "".join(part["text"] for part in value if part.get("type") == "text")
    # JSON can carry half of a surrogate pair, which no file or terminal can.
    return None if value is None else str(value.encode(errors="replace").decode())
