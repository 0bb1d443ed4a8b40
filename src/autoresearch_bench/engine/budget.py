"""The budget gate: whether a trial may start, and whether the run is over. Samplers and frameworks share it.

The ledger says which trials count. The gate only keeps a run from buying much beyond them, by reserving
tokens and dollars for the calls in flight. So timing decides when a trial starts, but never what it is.
"""

import math
from dataclasses import dataclass, field
from functools import reduce

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import InfrastructureError, Kind
from autoresearch_bench.engine.spec import RunFault
from autoresearch_bench.store import Call, Ledger, Overspend, Spend, cost_of

MAX_IDLE = 100
"""Without `budget.evaluations`, this many evaluations in a row with no call finish a run."""
_MAX_FREE_CALLS = 100
_WASTE_SHARE = 0.25
"""The share of a budget that failed attempts and probes may cost, on top of it, in one launch."""


@dataclass
class _ModelUse:
    """One model's calls so far, from which the cost of those in flight is estimated."""

    longest_reply: Spend
    in_flight: int = 0
    replies: int = 0
    most_expensive: Spend = field(default_factory=Spend)

    def observe(self, cost: Spend) -> None:
        self.most_expensive = Spend._make(map(max, self.most_expensive, cost))

    def reserved(self) -> Spend:
        each = self.most_expensive
        # Short replies come first, so while most are still out, assume that they run to the limit.
        if self.in_flight > self.replies:
            each = each.plus(self.longest_reply)
        return Spend(tokens=self.in_flight * each.tokens, usd=self.in_flight * each.usd)


class BudgetGate:
    """Admits a run's trials. For a call: `may_start`, `reserve`, `release`, and `charge` for its reply."""

    def __init__(self, config: RunConfig, ledger: Ledger) -> None:
        self.max_calls = config.budget.calls or math.inf
        self.max_idle = math.inf if config.budget.evaluations else MAX_IDLE
        """The most evaluations in a row with no call."""
        self.billed_limits = {u: limit for u, limit in ledger.budget.items() if u in ("tokens", "usd")}
        """The limits in the units that only a server's bill tells."""
        self._ledger = ledger
        self._models = {
            name: _ModelUse(Spend(tokens=model.max_tokens, usd=model.price(0, model.max_tokens) or 0))
            for name, model in config.all_models.items()
        }
        self._paid = Spend()
        """For all replies, also those that the ledger has yet to enter."""
        self._wasted = Spend()
        self._last_failure = ""
        self._lacks_usage = False
        self._free_calls = 0
        """Calls in a row that used none of the budget."""

    @property
    def in_flight(self) -> int:
        return sum(use.in_flight for use in self._models.values())

    def ended_by(self, kind: Kind = "question") -> str | None:
        """The limit that forbids any further trial of this kind: a unit of the budget, or `idle`.

        A candidate needs no call, so it is still evaluated when the calls, tokens or dollars are used up.
        """
        ledger = self._ledger
        used_up = None if kind == "candidate" else ledger.spend.reaches(ledger.budget)
        return ledger.ended_by or used_up or ("idle" if ledger.idle >= self.max_idle else None)

    def may_start(self, kind: Kind, *, ahead: int) -> bool:
        """Whether a trial may start while `ahead` earlier ones, not yet in the ledger, may use up the budget.

        With none ahead it always may, so no reservation can stall a run.
        """
        ledger, in_flight = self._ledger, self.in_flight
        if ahead == 0:
            return True
        if ledger.spend.evaluations + ahead >= ledger.budget.get("evaluations", math.inf):
            return False
        if kind == "candidate":
            return ledger.idle + ahead - in_flight < self.max_idle
        if ledger.spend.calls + in_flight >= self.max_calls:
            return False
        # Until a model has answered once, there is no telling what its prompts cost.
        if self._lacks_usage or any(use.in_flight and not use.replies for use in self._models.values()):
            return not self.billed_limits
        return not self._would_be_spent([])

    def is_nearly_spent(self) -> bool:
        """Whether one more call would use up the tokens or dollars, if it cost twice as much as any has."""
        return self._would_be_spent(2 * [use.most_expensive for use in self._models.values()])

    def expected_calls(self) -> float:
        """Estimates how many calls the whole run will make, at the costs seen so far. 0 if unknown."""
        totals = [self.max_calls]
        for unit, limit in self.billed_limits.items():
            if paid := getattr(self._paid, unit):
                totals.append(self._paid.calls * limit / paid)
        return min(filter(math.isfinite, totals), default=0)

    def reserve(self, model: str) -> None:
        self._models[model].in_flight += 1

    def release(self, model: str) -> None:
        self._models[model].in_flight -= 1

    def charge(self, call: Call) -> None:
        """Counts a reply that was paid for."""
        use, cost = self._models[call.model], cost_of(call)
        use.replies += 1
        use.observe(cost)
        self._paid = self._paid.plus(cost)
        self._lacks_usage |= call.reply.total_tokens is None

    def charge_waste(self, overspend: Overspend) -> None:
        """Counts a failed attempt or a probe that the server billed."""
        self._models[overspend.model].observe(cost := cost_of(overspend))
        self._wasted = self._wasted.plus(cost)
        if cause := overspend.reply.error:
            self._last_failure = f" The last failure: {cause.rstrip('.')}."

    def waste_error(self) -> InfrastructureError | None:
        """The error that stops the run once failed attempts have cost more than their share, or None."""
        allowed = {unit: limit * _WASTE_SHARE for unit, limit in self.billed_limits.items()}
        if not (unit := self._wasted.exceeds(allowed)):
            return None
        return InfrastructureError(
            f"The server billed {getattr(self._wasted, unit):g} {unit} for failed attempts and probes, "
            f"which is over a quarter of budget.{unit}={self.billed_limits[unit]:g}.{self._last_failure} "
            "Resume once the server works: each launch allows another quarter."
        )

    def check_enforceable(self, call: Call, cost: Spend) -> None:
        """Raises `RunFault` if this trial, just entered in the ledger, shows that the budget cannot work."""
        budget = self._ledger.budget
        if call.reply.total_tokens is None and self.billed_limits:
            raise RunFault(
                f"The server reported no token usage for trial {call.index}, so a budget in tokens or "
                "dollars cannot be kept. Resume with budget.tokens=null budget.usd=null and a budget.calls."
            )
        # A refused prompt has no tokens, a local model no price, and a question no evaluation.
        self._free_calls = 0 if any(getattr(cost, unit) for unit in budget) else self._free_calls + 1
        if self._free_calls >= _MAX_FREE_CALLS:
            cause = f" ({call.reply.error})" if call.reply.error else ""
            raise RunFault(
                f"{self._free_calls} calls in a row used no {' or '.join(budget)}, so the budget may never "
                f"be reached{cause}. Set budget.calls as well."
            )

    def _would_be_spent(self, more: list[Spend]) -> bool:
        """Whether the calls in flight, at their dearest, and `more` would use up the tokens or dollars."""
        costs = [*more, *(use.reserved() for use in self._models.values())]
        return bool(self.billed_limits and reduce(Spend.plus, costs, self._paid).reaches(self.billed_limits))
