"""Computes the most that a sweep can spend in each unit, from its settings alone."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from autoresearch_bench.config import RunConfig, qualify_setting_names
from autoresearch_bench.core import budget_text, counted, dollars, table, whole
from autoresearch_bench.engine import ALLOWANCE, MAX_IDLE, Quoter, billed_limits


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
    if any(map(billed_limits, configs)):
        lines.append("Each run may be billed one call on top of its tokens or dollars.")
    return "\n".join([*lines, *concurrency_notes(configs)])


def summarise_ceilings(configs: Sequence[RunConfig]) -> str:
    """Says in one line the most that the sweep can spend on models."""
    units = {"calls": _calls, "tokens": _tokens, "usd": _usd}
    totals = {
        unit: sum(ceiling_of(config).amount for config in configs) for unit, ceiling_of in units.items()
    }
    bounds = [budget_text({u: n if u == "usd" else int(n)}) for u, n in totals.items() if 0 < n < math.inf]
    text = "The sweep's calls have no bound"
    if bounds:
        text = f"The sweep can spend at most {', '.join(bounds)}, from its first launch to its end"
    if any(map(billed_limits, configs)):
        text += ". That includes a quarter over the budget, for faults. Each run may be billed one call more"
    if math.isinf(totals["usd"]) and any(model.prices for c in configs for model in c.all_models.values()):
        text += ". Its dollars have no bound: set budget.usd"
    return f"{text}."


def concurrency_notes(configs: Sequence[RunConfig]) -> list[str]:
    """Says where the bound on a run's bill allows fewer calls at a time than its model does."""
    return list(dict.fromkeys(note for config in configs for note in _concurrency_notes(config)))


def _concurrency_notes(config: RunConfig) -> Iterator[str]:
    for unit, limit in billed_limits(config).items():
        for name, model in config.all_models.items():
            quote = Quoter(name, model).quote([], {})
            if unit == "usd" and quote.usd is None:
                at_once, remedy = 1, "Give model.usd_per_million_input and model.usd_per_million_output"
            elif cost := getattr(quote.cost, unit):
                at_once = max(1, int(limit * ALLOWANCE / cost))
                remedy = f"Lower model.max_tokens={model.max_tokens} or raise the budget"
            else:
                continue
            if at_once < min(model.max_concurrency, config.budget.calls or math.inf):
                yield qualify_setting_names(
                    name,
                    f"To keep its bill within budget.{unit}={limit:g} and a quarter, a run makes at most "
                    f"{counted(at_once, 'call')} at a time, and fewer with long prompts, although "
                    f"model.max_concurrency is {model.max_concurrency}. {remedy} for more.",
                )


def _lowest(ceilings: Sequence[Ceiling], otherwise: str) -> Ceiling:
    return min([Ceiling(math.inf, otherwise), *ceilings], key=lambda ceiling: ceiling.amount)


def _budgeted(config: RunConfig, unit: str) -> Ceiling:
    if limit := billed_limits(config).get(unit):
        return Ceiling(limit * (1 + ALLOWANCE), f"budget.{unit} and a quarter")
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
        if config.budget.usd:  # Its server reports the cost.
            return _budgeted(config, "usd")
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
        if not model.prices:
            return []
        prices += [price / 1e6 for tier in model.prices for price in (*tier.input_prices, tier.output)]
    return prices


def _evaluations(config: RunConfig) -> Ceiling:
    ceilings, calls = [_budgeted(config, "evaluations")], _calls(config).amount
    if config.sampler.is_built_in:  # None of them asks for a `Candidate`.
        ceilings.append(Ceiling(calls, "one for each call"))
    elif config.budget.evaluations is None:
        reason = f"your sampler or framework may ask for {MAX_IDLE} between two calls"
        ceilings.append(Ceiling(calls + (calls + 1) * MAX_IDLE, reason))
    return _lowest(ceilings, "the calls have no bound: set budget.evaluations")
