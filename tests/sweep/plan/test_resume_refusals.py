"""A sweep does not go on if its scores would mean something else, and says why."""

import shutil
import sys
from pathlib import Path

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.store.manifest import read_manifest
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.planner import make_plan
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.problems.folders import LIBRARY_FORMAT, write


def stored_sweep(tmp_path, problem, *more):
    settings = ["model=vllm", "model.name=m", "problem=folder", f"problem.path='{problem}'"]
    place = [f"output_dir='{tmp_path}'", "sweep_name=sweep"]
    SweepFolder(make_plan(expand([*settings, *place, *more], multirun=False))).release()
    return tmp_path / "sweep"


def test_a_sweep_of_format_2_is_held_to_the_evaluator_that_it_had(tmp_path):
    format_2 = Path(__file__).parents[2] / "fixtures" / "format_2"
    copy = shutil.copytree(format_2, tmp_path / "copy")
    stored = [run.hashes for run in read_manifest(copy / "sweep").runs]
    (copy / "toy" / "plot.png").write_bytes(b"That release did not hash plots.")

    def resume():
        return plan_resume(copy / "sweep", [f"problem.path='{copy / 'toy'}'"])

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(format_2)
        assert [run.hashes for run in resume().runs] == stored
        with (copy / "toy" / "evaluator.py").open("a") as evaluator:
            evaluator.write("\nEDITED = True\n")
        with pytest.raises(BenchError, match=r"evaluator or one of its files has changed.*start_from"):
            resume()


def test_a_comment_in_a_users_sampler_does_not_stop_a_resume_but_an_edit_does(tmp_path, monkeypatch):
    def save(source):
        (tmp_path / "commented.py").write_text(source)
        sys.modules.pop("commented", None)

    source = "from autoresearch_bench.samplers import RandomSampler\nclass Mine(RandomSampler): level = 1\n"
    monkeypatch.syspath_prepend(tmp_path)
    save(source)
    sweep = stored_sweep(
        tmp_path, write(tmp_path / "problem", LIBRARY_FORMAT), "sampler._target_=commented.Mine"
    )

    save(f"# A comment.\n{source}")
    assert plan_resume(sweep, []).runs
    save(source.replace("= 1", "= 22"))
    with pytest.raises(BenchError, match="the sampler's code has changed"):
        plan_resume(sweep, [])


def test_an_override_that_a_resume_would_ignore_is_refused(tmp_path):
    sweep = stored_sweep(tmp_path, write(tmp_path / "problem", LIBRARY_FORMAT), "cluster.cpus=1")

    assert plan_resume(sweep, ["cluster=auto"]).runs
    for override, message in [("model.threads=2", "no effect"), ("model.default_calls=99", "budget.calls")]:
        with pytest.raises(BenchError, match=message):
            plan_resume(sweep, [override])


@pytest.mark.parametrize(("before", "after"), [("{n: 4}", "{n: 5}"), ("{n: 4}", "{}"), ("{}", "{n: 4}")])
def test_a_sweep_keeps_the_held_out_test_that_it_began_with(tmp_path, before, after):
    def folder(test):
        spec = f"{LIBRARY_FORMAT['spec.yaml']}test_parameters: {test}"
        return write(tmp_path / "problem", LIBRARY_FORMAT | {"spec.yaml": spec})

    sweep = stored_sweep(tmp_path, folder(before))
    assert plan_resume(sweep, []).runs

    folder(after)
    with pytest.raises(BenchError, match="the held-out test has changed"):
        plan_resume(sweep, [])
