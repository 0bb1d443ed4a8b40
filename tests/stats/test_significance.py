import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from autoresearch_bench.stats.significance import (
    holm,
    improvement_interval,
    minimum_seeds,
    p_value,
    probability_of_improvement,
)
from scripts.simulate_comparisons import SHAPES, coverage, finds_a_winner, sentence_rates

tied_runs = st.lists(st.sampled_from([-np.inf, 0, 1, 2, 2.5]), min_size=2, max_size=5).map(np.array)


def stratum(challenger, baseline):
    return np.array(challenger, dtype=float), np.array(baseline, dtype=float)


def wins(a, b, axis=-1):
    a, b = np.expand_dims(a, -1), np.expand_dims(b, -2)
    return ((a > b) + (a == b) / 2).sum(axis=(-1, -2))


def test_a_tie_is_half_a_win():
    # 1 beats 0 and ties 1; 2 beats 0 and 1; 3 beats both and ties 3: 6 of 9.
    assert probability_of_improvement([stratum([1, 2, 3], [0, 1, 3])]) == pytest.approx(6 / 9)


def test_rounding_noise_is_a_tie():
    assert p_value([stratum([0.5] * 8, [0.49999999999999994] * 8)]) == 1


def test_a_clean_sweep_is_two_of_all_the_ways_to_split_the_runs():
    sweep = stratum([4, 5, 6], [1, 2, 3])
    assert p_value([sweep]) == pytest.approx(2 / 20)
    assert p_value([sweep, sweep]) == pytest.approx(2 / 400)


@given(tied_runs, tied_runs)
def test_p_values_with_ties_agree_with_scipys_enumeration(a, b):
    expected = stats.permutation_test((a, b), wins, vectorized=True, n_resamples=np.inf)
    assert p_value([stratum(a, b)]) == pytest.approx(expected.pvalue)
    assert probability_of_improvement([stratum(a, b)]) == pytest.approx(expected.statistic / len(a) / len(b))


@pytest.mark.parametrize(
    ("n", "m", "method", "tolerance"), [(12, 30, "exact", 1e-9), (110, 100, "auto", 0.01)]
)
def test_p_values_agree_with_mann_whitney(n, m, method, tolerance):
    rng = np.random.default_rng(1)
    a, b = rng.normal(0.2, size=n), rng.normal(size=m)
    assert p_value([(a, b)]) == pytest.approx(stats.mannwhitneyu(a, b, method=method).pvalue, abs=tolerance)
    assert p_value([(a, b)]) == p_value([(a[::-1], b[::-1])])


def test_runs_are_shuffled_within_their_problem_only():
    strata = [stratum([3, 2, 2], [1, 2]), stratum([300, 100], [100, 50, 200])]

    def splits(a, b):
        return [wins(order[: len(a)], order[len(a) :]) for order in itertools.permutations([*a, *b])]

    totals = np.add.outer(*(splits(*pair) for pair in strata))
    assert p_value(strata) == pytest.approx(2 * np.mean(totals >= sum(wins(*pair) for pair in strata)))


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])


@pytest.mark.parametrize(("problems", "comparisons", "seeds"), [(1, 1, 4), (1, 4, 5), (1, 12, 6), (3, 1, 2)])
def test_minimum_seeds(problems, comparisons, seeds):
    assert minimum_seeds(problems, comparisons) == seeds


def test_three_seeds_never_rule_out_an_even_chance():
    low, high = improvement_interval([stratum([4, 5, 6], [1, 2, 3])])
    assert low < 0.5
    assert high == 1
    assert improvement_interval([stratum(range(10, 20), range(10))])[0] > 0.75


@pytest.mark.parametrize("shape", SHAPES)
def test_one_distribution_rarely_gives_a_winner(shape):
    rng = np.random.default_rng(0)
    assert np.mean([finds_a_winner(rng, SHAPES[shape], 7, 3, 1) for _ in range(1000)]) <= 0.05


def test_a_lead_of_two_deviations_is_found():
    rng = np.random.default_rng(0)
    assert np.mean([finds_a_winner(rng, SHAPES["normal"], 10, 1, 1, shift=2) for _ in range(200)]) > 0.9


def test_intervals_hold_the_truth():
    assert min(coverage(np.random.default_rng(0), SHAPES["normal"], 6, 300).values()) > 0.92


def test_the_opening_sentences_rarely_claim_a_false_lead_and_name_a_true_best():
    rng = np.random.default_rng(0)
    false_leads, _, misses = sentence_rates(rng, SHAPES["normal"], 8, (0, 0, 0), 200)
    _, bests, _ = sentence_rates(rng, SHAPES["normal"], 8, (0, 0, 4), 20)

    assert max(false_leads, misses) <= 0.08
    assert bests == 1
