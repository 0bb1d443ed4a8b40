"""Works out, before a request is sent, the most that it can be billed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autoresearch_bench.config import ModelConfig, highest_price_of, price_of
from autoresearch_bench.core import Message, Reply
from autoresearch_bench.llm import most_tokens
from autoresearch_bench.store import Spend


@dataclass(frozen=True)
class Quote:
    """The most that one attempt at a request can be billed."""

    model: str
    prompt_tokens: int
    completion_tokens: int
    usd: float | None
    """None for a model without prices."""

    @property
    def cost(self) -> Spend:
        return Spend(1, self.prompt_tokens + self.completion_tokens, self.usd or 0.0)


class Quoter:
    """Quotes one model's requests. A server that bills above a quote raises the later ones."""

    def __init__(self, name: str, model: ModelConfig) -> None:
        self.has_seen_a_bill = False
        self._name = name
        self._model = model
        self._least_prompt = self._least_completion = 0
        self._markup = 1.0
        """The highest ratio of a cost that the server reported to the cost by the model's prices."""

    def quote(self, messages: list[Message], sampling: Mapping[str, Any]) -> Quote:
        prompt, completion = most_tokens(self._model, messages, sampling)
        prompt, completion = max(prompt, self._least_prompt), max(completion, self._least_completion)
        prices = self._model.prices
        usd = self._markup * highest_price_of(prompt, completion, prices) if prices else None
        return Quote(self._name, prompt, completion, usd)

    def observe(self, quote: Quote, usage: Reply) -> None:
        """Learns from what an attempt with this quote was billed."""
        self.has_seen_a_bill = True
        if (prompt := usage.prompt_tokens or 0) > quote.prompt_tokens:
            self._least_prompt = max(self._least_prompt, prompt)
        if (completion := usage.completion_tokens or 0) > quote.completion_tokens:
            self._least_completion = max(self._least_completion, completion)
        if listed := price_of(usage, self._model.prices):
            self._markup = max(self._markup, (self._model.cost(usage) or 0) / listed)
