"""Keeps what servers bill a run within a quarter over its tokens and dollars, plus one call.

The trials get the budget. The quarter is an allowance for all else: probes, failed attempts, and attempts in
flight, which a fault or a kill would turn into failed ones. So a run can lose all that it has in flight, and
still have its whole budget. An attempt is journalled before it is sent, so the bound holds across launches.
"""

import asyncio
import time
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

from autoresearch_bench.config import RunConfig
from autoresearch_bench.core import InfrastructureError, Message, Reply, Waste, cost_text
from autoresearch_bench.engine.quotes import Quote, Quoter
from autoresearch_bench.store import Call, Journal, Overspend, Release, Reservation, Spend, cost_of

ALLOWANCE = 0.25
"""The share of a budget that may be billed on top of it."""


def billed_limits(config: RunConfig) -> dict[str, float]:
    """Returns a run's limits in the units that only a server's bill tells."""
    return {unit: limit for unit, limit in config.budget.limits.items() if unit in ("tokens", "usd")}


class Bill:
    """All that a run has been billed or may be, in every launch.

    For a call: `quote`, `has_room`, `hold`, and then a `CallAccount` for its attempts.
    """

    def __init__(self, config: RunConfig, journal: Journal) -> None:
        self.limits = billed_limits(config)
        self.replies = Spend()
        """Also those that the ledger has yet to enter."""
        self.held: list[Quote] = []
        """One for each call that has started and not ended."""
        self._allowance = {unit: limit * ALLOWANCE for unit, limit in self.limits.items()}
        self._most = {unit: limit + self._allowance[unit] for unit, limit in self.limits.items()}
        self._models = config.all_models
        self._stops_early = config.study.stop_early
        self._quoters = {name: Quoter(name, model) for name, model in self._models.items()}
        self._journal = journal
        self._wasted = Spend()
        self._in_flight: list[Quote] = []
        self._released = asyncio.Event()
        self._lacks_usage = False
        self._stop: str | None = None
        """Why this launch sends nothing more."""

    def open(self) -> None:
        """Adds up the earlier launches, and writes off the attempts that a kill left in flight."""
        journal = self._journal
        self.replies, self._wasted = self._journalled()
        for reservation in list(journal.reservations):
            self.write_off(Quote(**vars(reservation)), "the run was killed before the reply came")
            journal.append(Release(**vars(reservation)))

    def room_at_launch(self) -> dict[str, float]:
        """Returns how much more the run may be billed, in each limited unit. It writes nothing."""
        lost = (Quote(**vars(reservation)) for reservation in self._journal.reservations)
        billed = _total([*self._journalled(), _cost(lost)])
        return {unit: most - getattr(billed, unit) for unit, most in self._most.items()}

    def check_room(self) -> None:
        """Raises if the run is at its bound, before it can be charged with the probes of the launch."""
        if message := self._exhausted(in_flight=()):
            raise InfrastructureError(message)

    def quote(self, model: str, messages: list[Message], sampling: Mapping[str, Any]) -> Quote:
        return self._quoters[model].quote(messages, sampling) if self.limits else Quote(model, 0, 0, None)

    def has_room(self, quote: Quote) -> bool:
        """Whether this call may start before the ledger has every earlier one."""
        if not self.limits:
            return True
        if self._lacks_usage or self.replies.plus(_cost(self.held)).reaches(self.limits):
            return False
        return self._may_join(self.held, quote)

    def hold(self, quote: Quote) -> None:
        self.held.append(quote)

    async def reserve(self, quote: Quote, wanted: Callable[[], bool]) -> bool:
        """Waits for room for one attempt, and journals it. False if it is no longer `wanted` by then."""
        if not self.limits:
            return wanted()
        while not self._may_join(self._in_flight, quote):
            self._released.clear()
            await self._released.wait()
        if not wanted():
            return False
        if message := self._exhausted(self._in_flight) or self._stop:
            raise InfrastructureError(message)
        self._journal.append(Reservation(**vars(quote)))
        self._in_flight.append(quote)
        return True

    def release(self, quote: Quote) -> None:
        """Ends a reservation. What the attempt cost must be in the journal by now."""
        if self.limits:
            self._in_flight.remove(quote)
            self._released.set()
            self._journal.append(Release(**vars(quote)))

    def observe(self, quote: Quote, usage: Reply) -> None:
        self._quoters[quote.model].observe(quote, usage)

    def charge(self, call: Call, *, was_set_aside: bool) -> None:
        """Counts a trial's reply. One that `was_set_aside` has counted as waste until now."""
        self.replies = self.replies.plus(cost := cost_of(call))
        self._lacks_usage |= call.reply.total_tokens is None
        if was_set_aside:
            self._wasted = self._wasted.plus(Spend._make(-amount for amount in cost))

    def waste(self, record: Overspend) -> Spend:
        """Journals and counts what was billed for no trial, and returns its cost."""
        self._journal.append(record)
        self._wasted = self._wasted.plus(cost := cost_of(record))
        return cost

    def write_off(self, quote: Quote, error: str | None) -> Spend:
        """Counts an attempt that ended without usage at its quote, and returns that cost."""
        if not self.limits:
            return Spend()
        usage = Reply(None, None, None, quote.prompt_tokens, quote.completion_tokens, error=error)
        usd = self._allowance.get("usd") if quote.usd is None else quote.usd
        return self.waste(Overspend(time.time(), quote.model, "lost", usage, usd))

    def charge_failure(self, quote: Quote, cause: Waste, usage: Reply) -> None:
        """Counts an attempt that is no trial. The launch stops if another such failure would not fit."""
        if usage.total_tokens:
            usd = self._models[quote.model].cost(usage)
            cost = self.waste(Overspend(time.time(), quote.model, cause, usage, usd))
        else:
            cost = self.write_off(quote, usage.error)
        if usage.error and (unit := self._wasted.plus(cost).exceeds(self._allowance)):
            self._stop = (
                f"Failed attempts and probes have cost up to {cost_text(self._wasted._asdict())}, and one "
                f"more would take that over a quarter of budget.{unit}={self.limits[unit]:g}. "
                f"The last failure: {usage.error.rstrip('.')}. Resume once the server works."
            )

    def _journalled(self) -> tuple[Spend, Spend]:
        """Adds up the journal's replies, and what it has that was billed for no trial."""
        if not self.limits:
            return Spend(), Spend()
        journal = self._journal
        calls = filter(None, map(journal.call, journal.calls))
        return _total(map(cost_of, calls)), _total(map(cost_of, journal.overspend_records()))

    def _may_join(self, others: list[Quote], quote: Quote) -> bool:
        """Whether the allowance could bear the loss of all these at once. One may always go alone."""
        if not others:
            return True
        together = [*others, quote]
        return all(map(self._is_firm, together)) and not self._wasted.plus(_cost(together)).exceeds(
            self._allowance
        )

    def _is_firm(self, quote: Quote) -> bool:
        """Whether it covers every limit, and the model's server has shown how it bills."""
        is_priced = quote.usd is not None or "usd" not in self.limits
        return is_priced and self._quoters[quote.model].has_seen_a_bill

    def _exhausted(self, in_flight: Iterable[Quote]) -> str | None:
        billed = _total([self.replies, self._wasted, _cost(in_flight)])
        if not (unit := billed.reaches(self._most)):
            return None
        advice = (
            f"To go on, resume with a larger budget.{unit}. Give `resume` this run's folder, so that no "
            f"other run grows; `compare --at {unit}={self.limits[unit]:g}` then reads it at this budget."
        )
        if self._stops_early:  # A stopping rule compares runs at one budget.
            advice = (
                "The study allows for any score that this run could have had. If its verdict depends on the "
                f"run, resume the whole sweep with a larger budget.{unit}, which every run then spends."
            )
        return (
            f"The run may have been billed a quarter over budget.{unit}={self.limits[unit]:g}, of which "
            f"{cost_text(self._wasted._asdict())} went to no trial. {advice}"
        ) + (f" {self._stop}" if self._stop else "")


def room_for_probes(bills: Iterable[Bill]) -> dict[str, float]:
    """Returns what a launch's checks may cost, which the first run to make a call is then charged.

    That can be any run that is below its bound. If none is, there is nothing to check for.
    """
    rooms = [bill.room_at_launch() for bill in bills]
    if not (open_rooms := [room for room in rooms if all(amount > 0 for amount in room.values())]):
        return {"tokens": 0}
    units = {unit for room in open_rooms for unit in room}
    return {unit: min(room[unit] for room in open_rooms if unit in room) for unit in units}


class CallAccount:
    """The `Account` of one call that the bill holds. End it with `close`."""

    def __init__(self, bill: Bill, quote: Quote, wanted: Callable[[], bool]) -> None:
        self._bill = bill
        self._quote = quote
        self._wanted = wanted
        self._is_reserved = False

    async def reserve(self) -> bool:
        self._is_reserved = await self._bill.reserve(self._quote, self._wanted)
        return self._is_reserved

    def settle(self, cause: Waste, usage: Reply | None) -> None:
        if usage:
            self._bill.charge_failure(self._quote, cause, usage)
        self._release()

    def close(self, reply: Reply | None) -> None:
        """Ends the call, with its reply if that is in the journal."""
        self._bill.held.remove(self._quote)
        if not self._is_reserved:
            return
        if reply is None:
            self._bill.write_off(self._quote, "the run stopped before the reply came")
        elif reply.total_tokens:
            self._bill.observe(self._quote, reply)
        elif reply.finish_reason != "context_overflow":
            self._bill.write_off(self._quote, "the reply had no usage")
        self._release()

    def _release(self) -> None:
        if self._is_reserved:
            self._is_reserved = False
            self._bill.release(self._quote)


def _total(costs: Iterable[Spend]) -> Spend:
    return reduce(Spend.plus, costs, Spend())


def _cost(quotes: Iterable[Quote]) -> Spend:
    return _total(quote.cost for quote in quotes)
