"""What reading a reply takes in every API: lenient JSON, refusals, and errors in a successful response."""

import json
import math
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoresearch_bench.core import Reply
from autoresearch_bench.llm.apis.usage import as_count, read_usage
from autoresearch_bench.llm.failures import Failure, error_text, read_http_error

MAX_REPLY_MB = 16

MALFORMED = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
"""What reading JSON of the wrong shape can raise."""

_GAVE_UP = ("abort", "error", "insufficient_system_resource", "server_timeout")
_FILTERED = ("content_filter", "refusal")
_STATUS_OF_ERROR = {
    "invalid_request_error": 400,
    "invalid_prompt": 400,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "overloaded_error": 529,
    "server_is_overloaded": 503,
}
# No journal can hold a number that is not finite.
_DECODER = json.JSONDecoder(
    parse_constant=lambda _: None,
    parse_float=lambda text: number if math.isfinite(number := float(text)) else None,
    strict=False,
)


def parse_json(payload: bytes | str) -> Any:
    """Parses JSON leniently, so that one bad byte spoils one character and not a reply that was paid for."""
    return _DECODER.decode(payload if isinstance(payload, str) else payload.decode("utf-8-sig", "replace"))


def read_payload(payload: bytes, read: Callable[[Mapping[str, Any]], Reply | Failure]) -> Reply | Failure:
    """Reads the body of a successful response that is not streamed."""
    try:
        response = parse_json(payload)
    except MALFORMED:
        response = None
    return read(response) if isinstance(response, dict) else _no_reply(payload)


def reply_or_failure(
    response: Mapping[str, Any], read: Callable[[Mapping[str, Any], Reply], Reply | None]
) -> Reply | Failure:
    """Reads a response, in which `read` finds the message and adds it to the usage."""
    usage = read_usage(response.get("usage"))
    try:
        reply = read(response, usage)
    except MALFORMED:
        reply = None
    billed = (reply or usage) if usage.total_tokens else None
    if reply and reply.finish_reason in _GAVE_UP:
        cause = f"it gave up on the request (finish reason `{reply.finish_reason}`)"
        return Failure(cause, "error", billed=billed)
    if reply:
        return reply
    if error := response.get("error"):
        # OpenRouter, and any server whose stream has begun, sends its error with a status of 200.
        result = read_http_error(_status_of(error), json.dumps({"error": error}).encode(), {})
        if isinstance(result, Failure):
            return replace(result, billed=billed)
        return replace(billed, finish_reason=result.finish_reason, error=result.error) if billed else result
    payload = json.dumps(response).encode()
    if billed:
        return refused_reply(
            f"the server billed the request and sent no message: {error_text(payload)}", billed
        )
    return _no_reply(payload)


def unless_declined(reply: Reply, refusal: str | None = None) -> Reply:
    """Returns the reply, or a `refused` one if the model declined or a filter stopped it."""
    declined = None if reply.content else refusal
    if declined or (reply.finish_reason or "").startswith(_FILTERED):
        cause = declined or f"the server stopped the reply (finish reason `{reply.finish_reason}`)"
        return refused_reply(cause, reply)
    return reply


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


def text_of(value: Any, part_type: str = "text", field: str = "text") -> str | None:
    """Returns a text, or the joined texts of a list's parts of that type."""
    if isinstance(value, list):
        value = "".join(part[field] for part in value if part.get("type") == part_type)
    # JSON can carry half of a surrogate pair, which no file or terminal can.
    return None if value is None else str(value.encode(errors="replace").decode())


def tool_call(identifier: Any, name: Any, arguments: Any) -> dict[str, Any]:
    """Returns a tool call as chat completions have it."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)
    return {"id": identifier, "type": "function", "function": {"name": name, "arguments": text}}


def _status_of(error: Any) -> int:
    if not isinstance(error, dict):
        return 500
    if (code := as_count(error.get("code"))) and 400 <= code < 600:
        return code
    return _STATUS_OF_ERROR.get(str(error.get("code") or error.get("type")), 500)


def _no_reply(payload: bytes) -> Failure:
    return Failure(f"its answer is no completion: {error_text(payload)}", "error")
