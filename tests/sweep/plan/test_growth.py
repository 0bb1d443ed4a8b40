"""The same command with more seeds, strategies or problems extends a sweep in place."""

import shutil
from pathlib import Path

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.store.manifest import read_manifest
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.resume import plan_launch, plan_resume
from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, trials_in, write_toy
from tests.support.tracked import tracked_runs


@pytest.fixture
def plan(tmp_path):
    def plan(*overrides):
        place = ["model=vllm", "model.name=m", f"output_dir='{tmp_path}'", "sweep_name=sweep"]
        return plan_launch(expand([*place, *overrides], multirun=True))

    return plan


@pytest.fixture
def launch(plan):
    def launch(*overrides):
        folder = SweepFolder(plan(*overrides))
        folder.save()
        folder.release()
        return {run.name: run for run in read_manifest(folder.path).runs}

    return launch


def test_seeds_strategies_and_problems_are_added_and_a_plain_resume_has_them(launch, tmp_path):
    first = launch("problem=knapsack", "sampler=random", "seed=0,1")
    grown = launch("problem=tsp,knapsack", "sampler=iterative,random", "seed=2,1,0")

    assert len(grown) == 12
    assert first.items() <= grown.items()
    assert {spec.name for spec in plan_resume(tmp_path / "sweep", []).runs} == grown.keys()


def test_a_row_keeps_its_name_and_series_when_a_setting_begins_to_vary(launch):
    launch("sampler=random", "model.temperature=0.5")
    launch("sampler=random", "model.temperature=0.2,0.5")
    grown = launch("sampler=random", "model.temperature=0.2,0.5", "seed=0,1")

    assert {name: (run.config["model"]["temperature"], run.swept) for name, run in grown.items()} == {
        **{f"knapsack-random-seed{seed}": (0.5, {}) for seed in (0, 1)},
        **{
            f"knapsack-random-temperature=0.2-seed{seed}": (0.2, {"model.temperature": 0.2})
            for seed in (0, 1)
        },
    }


def test_a_second_budget_is_a_new_row_and_leaves_the_first_as_it_is(launch):
    launch("budget.calls=10")
    grown = launch("budget.calls=20,10")

    assert sorted((run.config["budget"]["calls"], "calls=" in name) for name, run in grown.items()) == [
        (10, False),
        (20, True),
    ]


def test_a_new_folder_of_the_same_name_does_not_take_over_the_stored_runs(launch, tmp_path):
    write_toy(tmp_path / "a" / "toy")
    write_toy(tmp_path / "b" / "toy", maximize=False)
    [(name, run)] = launch("problem=folder", f"problem.path={tmp_path}/a/toy").items()

    grown = launch("problem=folder", f"problem.path={tmp_path}/b/toy,{tmp_path}/a/toy")

    assert (len(grown), grown[name]) == (2, run)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        (["sampler=random,iterative", "seed=1,2"], "knapsack-random-seed0, which these settings leave out"),
        (["sampler=random", "seed=range(9)"], "knapsack-iterative-seed0, which these settings leave out"),
        (["sampler=random,iterative", "seed=range(9)", "model.temperature=0.1"], "`model.temperature` was"),
    ],
)
def test_a_sweep_neither_shrinks_nor_changes_as_it_grows(launch, overrides, message):
    launch("sampler=random,iterative", "seed=0,1")

    with pytest.raises(BenchError, match=message):
        launch(*overrides)


def test_a_launch_cannot_drop_the_runs_that_another_added_after_it_was_planned(plan, launch):
    launch("seed=0")
    slow = plan("seed=0,1")
    launch("seed=0,2")

    with pytest.raises(BenchError, match="Another launch"):
        SweepFolder(slow)


def test_a_strategy_that_is_added_to_a_sweep_of_format_2_joins_its_table(tmp_path, monkeypatch):
    format_2 = Path(__file__).parents[2] / "fixtures" / "format_2"
    copy = shutil.copytree(format_2, tmp_path / "copy")
    (copy / "toy" / "plot.png").write_bytes(b"That release did not hash plots.")
    monkeypatch.syspath_prepend(format_2)
    configs = [spec.config for spec in plan_resume(copy / "sweep", [f"problem.path='{copy / 'toy'}'"]).runs]
    [added] = expand(["sampler=sequential"], multirun=False)

    grown = plan_launch([*configs, configs[0].changed(sampler=added.sampler)])

    assert len(grown.runs) == len(configs) + 1
    stored = read_manifest(copy / "sweep").runs[0].hashes["evaluator"]
    assert {spec.hashes["evaluator"] for spec in grown.runs} == {stored}
    assert grown.current_hashes[grown.runs[-1].name]["evaluator"] != stored


@pytest.mark.sweeps
def test_a_grown_sweep_buys_only_what_is_new(tmp_path, outputs):
    with ScriptedServer(climbing) as server:
        command = [
            "run",
            "-m",
            *write_toy(tmp_path / "toy"),
            *server.overrides,
            "budget.calls=3",
            "sweep_name=it",
        ]
        bench(*command, "sampler=random", "seed=0,1", cwd=tmp_path)
        first = trials_in(outputs / "it")
        server.requests.clear()
        grown = bench(*command, "sampler=random,iterative", "seed=range(3)", cwd=tmp_path)

    assert len(server.requests) == 4 * 3
    assert "has 2 runs, and this adds 4 runs" in grown.stderr
    trials = trials_in(outputs / "it")
    assert (len(trials), {name: trials[name] for name in first}) == (6, first)
    assert {run.info.run_name for run in tracked_runs(outputs)[1]} >= trials.keys()
