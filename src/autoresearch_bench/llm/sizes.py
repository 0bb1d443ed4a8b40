"""Bounds a request's tokens from above and from below, without a tokenizer."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm.apis.chat import request_body

_CLASSES = b"".join(
    b"a" if byte.isalpha() else b"0" if byte.isdigit() else b" " for byte in (bytes([n]) for n in range(256))
)
# Tokenizers split text between words and numbers, and within long ones, before they merge anything.
_TOKEN_STARTS = (b" a", b"0a", b" 0", b"a0", b"a" * 13, b"0" * 4)
_MARGIN = 0.8
_SMALLEST_CONTEXT = 250
_MOST_REMEMBERED = 50_000
_least_by_hash: dict[int, int] = {}


def most_tokens(model: ModelConfig, messages: list[Message], sampling: Mapping[str, Any]) -> tuple[int, int]:
    """Returns the most tokens of a request's prompt and of its reply. No token is shorter than a byte.

    The APIs differ only in the names of their fields, so one serves for all.
    """
    body = request_body(model, messages, 0, sampling)
    limit = body.get(model.max_tokens_field)
    size = len(json.dumps(body, ensure_ascii=False, default=str).encode(errors="replace"))
    return size, limit if isinstance(limit, int) and limit > 0 else model.max_tokens


def with_limit_named(reply: Reply, body: Mapping[str, Any]) -> Reply:
    """Marks a reply of the Responses API that used up its limit. llama.cpp calls it `completed`."""
    limit = body.get("max_output_tokens")
    is_cut = isinstance(limit, int) and (reply.completion_tokens or 0) >= limit
    return replace(reply, finish_reason="length") if is_cut and reply.finish_reason == "stop" else reply


def unless_cut(reply: Reply, messages: Sequence[Message]) -> Reply:
    """Returns the reply, or a `context_overflow` if its server counted fewer tokens than the prompt has."""
    if reply.error or (counted := reply.prompt_tokens or 0) < _SMALLEST_CONTEXT:
        return reply
    # A chat template may drop the reasoning in the model's own earlier turns.
    texts = (_text(message) for message in messages if message.get("role") not in ("assistant", None))
    if counted >= (least := int(_MARGIN * sum(map(_least_tokens, texts)))):
        return reply
    error = (
        f"the server cut the prompt: it counted {counted:,} tokens, and the prompt has at least {least:,}. "
        "Raise the server's context"
    )
    return replace(
        reply, content=None, tool_calls=(), blocks=(), finish_reason="context_overflow", error=error
    )


def _least_tokens(text: str) -> int:
    """Remembers its answers, since each request of a conversation repeats the earlier ones."""
    if (key := hash(text)) not in _least_by_hash:
        if len(_least_by_hash) >= _MOST_REMEMBERED:
            _least_by_hash.clear()
        classes = b" " + text.encode(errors="replace").translate(_CLASSES)
        _least_by_hash[key] = sum(map(classes.count, _TOKEN_STARTS))
    return _least_by_hash[key]


def _text(message: Message) -> str:
    if isinstance(content := message.get("content"), list):
        return " ".join(str(part.get("text", "")) for part in content if isinstance(part, dict))
    return str(content or "")
