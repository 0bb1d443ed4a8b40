"""Reads what a server billed, in the words of any of its APIs and dialects."""

import math
from typing import Any

from autoresearch_bench.core import Reply

_DETAILS = ("prompt_tokens_details", "input_tokens_details")
_CACHED = (
    "cache_read_input_tokens",
    "prompt_cache_hit_tokens",
    "cached_tokens",
    *(f"{details}.cached_tokens" for details in _DETAILS),
)
_WRITTEN = (
    "cache_creation_input_tokens",
    *(f"{details}.cache_{word}_tokens" for details in _DETAILS for word in ("write", "creation")),
)
_REASONING = (
    "completion_tokens_details.reasoning_tokens",
    "output_tokens_details.reasoning_tokens",
    "output_tokens_details.thinking_tokens",
    "reasoning_tokens",
)


def read_usage(usage: Any) -> Reply:
    """Reads token counts into a reply without text. All that is billed beyond the prompt is output."""

    def count(*paths: str) -> int | None:
        """The largest, since a proxy may put a 0 under one name beside the count under another."""
        counts = (as_count(_at(usage, path)) for path in paths)
        return max((number for number in counts if number is not None), default=None)

    prompt, output = count("prompt_tokens", "input_tokens"), count("completion_tokens", "output_tokens")
    total, reasoning = count("total_tokens"), count(*_REASONING)
    cached, written = count(*_CACHED), count(*_WRITTEN)
    # Anthropic counts these beside the prompt, and proxies that add `prompt_tokens` mostly within it.
    apart = (count("cache_read_input_tokens") or 0) + (count("cache_creation_input_tokens") or 0)
    if prompt is not None and (count("prompt_tokens") is None or apart > prompt):
        prompt += apart
    if total is not None and prompt is not None:
        # xAI and Gemini count reasoning in the total alone.
        if output is not None and total > prompt + output:
            reasoning = reasoning or total - prompt - output
        output = max(output or 0, total - prompt)
    elif total is not None and output is not None:
        prompt = max(0, total - output)
    elif output is not None and reasoning and reasoning > output:
        # There is no total to tell by, but so small an output cannot include the reasoning.
        output += reasoning
    cached = cached and min(cached, prompt or 0)
    written = written and min(written, (prompt or 0) - (cached or 0))
    for_an_hour = count("cache_creation.ephemeral_1h_input_tokens")
    return Reply(
        None,
        finish_reason=None,
        prompt_tokens=prompt,
        completion_tokens=output,
        reasoning_tokens=reasoning,
        cached_tokens=cached,
        cache_write_tokens=written,
        hour_cache_write_tokens=for_an_hour and min(for_an_hour, written or 0),
        reported_usd=_reported_usd(usage),
    )


def as_count(value: object) -> int | None:
    if isinstance(value, str) and value.isdecimal() and len(value) < 20:
        return int(value)
    return None if (amount := _as_amount(value)) is None else int(amount)


def _reported_usd(usage: Any) -> float | None:
    """OpenRouter's `cost`. With the user's own key for a provider it is only a fee, on top of that bill."""
    cost = _as_amount(_at(usage, "cost"))
    if cost is None or not _at(usage, "is_byok"):
        return cost
    return cost + (_as_amount(_at(usage, "cost_details.upstream_inference_cost")) or 0)


def _as_amount(value: object) -> float | None:
    return value if isinstance(value, (int, float)) and 0 <= value < math.inf else None


def _at(found: Any, path: str) -> Any:
    for name in path.split("."):
        found = found.get(name) if isinstance(found, dict) else None
    return found
