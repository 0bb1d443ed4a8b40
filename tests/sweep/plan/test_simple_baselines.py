"""The study of "Simple Baselines are Competitive with Code Evolution", as far as planning it."""

import pytest

from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.plan.planner import make_plan


@pytest.fixture
def plan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(*overrides):
        served = ["+experiment=simple_baselines", "model=vllm", "model.name=m", "seed=0", *overrides]
        return make_plan(expand(served, multirun=True)).runs

    return plan


def test_its_eight_problems_have_one_budget_and_the_papers_time_limit(plan):
    runs = plan("sampler=paper/random")

    assert len({run.problem.id for run in runs}) == 8
    assert {run.problem.limits.timeout_s for run in runs} == {300}
    assert all(run.config.budget.limits == {"tokens": 1_000_000} for run in runs)


def test_the_papers_baselines_meet_two_frameworks_at_one_budget(plan):
    runs = plan("problem=circle_packing")

    samplers = {run.config.sampler.name: run.config.sampler.arguments for run in runs}
    assert list(samplers) == ["random", "sequential", "openevolve", "shinka"]
    assert all(run.config.budget == runs[0].config.budget for run in runs)
    assert samplers["random"]["from_task"]
    assert samplers["sequential"] == {
        "generation_size": 20,
        "num_parents": 3,
        "restart_every": 10,
        "best_last": False,
        "from_task": True,
    }
