"""Formats spend for people: calls, tokens, dollars and seconds."""

from collections.abc import Mapping

from autoresearch_bench.core.terminal import counted


def dollars(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"${amount:,.2f}" if amount >= 1 else f"${amount:#.3g}"


def whole(count: float | None) -> str:
    return "-" if count is None else f"{count:,.0f}"


def seconds(amount: float | None) -> str:
    if amount is None:
        return "-"
    return f"{amount:,.0f} s" if amount >= 100 else f"{amount:.3g} s"


def budget_text(limits: Mapping[str, float]) -> str:
    """Formats a budget, as in `20 calls or $1.00`."""
    return " or ".join(_amount(unit, limit) for unit, limit in limits.items())


def cost_text(spend: Mapping[str, float | None]) -> str:
    """Formats what was paid to models, as in `10 calls, 1,200 tokens, $0.0120`."""
    units = ["calls", *(unit for unit in ("tokens", "usd") if spend[unit])]
    return ", ".join(_amount(unit, spend[unit] or 0) for unit in units)


def _amount(unit: str, amount: float) -> str:
    if unit == "cpu_s":
        return f"{seconds(amount)} of CPU"
    return dollars(amount) if unit == "usd" else counted(amount, unit[:-1])
