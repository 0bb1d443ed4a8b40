"""Formats scores and intervals."""

import math
from collections.abc import Callable

from autoresearch_bench.analysis.compare import AnyTable, SuiteTable
from autoresearch_bench.stats import Interval

Format = Callable[[float | None], str]

SCORE_NAMES = {"best": "score", "recheck": "recheck score", "test": "test score"}


def two_places(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def score_format(table: AnyTable) -> Format:
    """Returns a format with as many digits as it takes to tell the table's runs apart."""
    if isinstance(table, SuiteTable):
        return two_places
    scores = [run.score for row in table.rows for run in row.runs if run.score is not None]
    size = max(map(abs, scores), default=0)
    spread = max(scores, default=0) - min(scores, default=0)
    if not 1e-4 <= size < 1e9 or spread <= size * 1e-12:
        # Four digits beyond those that all the scores share.
        digits = min(12, 4 + round(math.log10(size / min(spread, size)))) if spread else 6
        return lambda score: "-" if score is None else f"{score:.{digits}g}"
    places = max(0, 2 - math.floor(math.log10(spread)))  # Three digits of the spread.
    return lambda score: "-" if score is None else format(score, f".{places}f" if abs(score) < 1e12 else "g")


def interval_text(interval: Interval | None, show: Format) -> str:
    return f"[{show(interval[0])}, {show(interval[1])}]" if interval else ""


def signed(amount: float | None, show: Format) -> str:
    return f"+{show(amount)}" if amount and amount > 0 else show(amount)
