"""Computes the most that a sweep can spend in each unit, from its settings alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import counted, dollars, table, whole
from autoresearch_bench.engine import MAX_IDLE


class Ceiling(NamedTuple):
    """The most that one run can spend in one unit, and why."""

    amount: float
    """Infinite where there is none."""
    reason: str


def describe_ceilings(configs: Sequence[RunConfig]) -> str:
    units = {"calls": _calls, "tokens": _tokens, "usd": _usd, "evaluations": _evaluations}
    rows = []
    for unit, ceiling_of in units.items():
        ceilings = list(map(ceiling_of, configs))
        unbounded = [ceiling for ceiling in ceilings if math.isinf(ceiling.amount)]
        reasons = "; ".join(dict.fromkeys(ceiling.reason for ceiling in unbounded or ceilings))
        if not unbounded:
            show = dollars if unit == "usd" else whole
            rows.append((unit, show(sum(ceiling.amount for ceiling in ceilings)), reasons))
        else:
            some = f"in {counted(len(unbounded), 'run')}, " if len(unbounded) < len(ceilings) else ""
            rows.append((unit, "no bound", some + reasons))
    rows.append(("cpu_s", "no bound", "no budget counts it; only each evaluation has a time limit"))
    lines = [table(["unit", "at most", "why"], rows)]
    if any(config.budget.tokens or config.budget.usd for config in configs):
        lines.append("Calls that are under way when a run reaches its tokens or dollars are paid for on top.")
    return "\n".join(lines)


def _lowest(ceilings: Sequence[Ceiling], otherwise: str) -> Ceiling:
    return min([Ceiling(math.inf, otherwise), *ceilings], key=lambda ceiling: ceiling.amount)


def _budgeted(config: RunConfig, unit: str) -> Ceiling:
    return Ceiling(config.budget.limits.get(unit, math.inf), f"budget.{unit}")


def _calls(config: RunConfig) -> Ceiling:
    return _lowest([_budgeted(config, "calls")], "a call may cost little or nothing: set budget.calls")


def _tokens(config: RunConfig) -> Ceiling:
    ceilings, models = [_budgeted(config, "tokens")], config.all_models.values()
    if all(model.embedded for model in models):
        context = max(model.context for model in models)
        ceilings.append(Ceiling(_calls(config).amount * context, "every call fills model.context"))
    if cheapest := min(_prices(config), default=0):
        ceilings.append(Ceiling(_budgeted(config, "usd").amount / cheapest, "budget.usd at the lowest price"))
    return _lowest(ceilings, "no setting limits the length of a prompt: set budget.tokens")


def _usd(config: RunConfig) -> Ceiling:
    if not (prices := _prices(config)):
        fix = "set its usd_per_million_input and usd_per_million_output"
        return Ceiling(math.inf, f"a model has no prices: {fix}")
    if not max(prices):
        return Ceiling(0, "the prices are zero")
    by_tokens = Ceiling(_tokens(config).amount * max(prices), "every token at the highest price")
    return _lowest([_budgeted(config, "usd"), by_tokens], "the tokens have no bound: set budget.usd")


def _prices(config: RunConfig) -> list[float]:
    """Returns the dollars for one token of each kind and model, or none if a model lacks prices."""
    prices = []
    for model in config.all_models.values():
        if model.price(0, 0) is None:
            return []
        kinds = model.usd_per_million_input, model.usd_per_million_output, model.usd_per_million_cached_input
        prices += [price / 1e6 for price in kinds if price is not None]
    return prices


def _evaluations(config: RunConfig) -> Ceiling:
    ceilings, calls = [_budgeted(config, "evaluations")], _calls(config).amount
    if config.sampler.is_built_in:  # None of them asks for a `Candidate`.
        ceilings.append(Ceiling(calls, "one for each call"))
    elif config.budget.evaluations is None:
        reason = f"your sampler or framework may ask for {MAX_IDLE} between two calls"
        ceilings.append(Ceiling(calls + (calls + 1) * MAX_IDLE, reason))
    return _lowest(ceilings, "the calls have no bound: set budget.evaluations")
