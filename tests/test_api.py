"""The Python interface, and through it whole studies on one Ray that is running already."""

import asyncio
import json
import os
import random

import pandas
import pytest

import autoresearch_bench as arb
from autoresearch_bench.cli.main import main
from autoresearch_bench.cluster.session import RaySession
from autoresearch_bench.config.settings import ClusterConfig
from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer, refusal
from tests.support.stand_in_library import CAP_SET, UNSOUND, write_stand_in_library
from tests.support.toy import climbing, results_of, returning, write_toy
from tests.support.tracked import tracked_runs

SEARCHES = ["iterative", "sequential", "islands", "map_elites"]


@pytest.fixture(scope="module")
def running_ray():
    session = RaySession(ClusterConfig())
    session.start()
    asyncio.run(session.connected())
    yield
    session.close()


@pytest.fixture
def toy(running_ray, outputs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_toy(tmp_path / "toy")


@pytest.mark.sweeps
def test_where_building_on_a_parent_pays_every_search_beats_random_and_compare_says_so(toy):
    async def notebook_cell():
        samplers = f"sampler=random,{','.join(SEARCHES)}"
        return arb.run_sweep(server.overrides, toy, samplers, "seed=range(7)", "budget.calls=50")

    with ScriptedServer(climbing) as server:
        sweep = asyncio.run(notebook_cell())

    comparison = arb.compare_runs(sweep)
    assert str(comparison).count("  better") == len(SEARCHES)
    [problem] = json.loads(comparison.to_json())["problems"]
    verdicts = {
        group["label"]: group["versus"][0]["verdict"] for group in problem["groups"] if group["versus"]
    }
    assert verdicts == dict.fromkeys(SEARCHES, "better")

    runs, steps = (
        pandas.DataFrame(arb.load_results(sweep)),
        pandas.DataFrame(arb.load_results(sweep, per="step")),
    )
    assert (len(runs), len(steps)) == (35, 35 * 50)
    assert runs.groupby("sampler").best_score.mean().idxmin() == "random"
    assert steps.groupby("run").best_score.last().equals(runs.set_index("run").best_score.sort_index())


@pytest.mark.sweeps
def test_a_server_that_gets_worse_is_tagged_and_fails_the_gate(toy, outputs, capsys):
    for night, level in enumerate([80, 81, 60]):
        with ScriptedServer(
            lambda r, level=level: returning(level + random.Random(r["seed"]).random())
        ) as server:
            seeds = f"seed=range({5 * night},{5 * night + 5})"
            arb.run_sweep(server.overrides, toy, seeds, "budget.calls=2", f"sweep_name=night{night}")
        assert ("REGRESSION" in capsys.readouterr().out) == (level == 60)
        assert main(["trend", "--fail-on-regression"]) == (level == 60)
        capsys.readouterr()

    tagged = tracked_runs(outputs, filter_string="tags.`trend.regression` = 'true'")[1]
    assert [run.data.tags["sweep"] for run in tagged] == ["night2"] * 5


class Echo(arb.Sampler):
    def start(self, initial):
        super().start(initial)
        self.last = "nothing"

    def ask(self, rng):
        return arb.Proposal(
            [self.initial], instructions=f"Last time: {self.last}.", sampling={"temperature": 0.1}
        )

    def tell(self, trial):
        self.last = f"{trial.score} with {trial.metrics['best@10']}"


@pytest.mark.sweeps
def test_the_users_own_sampler_needs_one_class_and_one_file(toy, tmp_path):
    (tmp_path / "conf" / "sampler").mkdir(parents=True)
    (tmp_path / "conf" / "sampler" / "echo.yaml").write_text(f"_target_: {__name__}.Echo\n")

    with ScriptedServer(lambda _: returning(4)) as server:
        sweep = arb.run_sweep(server.overrides, toy, "sampler=echo", "budget.calls=2", config_dir="conf")

    assert list(results_of(sweep)) == ["toy-echo-seed0"]
    assert "Last time: 4.0 with 1.5." in server.requests[1]["messages"][-1]["content"]
    assert server.requests[1]["temperature"] == 0.1


@pytest.mark.sweeps
def test_a_failed_run_raises_and_leaves_the_callers_ray_and_environment_alone(toy):
    import ray

    before = dict(os.environ)
    with (
        ScriptedServer(lambda _: refusal(400, "no")) as server,
        pytest.raises(arb.BenchError, match="resume"),
    ):
        arb.run_sweep(server.overrides, toy)

    assert ray.get(ray.put(1)) == 1
    assert dict(os.environ) == before


@pytest.mark.sweeps
def test_a_one_file_experiment_runs_the_librarys_problems(tmp_path):
    write_stand_in_library(tmp_path / "site")
    with ScriptedServer(lambda _: returning([1, 2, 3, 4])) as server:
        (tmp_path / "e.yaml").write_text(
            f"vllm: {{base_url: '{server.url}'}}\nmodels: [{{name: my-model}}]\nproblems: [all]\n"
            "samplers: [{type: random, num_samples: 2}]\n"
        )
        job = bench("run", "--config", "e.yaml", cwd=tmp_path, env={"PYTHONPATH": str(tmp_path / "site")})

    [sweep] = (tmp_path / "experiments" / "results").glob("2*")
    results = {result["problem"]: result for result in results_of(sweep).values()}
    assert len(results) == len(tracked_runs(sweep.parent)[1]) == 2
    assert results[CAP_SET]["best_score"] == 4
    assert f"Skipping {UNSOUND}" in job.stderr
    assert "Skipping number_theory/finite_field_kakeya/d2" in job.stderr


def test_a_program_is_scored_without_a_sweep():
    square = "def solve(n):\n    return [(0, 0), (0, 1), (1, 0), (1, 1)]"

    assert arb.evaluate_program("cap_set", square, parameters={"n": 2}).score == 4
    assert arb.evaluate_program("cap_set", square, parameters={"n": 3}).outcome == "invalid"


def test_the_public_names_are_these_and_all_resolve():
    assert all(callable(getattr(arb, name)) for name in arb.__all__)
    with pytest.raises(AttributeError):
        arb.run_everything  # noqa: B018
