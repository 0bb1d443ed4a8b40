"""The level is spent over the launches that add to a comparison, as the journals record them."""

from dataclasses import replace

import pytest

from autoresearch_bench import compare_runs
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import End
from tests.support.stored_runs import store_run

DAY = 86_400


def launch(folder, seeds, day=0, samplers=("random", "mine"), problem="toy"):
    for sampler in samplers:
        for seed in seeds:
            score = seed + 100 * (sampler != "random")
            store_run(folder, [score], sampler=sampler, seed=seed, problem=problem, started_at=day * DAY)


def relaunch(folder, day, calls):
    for journal in map(Journal, list(folder.iterdir())):
        config = {**journal.launch.config, "budget": {"calls": calls}}
        journal.append(replace(journal.launch, at=day * DAY, config=config))
        journal.append(End(day * DAY + 5, "finished", trials=1, ended_by="sampler"))


def look(folder, table="problems"):
    rows = {row["label"]: row for row in compare_runs(folder).document[table][0]["groups"]}
    [versus] = rows["mine"]["versus"]
    return versus["look"], pytest.approx(versus["level"], rel=1e-3)


def test_added_and_replaced_seeds_draw_on_what_the_earlier_looks_left(tmp_path):
    launch(tmp_path / "first", range(10))
    assert look(tmp_path) == (1, 0.03)
    launch(tmp_path / "first", range(10, 20), day=1)
    assert look(tmp_path) == (2, 0.02 * 2 / 3)
    launch(tmp_path / "again", [3], day=2, samplers=["mine"])
    assert look(tmp_path) == (3, 0.02 / 3 / 2)
    assert "this is look 3" in " ".join(str(compare_runs(tmp_path)).split())


def test_overlapping_launches_and_those_that_could_not_decide_cost_nothing(tmp_path):
    launch(tmp_path / "pilot", range(4))
    launch(tmp_path / "one", range(4, 12), day=1)
    launch(tmp_path / "other", range(12, 20), day=1 + 2 / DAY)
    assert look(tmp_path) == (1, 0.04)


def test_a_higher_budget_is_a_look_and_a_resume_is_none(tmp_path):
    launch(tmp_path, range(10))
    relaunch(tmp_path, day=1, calls=1)
    assert look(tmp_path) == (1, 0.03)
    relaunch(tmp_path, day=2, calls=2)
    assert look(tmp_path) == (2, 0.012)


def test_a_later_strategy_joins_the_correction(tmp_path):
    for day, sampler in enumerate(["random", "mine", "rival"]):
        launch(tmp_path / "apart" / sampler, range(6), day, [sampler])
    launch(tmp_path / "together", range(6), samplers=["random", "mine", "rival"])
    assert look(tmp_path / "apart") == (1, look(tmp_path / "together")[1].expected)


def test_a_later_problem_is_a_look_at_the_suite_alone(tmp_path):
    for problem, day in {"a": 0, "b": 0, "c": 1}.items():
        launch(tmp_path, range(5), day, problem=problem)
    assert (look(tmp_path, "across_problems")[0], look(tmp_path)[0]) == (2, 1)
