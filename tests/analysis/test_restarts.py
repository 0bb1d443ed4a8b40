import itertools

import numpy as np
import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.stats.estimates import expected_of_chosen
from tests.support.stored_runs import store_run


def splits(report):
    return {split["runs"]: split["expected_best"] for split in report.document["problems"][0]["restarts"]}


@pytest.mark.parametrize("k", [1, 2, 4, 6])
def test_the_expectation_is_the_mean_over_all_sets_of_runs(k):
    rng = np.random.default_rng(k)
    search, test = rng.integers(3, size=6).astype(float), rng.normal(size=6)
    sets = map(list, itertools.combinations(range(6), k))

    expected = np.mean([test[runs][search[runs] == search[runs].max()].mean() for runs in sets])
    assert expected_of_chosen(search, test, k) == pytest.approx(expected)


def test_a_ranking_can_flip_with_the_split(tmp_path):
    for seed, stuck_at in enumerate([1, 9]):
        store_run(tmp_path, [stuck_at] * 4, sampler="random", seed=seed, maximize=False, initial_score=10)
        store_run(tmp_path, [8, 6, 4, 2], sampler="mine", seed=seed, maximize=False, initial_score=10)
    report = compare_runs(tmp_path)

    assert splits(report) == {1: {"random": 5, "mine": 2}, 2: {"random": 1, "mine": 6}}
    assert "strategy 1 x 4 calls 2 x 2 calls mine 2.00 6.00 random 5.00 1.00" in " ".join(str(report).split())
    assert "<th>2 x 2 calls</th>" in report.to_html()


def test_the_search_chooses_among_short_runs_and_the_test_scores_the_choice(tmp_path):
    store_run(tmp_path, [5, 6], seed=0, tests={-1: 0, 0: 1, 1: 2})
    store_run(tmp_path, [3, 4], seed=1, tests={-1: 0, 0: 9, 1: 8})
    report = compare_runs(tmp_path)

    assert splits(report) == {1: {"random": 5}, 2: {"random": 1}}
    assert "chosen by the search's score" in " ".join(str(report).split())


def test_there_is_no_figure_where_the_chosen_run_may_have_no_score(tmp_path):
    for seed, scores in enumerate([[None, None], [3, 4]]):
        store_run(tmp_path, scores, seed=seed, initial_score=None)

    assert splits(compare_runs(tmp_path)) == {1: {"random": None}, 2: {"random": 3}}
