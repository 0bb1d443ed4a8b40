import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.planner import make_plan
from autoresearch_bench.sweep.plan.resume import plan_resume


def test_resume_refuses_a_key_that_is_added_to_a_frameworks_config(tmp_path):
    settings = [
        "model=vllm",
        "model.name=m",
        "sampler=openevolve",
        f"output_dir='{tmp_path}'",
        "sweep_name=a",
    ]
    SweepFolder(make_plan(expand(settings, multirun=False))).release()

    assert plan_resume(tmp_path / "a", ["budget.calls=99"]).shared.budget.calls == 99
    for key in ("sampler.config.database.population_size", "sampler.env.LEVEL"):
        with pytest.raises(BenchError, match=f"`{key}` was None and is now '5'"):
            plan_resume(tmp_path / "a", [f"+{key}='5'"])
