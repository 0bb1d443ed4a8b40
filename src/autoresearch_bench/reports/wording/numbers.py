"""Formats scores and intervals."""

import math
from collections.abc import Callable, Iterable
from typing import Literal

from autoresearch_bench.analysis.compare import AnyTable, ProblemRow, SuiteRow, SuiteTable
from autoresearch_bench.stats import Interval, rounded

Format = Callable[[float | None], str]

SCORE_NAMES = {"best": "score", "recheck": "recheck score", "test": "test score"}
_MAX_PRECISION = 12
"""The digits that `rounded` keeps."""


def two_places(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def distinct_format(scores: Iterable[float | None]) -> Format:
    """Returns a format with six digits, or with as many more as it takes to tell these scores apart."""
    return _telling_apart(scores, "g", 6)


def score_format(table: AnyTable, also: Iterable[float | None] = ()) -> Format:
    """Returns a format that shows the spread of the table's runs.

    It tells apart the figures that rank the rows, the initial program's score, and the scores in `also`.
    """
    if isinstance(table, SuiteTable):
        return _telling_apart([*map(standing, table.rows), *also], "f", 2)
    figures = [table.initial_score, *map(standing, table.rows), *also]
    scores = [run.score for row in table.rows for run in row.runs if run.score is not None]
    size = max(map(abs, scores), default=0)
    spread = max(scores, default=0) - min(scores, default=0)
    if not 1e-4 <= size < 1e9 or spread <= size * 1e-12:
        # Four digits beyond those that all the scores share.
        digits = min(12, 4 + round(math.log10(size / min(spread, size)))) if spread else 6
        return _telling_apart(figures, "g", digits)
    return _telling_apart(figures, "f", max(0, 2 - math.floor(math.log10(spread))))  # Three digits of it.


def standing(row: ProblemRow | SuiteRow) -> float | None:
    """Returns the figure that ranks a row."""
    return row.iqm if isinstance(row, SuiteRow) else row.median


def standing_interval(row: ProblemRow | SuiteRow) -> Interval | None:
    return row.iqm_interval if isinstance(row, SuiteRow) else row.median_interval


def _telling_apart(scores: Iterable[float | None], kind: Literal["f", "g"], least: int) -> Format:
    """Raises a format's precision until scores print alike only if the rank test takes them for a tie."""
    distinct = {rounded(score) for score in scores if score is not None}
    for precision in range(least, _MAX_PRECISION + 1):
        if len({float(f"{score:.{precision}{kind}}") for score in distinct}) == len(distinct):
            break
    else:
        return distinct_format(distinct)  # Scores far below the others need an exponent.

    def show(score: float | None) -> str:
        if score is None:
            return "-"
        return f"{score:g}" if kind == "f" and abs(score) >= 1e12 else f"{score:.{precision}{kind}}"

    return show


def interval_text(interval: Interval | None, show: Format) -> str:
    return f"[{show(interval[0])}, {show(interval[1])}]" if interval else ""


def signed(amount: float | None, show: Format) -> str:
    return f"+{show(amount)}" if amount and amount > 0 else show(amount)
