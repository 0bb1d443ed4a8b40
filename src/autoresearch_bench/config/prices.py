"""What tokens cost, in no particular API."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import Field

from autoresearch_bench.config.validation import Float, Int, Settings
from autoresearch_bench.core import DEFAULT_MODEL, Reply

REPORT_THEIR_COST = ("openrouter",)
"""The providers whose replies state what they cost."""

Price = Annotated[Float, Field(ge=0)]
"""Dollars for a million tokens."""


class PriceTier(Settings):
    """The prices of all of a call's tokens, if its prompt has more than `above_tokens`."""

    above_tokens: Annotated[Int, Field(ge=0)] = 0
    input: Price
    output: Price
    cached_input: Price | None = None
    cache_write: Price | None = None
    hour_cache_write: Price | None = None

    @property
    def input_prices(self) -> tuple[float, float, float, float]:
        """The prices of a prompt's token that is plain, cached, written, and written for an hour."""
        cached = self.input if self.cached_input is None else self.cached_input
        written = self.input if self.cache_write is None else self.cache_write
        return self.input, cached, written, self.hour_cache_write or written


def price_of(usage: Reply, tiers: Sequence[PriceTier]) -> float | None:
    """Returns the dollars for these token counts, or None without prices or counts."""
    if not tiers or usage.prompt_tokens is None or usage.completion_tokens is None:
        return None
    tier = _reached(tiers, usage.prompt_tokens)[-1]
    cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
    for_an_hour = usage.hour_cache_write_tokens or 0
    counts = usage.prompt_tokens - cached - written, cached, written - for_an_hour, for_an_hour
    prompt = sum(count * price for count, price in zip(counts, tier.input_prices, strict=True))
    return (prompt + usage.completion_tokens * tier.output) / 1e6


def highest_price_of(prompt_tokens: int, completion_tokens: int, tiers: Sequence[PriceTier]) -> float:
    """Returns the most dollars that a call with up to this many tokens can cost."""
    reached = _reached(tiers, prompt_tokens)
    return max(prompt_tokens * max(t.input_prices) + completion_tokens * t.output for t in reached) / 1e6


def unpriced_models(stored: Mapping[str, Any]) -> set[str]:
    """Returns the models of a stored config whose dollars are unknown, if those of others are known."""
    models = {DEFAULT_MODEL: stored.get("model", {}), **stored.get("models", {})}
    unpriced = {name for name, model in models.items() if not _has_a_cost(model)}
    return unpriced if len(unpriced) < len(models) else set()


def _has_a_cost(model: Mapping[str, Any]) -> bool:
    has_own = None not in (model.get("usd_per_million_input"), model.get("usd_per_million_output"))
    return has_own or bool(model.get("listed_prices")) or model.get("provider") in REPORT_THEIR_COST


def _reached(tiers: Sequence[PriceTier], prompt_tokens: int) -> list[PriceTier]:
    first, *higher = sorted(tiers, key=lambda tier: tier.above_tokens)
    return [first, *(tier for tier in higher if prompt_tokens > tier.above_tokens)]
