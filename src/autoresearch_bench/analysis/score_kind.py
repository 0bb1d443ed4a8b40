"""Chooses which of a winner's scores `compare` and `trend` judge by."""

import math
from collections.abc import Iterable, Sequence
from typing import Literal

ScoreKind = Literal["best", "recheck", "test"]
Rechecked = tuple[float | None, Sequence[float | None]]
"""A winner's score in the search, and its scores when it was evaluated again."""


def default_score_kind(has_test: bool, winners: Iterable[Rechecked]) -> ScoreKind:
    """Returns the test score, else the recheck where scores do not repeat, else the best score."""
    if has_test:
        return "test"
    return "best" if all(score_repeats(*winner) for winner in winners) else "recheck"


def score_repeats(best: float | None, rechecks: Sequence[float | None]) -> bool:
    """Says whether no recheck gave another score than the search did."""
    return best is None or all(score is not None and math.isclose(score, best) for score in rechecks)
