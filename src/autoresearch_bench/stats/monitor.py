"""Judges a history point by point, as a nightly check would have, so that a regression stays open.

Each point is tested against the normal points before it. The points of a regression never become normal, so
the window cannot move past it.
"""

from collections.abc import Container, Iterator, Sequence
from typing import Literal, NamedTuple

from autoresearch_bench.stats.decline import (
    DECLINE_LEVEL,
    NO_SCORE,
    Decline,
    Point,
    Points,
    find_decline,
    has_recovered,
)

Direction = Literal["improving", "worsening", "stable"]

_NEW_NORMAL_LEVEL = DECLINE_LEVEL / 10
"""A rise must be this clear to become the level that later points are held to."""


class Status(NamedTuple):
    """The verdict on a history up to one of its points."""

    direction: Direction = "stable"
    p_value: float | None = None
    """For `improving`, of the rise; else of a decline. None where no test was made."""
    onset: int | None = None
    """The index of the point where the change began."""
    is_low_outlier: bool = False
    """The point fell far, and the next one decides whether that is a regression."""


def monitor(fitness: Points, window: int, known_declines: Container[int] = ()) -> Iterator[Status]:
    """Yields the status after each point. Higher is better, and a run without a score has `NO_SCORE`.

    `known_declines` has the indices of points that need no test to count as a regression.
    """
    state = _Monitor(_rescaled(fitness), window)
    for index in range(len(fitness)):
        yield state.advance(index, index in known_declines)


class _Monitor:
    def __init__(self, fitness: Points, window: int) -> None:
        self._points = [Point(scores) for scores in fitness]
        self._mirrored = [Point([-it for it in point.finite] or [NO_SCORE]) for point in self._points]
        self._window = window
        self._normal: list[int] = []
        self._fallen: list[int] = []
        """The points of the open regression."""
        self._p_value = 1.0
        """The strongest evidence for the open regression so far."""
        self._outlier: list[int] = []
        """The previous point, if it stood out. It is forgotten unless this one confirms it."""
        self._rise = Status()

    def advance(self, index: int, is_known_decline: bool) -> Status:
        if self._fallen:
            reference = [self._points[at] for at in self._normal[-self._window :]]
            fallen = [self._points[at] for at in self._fallen]
            if is_known_decline or not has_recovered(reference, fallen, self._points[index]):
                return self._stay_open(index, is_known_decline)
            self._fallen = []
        outlier, self._outlier = self._outlier, []
        decline, tested = self._test(self._points, outlier, index)
        if is_known_decline and self._normal:
            decline = Decline(0.0, 1)
        if decline and decline.p_value <= DECLINE_LEVEL:
            if decline.is_outlier:
                self._outlier = [index]
                return Status(is_low_outlier=True, p_value=1.0)
            self._normal, self._fallen = tested[: -decline.span], tested[-decline.span :]
            self._p_value, self._rise = decline.p_value, Status()
            return Status("worsening", self._p_value, self._fallen[0])
        self._follow_rise(outlier, index)
        if self._rise.onset is not None and index - self._rise.onset < self._window - 1:
            return self._rise
        return Status(p_value=decline and decline.p_value)

    def _stay_open(self, index: int, is_known_decline: bool) -> Status:
        """Adds a point to the regression. Its evidence can only grow, which a stricter level may need."""
        self._fallen.append(index)
        for recent in self._fallen, self._fallen[-2:], self._fallen[-1:]:
            decline = find_decline(
                [self._points[at] for at in self._normal + recent], self._window, index + 1
            )
            if decline and not decline.is_outlier:
                self._p_value = min(self._p_value, decline.p_value)
        if is_known_decline:
            self._p_value = 0.0
        return Status("worsening", self._p_value, self._fallen[0])

    def _follow_rise(self, outlier: list[int], index: int) -> None:
        """Takes a point that has not declined as normal, so that an earlier rise never counts as noise."""
        rise, tested = None, [*self._normal, index]
        if (self._normal and self._points[index].median > self._points[self._normal[-1]].median) or outlier:
            rise, tested = self._test(self._mirrored, outlier, index)
        if rise is None or rise.p_value > DECLINE_LEVEL:
            self._normal.append(index)
            return
        if not rise.is_outlier:
            self._rise = Status("improving", rise.p_value, tested[-rise.span])
        if rise.span == 1:
            self._outlier = [index]
        else:
            self._normal = tested[-2:] if rise.p_value <= _NEW_NORMAL_LEVEL else tested

    def _test(
        self, points: Sequence[Point], outlier: list[int], index: int
    ) -> tuple[Decline | None, list[int]]:
        """Tests a point together with the outlier before it, or else alone. Also returns what it tested."""
        if outlier:
            tested = [*self._normal, *outlier, index]
            both = find_decline([points[at] for at in tested], max(self._window, 3), index + 1, span=2)
            if both and both.p_value <= DECLINE_LEVEL and not both.is_outlier:
                return both, tested
        tested = [*self._normal, index]
        return find_decline([points[at] for at in tested], self._window, index + 1), tested


def _rescaled(fitness: Points) -> Points:
    """Scales the scores to at most 1, and drops differences in a float's last digits."""
    scale = max((abs(score) for point in fitness for score in point if score != NO_SCORE), default=0) or 1
    return [[round(score / scale, 13) for score in point] for point in fitness]
