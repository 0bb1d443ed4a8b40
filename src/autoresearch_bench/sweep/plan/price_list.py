"""Looks up a hosted model's prices in the data that genai-prices ships. Its updater is never started."""

import functools
from importlib.util import find_spec
from typing import Any

from autoresearch_bench.config import ModelConfig, PriceTier, RunConfig, validate
from autoresearch_bench.store import Manifest

_LIBRARY_NAMES = {
    "input": "input_mtok",
    "output": "output_mtok",
    "cached_input": "cache_read_mtok",
    "cache_write": "cache_write_mtok",
    "hour_cache_write": "cache_write_1h_mtok",
}


class PriceList:
    """Copies listed prices into runs' settings. A sweep that goes on keeps those of its first launch."""

    def __init__(self, manifest: Manifest) -> None:
        self._stored: dict[tuple[object, object], tuple[PriceTier, ...]] = {}
        for run in manifest.runs:
            for model in (run.config["model"], *run.config.get("models", {}).values()):
                key = model.get("provider"), model["name"]
                if model.get("usd_per_million_input") is None and key not in self._stored:
                    self._stored[key] = tuple(validate(PriceTier, t) for t in model.get("listed_prices", ()))

    def fill_in(self, config: RunConfig) -> RunConfig:
        models = {name: self._priced(model) for name, model in config.models.items()}
        return config.changed(model=self._priced(config.model), models=models)

    def _priced(self, model: ModelConfig) -> ModelConfig:
        if model.prices or not model.provider or not model.name:
            return model
        key = model.provider, model.name
        return model.changed(listed_prices=self._stored[key] if key in self._stored else _look_up(*key))


@functools.cache
def _look_up(provider: str, name: str) -> tuple[PriceTier, ...]:
    """Returns today's prices, or none if the model is not listed or the library is not installed."""
    if not find_spec("genai_prices"):  # It needs Python 3.11.
        return ()
    from genai_prices import Usage, calc_price

    try:
        listed = calc_price(Usage(), name, provider_id=provider).model_price
    except LookupError:
        return ()
    steps = {ours: _steps(getattr(listed, theirs, None)) for ours, theirs in _LIBRARY_NAMES.items()}
    if not steps["input"] or not steps["output"]:
        return ()
    tiers = []
    prices: dict[str, float] = {}
    for start in sorted(set().union(*steps.values())):
        prices |= {kind: by_start[start] for kind, by_start in steps.items() if start in by_start}
        tiers.append(PriceTier(above_tokens=start, **prices))
    return tuple(tiers)


def _steps(price: Any) -> dict[int, float]:
    """Returns one of the library's prices, by the length of prompt above which each figure holds."""
    if hasattr(price, "tiers"):
        return {0: float(price.base), **{tier.start: float(tier.price) for tier in price.tiers}}
    return {} if price is None else {0: float(price)}
