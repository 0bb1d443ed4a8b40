import itertools

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from autoresearch_bench.stats.significance import (
    holm,
    improvement_interval,
    p_value,
    permutation_p_value,
    probability_of_improvement,
    sign_flip_p_value,
)
from autoresearch_bench.stats.spending import Allowance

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
    assert permutation_p_value([stratum(a, b)]) == pytest.approx(expected.pvalue)
    assert probability_of_improvement([stratum(a, b)]) == pytest.approx(expected.statistic / len(a) / len(b))


@pytest.mark.parametrize(
    ("n", "m", "method", "tolerance"), [(12, 30, "exact", 1e-9), (110, 100, "auto", 1e-9)]
)
def test_p_values_agree_with_mann_whitney(n, m, method, tolerance):
    rng = np.random.default_rng(1)
    a, b = rng.normal(0.2, size=n), rng.normal(size=m)
    expected = stats.mannwhitneyu(a, b, method=method).pvalue
    assert permutation_p_value([(a, b)]) == pytest.approx(expected, abs=tolerance)
    assert p_value([(a, b)]) == p_value([(a[::-1], b[::-1])])


def test_runs_are_shuffled_within_their_problem_only():
    strata = [stratum([3, 2, 2], [1, 2]), stratum([300, 100], [100, 50])]

    def splits(a, b):
        return [wins(it[: len(a)], it[len(a) :]) / a.size / b.size for it in itertools.permutations([*a, *b])]

    totals = np.add.outer(*(splits(*pair) for pair in strata))
    observed = sum(wins(*pair) / pair[0].size / pair[1].size for pair in strata)
    assert permutation_p_value(strata) == pytest.approx(2 * np.mean(totals >= observed - 1e-9))


def test_unequal_spread_is_judged_as_brunner_and_munzel_do():
    wide, narrow = stratum([-9, 3, 4, 5, 6, 7], np.linspace(-1, 1, 20))

    assert permutation_p_value([(wide, narrow)]) < 0.02
    assert p_value([(wide, narrow)]) == pytest.approx(stats.brunnermunzel(wide, narrow).pvalue)
    assert p_value([(wide[1:4], narrow)]) == pytest.approx(2 / 20)


def test_one_mixed_problem_does_not_undo_nine_clean_wins():
    assert p_value([stratum([3, 4], [1, 2])] * 9 + [stratum([0, 3], [1, 2])]) < 1e-4


def test_the_sign_flip_test_agrees_with_scipys_enumeration():
    leads = np.array([0.5, 0.25, -0.125, 0.3, 0, 0.1, 0.45])
    assert sign_flip_p_value(leads) == pytest.approx(
        stats.permutation_test([leads], np.sum, permutation_type="samples").pvalue
    )


def test_holm():
    adjusted, shares = holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9]), np.ones(5))
    assert adjusted == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert 1 / shares == pytest.approx([4, 3, 3, 5, 3])
    assert holm(np.array([0.04, 0.045]), np.array([9.0, 1.0]))[0] == pytest.approx([0.04 / 0.9, 0.045])


@pytest.mark.parametrize(("problems", "comparisons", "seeds"), [(1, 1, 5), (1, 4, 6), (1, 13, 7), (3, 1, 2)])
def test_minimum_seeds(problems, comparisons, seeds):
    assert Allowance().minimum_seeds(problems, 1 / comparisons) == seeds


@given(st.lists(st.integers(1, 40), max_size=30))
def test_looks_never_spend_the_whole_level(looks):
    allowance, spent = Allowance(), 0
    for seeds in looks:
        level, clearest = allowance.level([(seeds, seeds)]), stratum(np.arange(seeds) + 99, range(seeds))
        spent += level * (p_value([clearest], exact_up_to=100) <= level)
        allowance = allowance.after([(seeds, seeds)])
    assert spent < 0.05


def test_three_seeds_never_rule_out_an_even_chance():
    low, high = improvement_interval([stratum([4, 5, 6], [1, 2, 3])])
    assert low < 0.5
    assert high == 1
    assert improvement_interval([stratum(range(10, 20), range(10))])[0] > 0.75
