"""`greedy` wins the search and loses the test. Its first winner did well there, and its second did not."""

import csv
import io
import json
import re

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.cli.main import main
from tests.support.stored_runs import store_run


def store_study(sweep, sign=1, **options):
    def store(sampler, seed, scores, tests):
        scores, tests = [sign * s for s in scores], {step: sign * (s + seed) for step, s in tests.items()}
        store_run(sweep, scores, sampler=sampler, seed=seed, tests=tests, maximize=sign > 0, **options)

    for seed in range(5):
        store("random", seed, [50, 40], {-1: 1, 0: 45})
        store("greedy", seed, [60, 90], {-1: 1, 0: 55, 1: 20})


def groups_of(comparison, place=0):
    return {group["label"]: group for group in comparison.document["problems"][place]["groups"]}


def verdict_of(comparison):
    return groups_of(comparison)["greedy"]["versus"][0]["verdict"]


@pytest.mark.parametrize("sign", [1, -1])
def test_a_problem_with_a_test_is_judged_by_it_and_shows_both_scores_and_the_gap(tmp_path, sign):
    store_study(tmp_path, sign, header={"reference": 100})

    by_test, by_search = compare_runs(tmp_path), compare_runs(tmp_path, score="best")

    assert (verdict_of(by_test), verdict_of(by_search)) == ("worse", "better")
    for comparison, median in (by_test, 22), (by_search, 90):
        greedy = groups_of(comparison)["greedy"]
        figures = [greedy[key] for key in ("median", "search_median", "test_median", "gap")]
        assert figures == [sign * median, sign * 90, sign * 22, 68]
    [problem] = by_test.document["problems"]
    assert (problem["score"], problem["initial_score"], problem["reference"]) == ("test", sign * 3, None)
    assert groups_of(by_test)["greedy"]["curves"]["calls"]["median"] == [sign * 3, sign * 57, sign * 22]


def test_every_kind_of_report_has_the_gap(tmp_path):
    store_study(tmp_path)
    comparison = compare_runs(tmp_path)

    assert "held-out test" in str(comparison)
    assert re.search(r"greedy .* 90\.0 +\+68\.0", str(comparison))
    assert "+68.0" in comparison.to_html()
    assert "68.0" in comparison.to_latex()
    rows = {row["label"]: row for row in csv.DictReader(io.StringIO(comparison.to_csv()))}
    assert [rows["greedy"][key] for key in ("score", "test_median", "gap")] == ["test", "22.0", "68.0"]


def test_a_smaller_budget_is_judged_by_the_winner_that_it_had(tmp_path, capsys):
    store_study(tmp_path)

    assert main(["compare", str(tmp_path), "--score", "test", "--at", "calls=1", "--json"]) == 0

    greedy = json.loads(capsys.readouterr().out)["problems"][0]["groups"][1]
    assert (greedy["median"], greedy["versus"][0]["verdict"]) == (57, "better")


def test_failing_the_test_ranks_last_and_the_program_shown_is_not_chosen_by_the_test(tmp_path):
    for seed in range(5):
        store_run(tmp_path, [1, 1], seed=seed, tests={-1: 0, 0: -5})
        store_run(tmp_path, [2, 9 - seed], sampler="greedy", seed=seed, tests={-1: 0, 0: 7, 1: None})
    store_run(tmp_path, [2, 3], sampler="greedy", seed=5, tests={-1: 0, 0: 7, 1: -6})

    comparison = compare_runs(tmp_path)

    assert verdict_of(comparison) == "worse"
    assert groups_of(comparison)["greedy"]["winner"]["seed"] == 0
    assert "5 of 6 winners failed the held-out test" in str(comparison)


def test_runs_are_pooled_by_the_test_only_if_they_had_the_same_one(tmp_path):
    def store(seed, split):
        settings = {"problem": {"test_parameters": {"split": split}}}
        header = {"test_parameters": {"split": split}}
        store_run(tmp_path, [1], seed=seed, tests={-1: 0, 0: 2}, settings=settings, header=header)

    store(0, "a")
    store(1, "b")
    store_run(tmp_path, [1], seed=2)

    tables = {problem["title"]: problem["score"] for problem in compare_runs(tmp_path).document["problems"]}
    assert tables == {"toy": "best", "toy (test split=a)": "test", "toy (test split=b)": "test"}
    assert [run["reason"] for run in compare_runs(tmp_path, score="test").document["set_aside"]] == [
        "no test"
    ]
    pooled = groups_of(compare_runs(tmp_path, score="best"))["random"]
    assert (pooled["seeds"], pooled["gap"]) == (3, None)
