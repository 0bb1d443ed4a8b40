"""Reserves tokens and dollars for the requests in flight, so that little is bought beyond the cut.

It decides when a trial begins, never what the trial is or whether it counts.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from autoresearch_bench.config.settings import RunConfig
from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.ledger import Spend
from autoresearch_bench.store.journal.reader import cost_of
from autoresearch_bench.store.journal.records import Call, Overspend

_WASTE_SHARE = 0.25
"""The part of a budget that failed attempts and probes may cost, on top of it, in one launch."""


@dataclass
class _ModelUse:
    longest_reply: Spend
    in_flight: int = 0
    replies: int = 0
    most_expensive: Spend = field(default_factory=Spend)

    def reserved(self) -> Spend:
        each = self.most_expensive
        # Short replies come first, so while most are still out, assume that they run to the limit.
        if self.in_flight > self.replies:
            each = each.plus(self.longest_reply)
        return Spend(tokens=self.in_flight * each.tokens, usd=self.in_flight * each.usd)


class BudgetReservation:
    """`reserve` before a request is sent, `release` however it ends, and `count` its call if it had one."""

    def __init__(self, config: RunConfig, journal: Journal) -> None:
        self._calls = config.budget.calls
        self._budget = {u: limit for u, limit in config.budget.limits.items() if u in ("tokens", "usd")}
        self._models = {
            name: _ModelUse(Spend(tokens=model.max_tokens, usd=model.price(0, model.max_tokens) or 0))
            for name, model in config.all_models.items()
        }
        self._paid = Spend()
        self._wasted = Spend()
        self._last_failure: str | None = None
        self._lacks_usage = False
        for call in filter(None, map(journal.call, journal.calls if self._budget else ())):
            self.count(call)

    @property
    def in_flight(self) -> int:
        return sum(use.in_flight for use in self._models.values())

    def reserve(self, model: str) -> None:
        self._models[model].in_flight += 1

    def release(self, model: str) -> None:
        self._models[model].in_flight -= 1

    def count(self, call: Call) -> None:
        use, cost = self._models[call.model], cost_of(call)
        use.replies += 1
        use.most_expensive = Spend._make(map(max, use.most_expensive, cost))
        self._paid = self._paid.plus(cost)
        self._lacks_usage |= call.reply.total_tokens is None

    def count_waste(self, overspend: Overspend) -> None:
        use, cost = self._models[overspend.model], cost_of(overspend)
        use.most_expensive = Spend._make(map(max, use.most_expensive, cost))
        self._wasted = self._wasted.plus(cost)
        self._last_failure = overspend.reply.error or self._last_failure

    @property
    def wasted_unit(self) -> str | None:
        """The unit in which failed attempts have cost more than their share. Nothing is sent after that."""
        return self._wasted.exceeds({unit: limit * _WASTE_SHARE for unit, limit in self._budget.items()})

    def check_waste(self) -> None:
        if unit := self.wasted_unit:
            cause = f" The last failure: {self._last_failure.rstrip('.')}." if self._last_failure else ""
            raise InfrastructureError(
                f"The server billed {getattr(self._wasted, unit):g} {unit} for failed attempts and probes, "
                f"which is over a quarter of budget.{unit}={self._budget[unit]:g}.{cause} "
                "Resume once the server works: each launch allows another quarter."
            )

    def leaves_room(self) -> bool:
        """Whether tokens and dollars would be left if every reply in flight were an expensive one."""
        if not self._budget:
            return True
        # Until a model has answered once, there is no telling what its prompts cost.
        if self._lacks_usage or any(use.in_flight and not use.replies for use in self._models.values()):
            return False
        expected = self._paid
        for use in self._models.values():
            expected = expected.plus(use.reserved())
        return not expected.reaches(self._budget)

    def is_nearly_spent(self) -> bool:
        """Whether one more call would use up the tokens or dollars, if it cost twice as much as any has."""
        expected = self._paid
        for use in self._models.values():
            expected = expected.plus(use.reserved()).plus(use.most_expensive).plus(use.most_expensive)
        return bool(expected.reaches(self._budget))

    def expected_calls(self) -> float:
        """How many calls the whole run will have, at the costs seen so far."""
        totals: list[float] = [self._calls] if self._calls else []
        for unit, limit in self._budget.items():
            if paid := getattr(self._paid, unit):
                totals.append(self._paid.calls * limit / paid)
        return min(totals, default=0)
