"""`resume DIR/RUN` changes the budget of that run alone."""

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.frameworks.test_presets import plan


def test_the_sweep_keeps_one_runs_budget_and_still_resumes_whole(tmp_path):
    first = plan(
        "sampler=random,iterative", "seed=0,1", "budget.calls=5", f"output_dir={tmp_path}", "sweep_name=s"
    )
    SweepFolder(first).release()
    names = [run.name for run in first.runs]
    for name in names[1], "notes":
        (tmp_path / "s" / name).mkdir()

    folder = SweepFolder(alone := plan_resume(tmp_path / "s" / names[1], ["budget.calls=9"]))
    folder.save()
    folder.release()

    whole = plan_resume(tmp_path / "s", [])
    assert (alone.only, whole.only) == (names[1], None)
    assert {run.name: run.config.budget.calls for run in whole.runs} == dict(
        zip(names, [5, 9, 5, 5], strict=True)
    )
    with pytest.raises(BenchError, match="no run named notes"):
        plan_resume(tmp_path / "s/notes", [])
