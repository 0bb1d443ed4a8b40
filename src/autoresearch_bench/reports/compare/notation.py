"""Writes a table's medians and spreads in ever shorter ways, for the narrow columns of a paper."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal

from autoresearch_bench.analysis.compare import AnyTable, ProblemTable, SuiteTable
from autoresearch_bench.reports.compare import grid
from autoresearch_bench.reports.wording.numbers import interval_text, score_format

_PLAIN_EXPONENTS = range(-7, 9)

Figures = dict[str, tuple[str, str]]
"""The figure and the spread of each row that has a score, by its label."""


@dataclass(frozen=True)
class Unit:
    """A score is its entry times 10 ** `exponent`, plus `offset`."""

    exponent: int = 0
    offset: Decimal = Decimal(0)

    def entry(self, score: Decimal) -> str:
        return self.length(score - self.offset if self.offset else score)

    def length(self, amount: Decimal) -> str:
        scaled = amount.scaleb(-self.exponent) if amount else Decimal(0)
        return format(scaled, "f" if scaled.adjusted() in _PLAIN_EXPONENTS else "e").replace("+", "")


def notations(table: AnyTable) -> Iterator[tuple[Unit, Figures]]:
    """Yields the ways to write the table's figures, the plainest first."""
    return _suite_notations(table) if isinstance(table, SuiteTable) else _problem_notations(table)


def _suite_notations(table: SuiteTable) -> Iterator[tuple[Unit, Figures]]:
    show = score_format(table)
    figures = {row.label: (show(row.iqm), interval_text(row.iqm_interval, show)) for row in table.rows}
    yield Unit(), figures
    yield (
        Unit(),
        {label: (mean, ends.replace("0.", ".").replace(" ", "")) for label, (mean, ends) in figures.items()},
    )


def _problem_notations(table: ProblemTable) -> Iterator[tuple[Unit, Figures]]:
    show = score_format(table)
    # Decimals keep exactly the digits that tell the rows apart, whatever the unit.
    medians = {row.label: Decimal(show(row.median)) for row in table.rows if row.median is not None}
    last_place = min((int(median.as_tuple().exponent) for median in medians.values()), default=0)
    widths = {row.label: grid.spread(row, table) for row in table.rows}
    spreads = {label: _two_digits(width, last_place) for label, width in widths.items() if width is not None}
    for unit in _units(list(medians.values())):
        texts = {label: f"({unit.length(spread)})" for label, spread in spreads.items()}
        yield unit, {label: (unit.entry(median), texts.get(label, "")) for label, median in medians.items()}


def _two_digits(amount: float, last_place: int) -> Decimal:
    """Rounds to two significant digits, or to 10 ** `last_place` if that is coarser."""
    rounded = Decimal(f"{amount:.1e}")
    return round(rounded, -last_place) if rounded.adjusted() <= last_place else rounded


def _units(medians: Sequence[Decimal]) -> Iterator[Unit]:
    """Yields no unit, then a power of ten, and then also an offset with the digits that all share."""
    sizes = sorted(median.adjusted() for median in medians if median) or [0]
    is_plain, is_alike = -5 < sizes[-1] < 9, sizes[-1] - sizes[0] < 4
    if is_plain or not is_alike:
        yield Unit()
    if is_alike:
        yield Unit(sizes[-1])
    if is_plain and is_alike and len(set(medians)) > 1:
        place = (max(medians) - min(medians)).adjusted()
        yield Unit(place, max(medians).quantize(Decimal(1).scaleb(place + 2), ROUND_FLOOR))
