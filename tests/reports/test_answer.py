import itertools
import re

import numpy as np
import pytest

from autoresearch_bench import BenchError, compare_runs
from autoresearch_bench.stats.significance import p_value, shift_interval
from tests.support.stored_runs import store_run


def study(folder, problem="toy", **bests):
    for sampler, scores in bests.items():
        for seed, score in enumerate(scores):
            store_run(folder, [score], sampler=sampler, seed=seed, problem=problem, initial_score=None)


def opening(folder, **options):
    return " ".join(str(compare_runs(folder, **options)).split("\n\n")[0].split())


def around(centre, seeds=6):
    return [centre + n for n in range(seeds)]


def test_the_lead_is_over_the_baseline_and_a_clear_winner_is_called_the_best(tmp_path):
    study(tmp_path, random=around(10), iterative=around(30), mine=around(60))

    assert opening(tmp_path) == (
        "On toy, mine scored highest, with a median score of 62.5. "
        "Its lead over the baseline, random, is 50.0 (between 47.0 and 53.0), "
        "which is statistically significant. "
        "Its lead over iterative is 30.0 (between 27.0 and 33.0), which is statistically significant. "
        "So mine is the best of these 3."
    )
    rows = re.findall(r"^(\w+) +\d", str(compare_runs(tmp_path)), re.MULTILINE)
    assert rows == ["mine", "iterative", "random"]


def test_beating_the_baseline_alone_makes_no_best(tmp_path):
    study(tmp_path, random=around(10), iterative=around(30), mine=around(31))

    assert opening(tmp_path).endswith(
        "Its lead over iterative is 1.0, which could be chance: it may really be anywhere from 2.0 behind "
        "to 4.0 ahead. So these runs do not show which strategy is best."
    )


def test_a_lead_that_would_pass_alone_does_not_once_it_was_picked(tmp_path):
    mine, rival = [4, 6, 7, 8, 9, 10], [0, 1, 2, 3, 5, 6.5]
    study(tmp_path, random=around(-50), mine=mine, iterative=rival, a=around(-50), b=around(-49))
    answer = compare_runs(tmp_path).document["problems"][0]["answer"]

    assert p_value([(np.array(mine), np.array(rival))]) < 0.05
    assert [lead["over"] for lead in answer["leads"] if not lead["established"]] == ["iterative"]
    assert (answer["leader"], answer["is_best"]) == ("mine", False)


def test_a_baseline_that_leads_a_minimised_problem(tmp_path):
    for seed in range(5):
        for sampler, score in ("random", 10 + seed), ("mine", 20 + seed):
            store_run(tmp_path, [score], sampler=sampler, seed=seed, maximize=False, initial_score=99.0)

    assert opening(tmp_path) == (
        "On toy, the baseline, random, ranked first, with a median score of 12.0 (lower is better). "
        "Its lead over mine is 10.0 (between 7.0 and 13.0), which is statistically significant. "
        "So random is the best of these 2."
    )


@pytest.mark.parametrize(
    ("bests", "words"),
    [
        (
            {"random": [1, 2], "mine": [8, 9]},
            "could be chance. It takes at least 5 seeds each to tell.",
        ),
        ({"random": [1] * 6, "mine": [1] * 6}, "random and mine tied"),
        ({"mine": [1, 2]}, "There is nothing to compare it with."),
        ({"random": [None] * 2, "mine": [None] * 2}, "no strategy had a score in most of its runs."),
        ({"random": [None] * 5, "mine": around(1, 5)}, "is statistically significant. It cannot be measured"),
    ],
)
def test_thin_data_get_no_more_than_they_show(tmp_path, bests, words):
    study(tmp_path, **bests)
    assert words in opening(tmp_path)


def test_a_tie_is_stated_once_and_has_no_lead(tmp_path):
    study(tmp_path, random=around(10), mine=around(10))
    assert opening(tmp_path) == (
        "On toy, random and mine tied, with a median score of 12.50. They may really differ by up to 3.00. "
        "So these runs do not show which strategy is best."
    )

    study(tmp_path, iterative=around(-50))
    assert re.findall(r"lead (?:of \w+ )?over (\w+)", opening(tmp_path)) == ["iterative"]


def test_a_suite_opens_with_its_wins_and_says_apart_whether_they_are_general(tmp_path):
    for problem in "ab":
        study(tmp_path, problem, random=around(0, 4), mine=around(7, 4))

    assert opening(tmp_path).startswith("On these 2 problems, mine scored highest")
    assert opening(tmp_path).endswith(
        "is 0.70 (between 0.50 and 0.90), which is statistically significant. "
        "It wins 2 of the problems and loses 0. "
        "So mine is the best of these 2. "
        "Other problems may give another result: it takes at least 7 problems to generalise."
    )
    assert "On b, mine scored highest" in str(compare_runs(tmp_path))

    for problem in "cdef":
        study(tmp_path, problem, random=around(0, 2), mine=around(7, 2))
    assert "The lead over random is steady enough to expect on other problems" in opening(tmp_path)

    study(tmp_path, "g", random=around(7, 2), mine=around(0, 2))
    assert "significant. It wins 6 of the problems and loses 1." in opening(tmp_path)
    assert "may give another result: the lead over random varies too much" in opening(tmp_path)


def test_one_problem_with_many_seeds_does_not_outweigh_the_others(tmp_path):
    study(tmp_path, "won", random=around(0, 12), mine=around(20, 12))
    for problem in "abcde":
        study(tmp_path, problem, random=around(7, 2), mine=around(0, 2))
    [versus] = compare_runs(tmp_path).document["across_problems"][0]["groups"][1]["versus"]

    assert versus["probability"] == pytest.approx(1 / 6)
    assert (versus["verdict"], versus["tally"]["wins"], versus["tally"]["losses"]) == ("worse", 1, 5)


def test_the_interval_holds_the_leads_that_the_test_does_not_reject():
    rng = np.random.default_rng(0)
    for n, m in itertools.product((4, 7), (5, 9)):
        a, b = rng.normal(size=n), rng.normal(size=m)
        low, high = shift_interval([(a, b)], 0.05)
        leads = low - 1e-6, low + 1e-6, high - 1e-6, high + 1e-6
        assert [p_value([(a - lead, b)]) <= 0.05 for lead in leads] == [True, False, False, True]


def test_a_prompts_row_has_its_files_name_which_can_be_the_baseline(tmp_path):
    for lead, file in enumerate([None, "/home/a/terse.jinja", "/home/a/long.jinja"]):
        for problem, seed in itertools.product("ab", range(2)):
            header = {"hashes": {"prompt": f"{lead}{problem}", "evaluator": "e", "sampler": "s"}}
            settings = {"prompt": {"template_file": file}}
            store_run(tmp_path, [lead + 1], seed=seed, problem=problem, header=header, settings=settings)

    for name in "terse.jinja", "terse", "prompt=terse.jinja":
        document = compare_runs(tmp_path, baseline=name).document
        for table in document["problems"][0], document["across_problems"][0]:
            baseline, *others = table["groups"]
            assert baseline["label"] == "random prompt=terse.jinja"
            assert [row["label"] for row in others] == ["random prompt=default", "random prompt=long.jinja"]
            assert [row["versus"][0]["also_differs"] for row in others] == [[], []]
    with pytest.raises(BenchError, match="no run has"):
        compare_runs(tmp_path, baseline="other.jinja")
