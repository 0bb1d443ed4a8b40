import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from autoresearch_bench.stats import estimates

scores = st.lists(st.integers(-5, 5), min_size=1, max_size=8).map(lambda values: np.array(values, float))


@pytest.mark.parametrize("n", [6, 9, 20])
def test_the_interval_of_the_median_agrees_with_scipy(n):
    values = np.random.default_rng(n).normal(size=n)
    assert estimates.median_interval(values) == tuple(stats.quantile_test(values).confidence_interval())


def test_seeds_that_cannot_support_an_interval_get_none():
    assert estimates.median_interval(np.arange(5.0)) is None
    assert estimates.interquartile_mean_interval([np.arange(9.0), np.arange(2.0)]) is None
    assert estimates.interquartile_mean_interval([np.zeros(3), np.ones(3)]) is None


@given(scores)
def test_the_interquartile_mean_is_scipys_trimmed_mean(values):
    problems = [values, values**2, -values + 1]
    expected = stats.trim_mean(np.concatenate(problems), 0.25)
    assert estimates.interquartile_mean(problems) == pytest.approx(expected, abs=1e-9)


def test_a_problem_with_more_seeds_weighs_no_more():
    assert estimates.interquartile_mean([np.zeros(10), np.ones(2)]) == pytest.approx(0.5)


@given(scores)
def test_expected_best_is_the_mean_over_all_subsets(values):
    for k in range(1, len(values) + 1):
        expected = np.mean([max(subset) for subset in itertools.combinations(values, k)])
        assert estimates.expected_best(values, k) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("target", "samples"), [(0, 1), (2.5, 1), (3, 2), (3.5, 3), (4, 4), (4.1, None)])
def test_samples_to_match(target, samples):
    # The expected bests are 10/4, 20/6, 15/4 and 4.
    assert estimates.samples_to_match(np.array([1.0, 2, 3, 4]), target) == samples
