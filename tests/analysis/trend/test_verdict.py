import math

import pytest
from hypothesis import given, strategies as st

from autoresearch_bench.trend import ScoreTrend, compute_trend

histories = st.lists(st.lists(st.integers(-50, 50), min_size=1, max_size=3), max_size=8)


def test_short_steady_falls_need_no_threshold():
    assert compute_trend([72, 68, 64]) == ScoreTrend(-4, "worsening", True, 3)
    trend = compute_trend([0.80, 0.77, 0.74, 0.71, 0.68])
    assert (trend.slope, trend.direction) == (pytest.approx(-0.03), "worsening")


@pytest.mark.parametrize(
    ("scores", "direction"),
    [
        ([], "stable"),
        ([5], "stable"),
        ([13.25, 10, 4, 2.75], "worsening"),
        ([13.25, 10, 4] + [2.75] * 20, "worsening"),
        ([90, 10], "stable"),
        ([[90, 91, 92, 93], 10], "stable"),
        ([[90, 91, 92], [10, 11, 12]], "worsening"),
        ([70, 71, 69, 70, 71, 69, 70, 71, 69, 0], "stable"),
        ([[70, 0, 71], [69, 70, 71], [69, 70, 72], [70, 71, 68], [60, 59, 61], [58, 61, 60]], "worsening"),
        ([[512] * 5] * 9 + [[496] * 5], "worsening"),
        ([0.1 + 0.2] * 5 + [0.3] * 5, "stable"),
        ([2.635983 - 1e-9 * n for n in range(6)], "worsening"),
        ([1e308, 0, -1e308], "worsening"),
        ([3e-300, 2e-300, 1e-300], "worsening"),
    ],
)
def test_verdicts(scores, direction):
    assert compute_trend(scores).direction == direction


def test_a_fall_after_a_rise_is_a_regression_and_a_rise_after_a_fall_ends_one():
    low, high = [0, 1, 2, 3, 4], [20, 21, 22, 23, 24]
    scores = [low] * 2 + [high] * 6 + [low] * 2
    assert compute_trend(scores).direction == "worsening"
    assert compute_trend(scores, maximize=False).direction == "stable"


@pytest.mark.parametrize(
    ("threshold", "direction"), [(3, "worsening"), (-3, "worsening"), (4, "stable"), (0, "worsening")]
)
def test_a_threshold_of_either_sign_replaces_the_test(threshold, direction):
    assert compute_trend([72, 68], threshold=threshold) == ScoreTrend(-4, direction, direction != "stable", 2)


def test_equal_scores_have_no_slope_even_for_a_threshold_of_zero():
    assert compute_trend([[0.1] * 3, 0.1, [0.1] * 7, 0.1], threshold=0) == ScoreTrend(0, "stable", False, 4)


@given(histories)
def test_minimising_is_the_mirror_of_maximising(points):
    trend = compute_trend(points)
    mirrored = compute_trend([[-score for score in point] for point in points], maximize=False)
    assert (mirrored.slope, mirrored.direction) == (-trend.slope, trend.direction)


@given(histories)
def test_neither_scale_nor_the_order_of_seeds_matters(points):
    moved = [[score / 1024 + 3 for score in reversed(point)] for point in points]
    assert compute_trend(moved).direction == compute_trend(points).direction


@pytest.mark.parametrize("point", [math.nan, math.inf, None, [], [1, None], "12"])
def test_a_point_without_a_score_is_refused(point):
    with pytest.raises(ValueError, match="Point 1 should be a finite number"):
        compute_trend([1, point, 3])
