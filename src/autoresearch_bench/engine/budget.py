"""The budget gate: whether a trial may start, and whether the run is over. Samplers and frameworks share it.

The ledger says which trials count. The gate only keeps a run from buying beyond them, with the bill's help
for tokens and dollars. So timing decides when a trial starts, but never what it is.
"""

import math

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import Kind
from autoresearch_bench.engine.bill import Bill
from autoresearch_bench.engine.quotes import Quote
from autoresearch_bench.engine.spec import RunFault
from autoresearch_bench.store import Call, Journal, Ledger, Overspend, Spend, cost_of

MAX_IDLE = 100
"""Without `budget.evaluations`, this many evaluations in a row with no call finish a run."""
_MAX_FREE_CALLS = 100


class BudgetGate:
    """Admits a run's trials."""

    def __init__(self, config: RunConfig, ledger: Ledger, journal: Journal, bill: Bill) -> None:
        self.max_calls = config.budget.calls or math.inf
        self.max_idle = math.inf if config.budget.evaluations else MAX_IDLE
        """The most evaluations in a row with no call."""
        self._ledger = ledger
        self._journal = journal
        self._bill = bill
        self._free_calls = 0
        """Calls in a row that used none of the budget."""

    @property
    def in_flight(self) -> int:
        return len(self._bill.held)

    def ended_by(self, kind: Kind = "question") -> str | None:
        """The limit that forbids any further trial of this kind: a unit of the budget, or `idle`.

        A candidate needs no call, so it is still evaluated when the calls, tokens or dollars are used up.
        """
        ledger = self._ledger
        used_up = None if kind == "candidate" else self._used_up()
        return ledger.ended_by or used_up or ("idle" if ledger.idle >= self.max_idle else None)

    def may_start(self, quote: Quote | None, *, ahead: int) -> bool:
        """Whether a trial may start while `ahead` earlier ones, not yet in the ledger, may use up the budget.

        `quote` is that of its call, if it needs one. With none ahead it always may,
        so no reservation can stall a run.
        """
        ledger, in_flight = self._ledger, self.in_flight
        if ahead == 0:
            return True
        if ledger.spend.evaluations + ahead >= ledger.budget.get("evaluations", math.inf):
            return False
        if quote is None:
            return ledger.idle + ahead - in_flight < self.max_idle
        return ledger.spend.calls + in_flight < self.max_calls and self._bill.has_room(quote)

    def crossed_by(self, call: Call | Overspend) -> str | None:
        """The limit in tokens or dollars that this reply would cross as the next trial, if any."""
        return self._ledger.spend.plus(cost_of(call)).exceeds(self._bill.limits)

    def expected_calls(self) -> float:
        """Estimates how many calls the whole run will make, at the costs seen so far. 0 if unknown."""
        totals = [self.max_calls]
        replies = self._bill.replies
        for unit, limit in self._bill.limits.items():
            if paid := getattr(replies, unit):
                totals.append(replies.calls * limit / paid)
        return min(filter(math.isfinite, totals), default=0)

    def check_enforceable(self, call: Call, cost: Spend) -> None:
        """Raises `RunFault` if this trial, just entered in the ledger, shows that the budget cannot work."""
        budget = self._ledger.budget
        if call.reply.total_tokens is None and self._bill.limits:
            raise RunFault(
                f"The server reported no token usage for trial {call.index}, so a budget in tokens or "
                "dollars cannot be kept. Resume with budget.tokens=null budget.usd=null and a budget.calls."
            )
        if call.usd is None and "usd" in budget and call.reply.total_tokens:
            raise RunFault(
                f"The server reported no cost for trial {call.index}, and the model has no prices, so "
                "budget.usd cannot be kept. Resume with budget.usd=null and a budget.tokens."
            )
        # A refused prompt has no tokens, a local model no price, and a question no evaluation.
        self._free_calls = 0 if any(getattr(cost, unit) for unit in budget) else self._free_calls + 1
        if self._free_calls >= _MAX_FREE_CALLS:
            cause = f" ({call.reply.error})" if call.reply.error else ""
            raise RunFault(
                f"{self._free_calls} calls in a row used no {' or '.join(budget)}, so the budget may never "
                f"be reached{cause}. Set budget.calls as well."
            )

    def _used_up(self) -> str | None:
        crossed = filter(None, map(self.crossed_by, self._journal.withheld.values()))
        return self._ledger.spend.reaches(self._ledger.budget) or next(crossed, None)
