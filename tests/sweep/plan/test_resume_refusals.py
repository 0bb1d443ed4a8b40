"""A sweep does not go on if its scores would mean something else, and says why."""

import json

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.sandbox import Sandbox
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.planner import make_plan
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, write

PLAIN = "def evaluate(path):\n    return {'combined_score': 1}\n"


def stored_sweep(tmp_path, problem):
    settings = ["model=vllm", "model.name=m", "problem=folder", f"problem.path='{problem}'"]
    place = [f"output_dir='{tmp_path}'", "sweep_name=sweep"]
    SweepFolder(make_plan(expand([*settings, *place], multirun=False))).release()
    return tmp_path / "sweep"


# The hashes are those that release 0.1.0 gives these folders.
@pytest.mark.parametrize(
    ("added", "config", "released", "cause"),
    [
        ("evaluate_stage1 = evaluate", "", "6cf0010ca48aacd9", "cascade"),
        ("evaluate_stage1 = evaluate", "evaluator: {cascade_evaluation: false}", "6cf0010ca48aacd9", None),
        ("def failed(e): return {'error': str(e)}", "", "6ce216392f04d7c3", "empty `error`"),
        ("def failed(e): return {'error': f'Failed: {e}'}", "", "faaccd1e37755629", None),
        ("def keys(result): return result.get_artifact_keys()", "", "cbdf53d2fb18f191", "all its methods"),
        (
            "def size(): return load('config.yaml')['size']",
            "size: 3",
            "a5730c867e1d21d3",
            "sections of config.yaml",
        ),
    ],
)
def test_a_released_sweep_resumes_unless_a_fix_can_change_its_scores(
    tmp_path, added, config, released, cause
):
    files = OPENEVOLVE_FORMAT | {"evaluator.py": PLAIN + added, "config.yaml": config}
    manifest = stored_sweep(tmp_path, write(tmp_path / "problem", files)) / "sweep.json"
    today = json.loads(manifest.read_text())["runs"][0]["hashes"]["evaluator"]
    manifest.write_text(manifest.read_text().replace(today, released))

    if cause is None:
        assert plan_resume(manifest.parent, []).runs
    else:
        with pytest.raises(BenchError, match=cause):
            plan_resume(manifest.parent, [])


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


def test_a_released_sweep_keeps_the_errors_that_its_prompts_had(tmp_path):
    evaluator = "def evaluate(path):\n    print('Overlap.')\n    return {'combined_score': 0, 'validity': 0}"
    sweep = stored_sweep(
        tmp_path, write(tmp_path / "problem", OPENEVOLVE_FORMAT | {"evaluator.py": evaluator})
    )
    manifest = json.loads((sweep / "sweep.json").read_text())
    (sweep / "sweep.json").write_text(json.dumps({**manifest, "revisions": {}}))

    problem = plan_resume(sweep, []).runs[0].problem

    with Sandbox() as sandbox:
        evaluation = sandbox.evaluate(problem.evaluator, problem.limits, problem.initial_program, 0)
    assert evaluation.error == "The evaluator reported validity = 0."
