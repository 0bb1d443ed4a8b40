"""Classifies a server's errors. Whether the request or the server is at fault is for the pool to find."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from autoresearch_bench.core import TOKEN_LIMITS, Reply

FailureKind = Literal["fatal", "rejected", "error", "unavailable", "busy", "lost"]
"""
- fatal: the key, the account, the address or the model's name is wrong, so no request can succeed.
- rejected: the server will not take it, for its prompt or for a setting. Sending it again is of no use.
- error: the server broke while it answered, by chance or because of this request.
- unavailable: no answer came, which is nearly always the fault of the server or the network.
- busy: the server has no connection or no quota for us, which is never one request's fault.
- lost: our own client died while it waited, which costs the request none of its retries.
"""

_TIMEOUT_STATUSES = (408, 502, 504, 524)
_OVERLOADED_STATUSES = (503, 529)
_LONGEST_MESSAGE = 400
# These only choose the outcome's name. An overflow in other words is found to be `refused`.
_CONTEXT_OVERFLOW = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum (context|prompt) length|context length is only"
    r"|longer than the (maximum model|model's context) length|exceeds the maximum allowed length"
    r"|(prompt|input) is too long|exceeds? (the )?(available |model's )?context (window|size|limit|length)"
    r"|input token count.{0,20} exceeds the maximum",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Failure:
    """An attempt that brought no reply."""

    cause: str
    kind: FailureKind
    retry_after_s: float | None = None
    status: int | None = None
    connection_dropped: bool = False
    """It ended as it would if a proxy had timed out an idle connection."""
    billed: Reply | None = None
    """What the server sent before it gave up, if it reported tokens for that."""
    turned_away: bool = False
    """The server did no work on it, so it is free even though no usage says so."""

    @property
    def usage(self) -> Reply | None:
        """What it cost, as `Account.settle` takes it."""
        if self.turned_away and not self.billed:
            return None
        return replace(self.billed or Reply(None, finish_reason=None), error=self.cause)

    @property
    def transient(self) -> bool:
        return self.kind not in ("fatal", "rejected")


def read_http_error(status: int, payload: bytes, headers: Mapping[str, str]) -> Reply | Failure:
    """Reads an error response as a Failure, or as a `context_overflow` reply if the prompt was too long."""
    text, wait_s = error_text(payload), _retry_after(headers)
    if status in (400, 413, 422, 500) and _CONTEXT_OVERFLOW.search(payload.decode(errors="replace")):
        return Reply(None, finish_reason="context_overflow", prompt_tokens=0, completion_tokens=0, error=text)
    kind = _kind(status, text, asks_to_wait=wait_s is not None)
    return Failure(
        f"HTTP {status}: {text}",
        kind,
        wait_s,
        status,
        connection_dropped=status in _TIMEOUT_STATUSES,
        turned_away=(status < 500 and status != 408) or status in _OVERLOADED_STATUSES,
    )


def error_text(payload: bytes) -> str:
    """Extracts a short message from an error's body, which is JSON in one of several shapes, or a page."""
    found: Any = payload.decode(errors="replace")
    with suppress(ValueError, RecursionError):
        found = json.loads(found)
        if isinstance(found, list) and len(found) == 1:  # As Gemini sends it.
            found = found[0]
        for key in ("error", "detail", "message"):
            found = (found.get(key) or found) if isinstance(found, dict) else found
    text = " ".join(str(found).encode(errors="replace").decode().split())
    if len(text) > _LONGEST_MESSAGE:  # Cut between words, since half of a key would not be redacted.
        text = re.sub(r"\S{1,200}$", "", text[:_LONGEST_MESSAGE])
    return text or "no message"


def advice_on_settings(cause: str, body: Mapping[str, Any]) -> str:
    """Returns a sentence that names the setting behind each request field that the error mentions."""
    named = [name for name in body if re.search(rf"\b{re.escape(name)}\b", cause, re.IGNORECASE)]
    fixes = []
    for name in named:
        if name in ("temperature", "top_p", "reasoning_effort"):
            fixes.append(f"model.{name}=null leaves out `{name}`")
        elif name in ("stream", "stream_options"):
            fixes.append("model.stream=false asks for no stream")
        elif name == "max_tokens" and "max_completion_tokens" in cause:
            fixes.append("model.max_tokens_field=max_completion_tokens renames `max_tokens`")
        elif name in TOKEN_LIMITS:
            fixes.append(f"model.max_tokens sets `{name}`")
        elif name in ("reasoning", "output_config"):
            fixes.append(f"model.reasoning_effort=null leaves out `{name}.effort`")
        elif name not in ("model", "messages", "input", "system"):
            fixes.append(f"++model.extra_body.{name}=null leaves out `{name}`")
    return f" In a new sweep, {'; '.join(dict.fromkeys(fixes))}." if fixes else ""


def _kind(status: int, text: str, *, asks_to_wait: bool) -> FailureKind:
    # One request that is larger than a whole minute's allowance gets a 429 that no wait will end.
    if status == 429 and "request too large" in text.lower():
        return "rejected"
    if status in (409, 429) or (status == 402 and asks_to_wait):
        return "busy"
    if status in (401, 402, 404, 405, 407) or status < 400:
        return "fatal"
    if status == 500:
        return "error"
    return "unavailable" if status == 408 or status > 500 else "rejected"


def _retry_after(headers: Mapping[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0.0, float(headers["retry-after"]))
    with suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return None
