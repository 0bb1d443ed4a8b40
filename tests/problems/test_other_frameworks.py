"""Folders that were written for OpenEvolve, SkyDiscover and ShinkaEvolve, scored in the sandbox."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import OPENEVOLVE_FORMAT, load, write


@pytest.fixture(scope="module")
def score():
    with Sandbox() as sandbox:

        def score(problem, code=None, seed=0):
            sandbox.check(problem.evaluator, problem.limits)
            return sandbox.evaluate(problem.evaluator, problem.limits, code or problem.initial_program, seed)

        yield score


def openevolve(evaluator, config=""):
    header = "import runpy\n\ndef f(path):\n    return runpy.run_path(path)['f']()\n\n"
    return OPENEVOLVE_FORMAT | {"evaluator.py": header + evaluator, "config.yaml": config}


STAGES = """\
def evaluate(path): return {"combined_score": 0.1}
def evaluate_stage1(path): return f(path)[0]
def evaluate_stage2(path): return f(path)[1]
def evaluate_stage3(path): return f(path)[2]
"""


@pytest.mark.parametrize(
    ("config", "stages", "expected"),
    [
        ("", [0.5, 0.75, 0.9], 0.9),
        ("", [0.49, 0.8, 0.9], 0.49),
        ("", [0.6, 0.7, 0.9], 0.7),
        ("", [0.6], 0.6),  # The second stage raises.
        ("", [0.8, {"error": "It broke."}, {}], 0.8),
        ("", [{"runs": 1, "fast": 0.2, "error": 0}, 0.3, 0.9], 0.3),
        ("", [{"runs": 0.7, "fast": 0.2}, 0.3, 0.9], None),
        ("", [0.6, {"combined_score": 0, "error": "Wrong."}, 0.9], None),
        ("evaluator: {cascade_thresholds: [0.2]}", [0.3, 0.8, 0.9], 0.8),
        ("evaluator: {cascade_evaluation: false, cascade_thresholds: []}", [0.5, 0.8, 0.9], 0.1),
    ],
)
def test_a_cascade_gives_the_score_of_the_last_stage_reached(score, tmp_path, config, stages, expected):
    results = [{"combined_score": stage} if isinstance(stage, float) else stage for stage in stages]
    assert score(load(tmp_path, openevolve(STAGES, config)), f"def f(): return {results}").score == expected


@pytest.mark.parametrize("thresholds", ["[]", "[high]"])
def test_a_cascade_without_a_threshold_is_named_with_its_line(tmp_path, thresholds):
    config = f"evaluator:\n  cascade_thresholds: {thresholds}"
    with pytest.raises(BenchError, match=r"config\.yaml, line 2"):
        load(tmp_path, openevolve(STAGES, config))
    assert load(tmp_path, OPENEVOLVE_FORMAT | {"config.yaml": config})


CATCHING = """\
def evaluate(path):
    try:
        return {"combined_score": -f(path), "error": ""}
    except Exception as error:
        return {"combined_score": 0, "error": str(error)}
"""


def test_a_bare_assert_does_not_win_where_scores_are_negative(score, tmp_path):
    problem = load(tmp_path, openevolve(CATCHING))
    assert score(problem).score == -1.5
    assert score(problem, "def f(): assert False").outcome == "invalid"


def test_what_the_evaluator_prints_of_a_crash_is_the_error(score, tmp_path):
    evaluator = """\
import traceback
def evaluate(path):
    print("chatter\\n" * 500_000)
    try:
        f(path)
    except Exception:
        traceback.print_exc()
    return {"combined_score": 0.0, "validity": 0.0}
"""
    error = score(load(tmp_path, openevolve(evaluator)), "def f(): return circles").error
    assert error.endswith("NameError: name 'circles' is not defined\n  File \"candidate.py\", line 1")
    assert "apart" not in error
    assert len(error) <= 400  # or a prompt would cut off the cause


def test_the_pythons_that_an_evaluator_starts_or_forks_repeat_and_each_has_its_own_draw(score, tmp_path):
    evaluator = """\
import multiprocessing, random, subprocess, sys
def draw(): return random.random()
def evaluate(path):
    draws = [float(word) for _ in "12" for word in subprocess.check_output([sys.executable, path]).split()]
    with multiprocessing.get_context("fork").Pool(1) as pool:
        draws.append(pool.apply(draw))
    return {"combined_score": sum(draws), "distinct": len(set(draws))}
"""
    problem = load(tmp_path, openevolve(evaluator), isolation="shared")
    code = "import random, numpy\nprint(random.random(), numpy.random.rand())"

    first, again, other = (score(problem, code, seed) for seed in (1, 1, 2))

    assert first.score == again.score != other.score
    assert first.metrics == {"distinct": 5}


SIZES = """\
from openevolve.evaluation_result import EvaluationResult
def evaluate(path):
    result = EvaluationResult({}, {"text": "é", "bytes": b"abc"})
    sizes = [result.get_artifact_size(key) for key in [*result.get_artifact_keys(), "absent"]]
    return {"combined_score": result.get_total_artifact_size(), "sizes": sizes}
"""


def test_a_result_knows_its_artifacts_and_their_sizes(score, tmp_path):
    evaluation = score(load(tmp_path, openevolve(SIZES)))
    assert (evaluation.score, evaluation.metrics) == (5, {"sizes": [2, 3, 0]})


READS_CONFIG = """\
import yaml
def evaluate(path):
    config = yaml.safe_load(open("config.yaml"))
    return {"combined_score": config["task"]["size"], "seen": [*config], "asked": ["llm", "judge"]}
"""


def test_an_evaluator_gets_the_sections_of_config_yaml_that_it_names_and_no_key(score, tmp_path):
    config = "llm: {model: m}\njudge: {api_key: sk-1}\ntask: {size: 7}\nmax_iterations: 5\n"
    problem = load(tmp_path, openevolve(READS_CONFIG, config))

    evaluation = score(problem)

    assert (evaluation.score, evaluation.metrics["seen"]) == (7, ["task"])
    assert load(tmp_path, {"config.yaml": config.replace("5", "6")}).evaluator.hash == problem.evaluator.hash
    assert load(tmp_path, {"config.yaml": config.replace("7", "8")}).evaluator.hash != problem.evaluator.hash


def test_settings_name_the_initial_program_and_the_metric_and_the_messages_say_so(tmp_path, capsys):
    files = openevolve("def evaluate(path): return {'accuracy': f(path)}")
    folder = write(tmp_path, files | {"initial_program.py": None, "init_program.py": "def f(): return 0.8"})

    def evaluate(*flags):
        status = main(["evaluate", str(folder), "--json", *flags])
        printed = capsys.readouterr()
        return printed.err if status else json.loads(printed.out)[0]

    assert "problem.initial_program=FILE" in evaluate()
    assert "problem.metric" in evaluate("--initial-program", "init_program.py")["error"]
    assert evaluate("--initial-program", "init_program.py", "--metric", "accuracy")["score"] == 0.8


def test_a_metric_is_refused_where_the_evaluator_returns_a_score(capsys):
    assert main(["evaluate", "knapsack", "--metric", "speed"]) == 2
    assert "no metric to choose" in capsys.readouterr().err


SKYDISCOVER = {
    "config.yaml": "prompt: {system_message: Be quick.}\nevaluator: {timeout: 60}",
    "initial_program.py": "from workload import SIZE\ndef f(): return SIZE",
    "evaluator/workload.py": "SIZE = 4",
    "evaluator/evaluate.sh": 'python /benchmark/evaluator.py "$1"',
}
PRINTS = """\
import json, runpy, sys
size = runpy.run_path(sys.argv[1])["f"]()
print(json.dumps({"status": "success" if size else "error", "combined_score": size, "metrics": {"n": 1},
                  "artifacts": {"feedback": "Fine."} if size else {"error": "Empty."}}))
print("Done.")
"""


def test_skydiscovers_evaluator_lies_in_a_folder_and_its_container_runs_no_cascade(score, tmp_path):
    evaluator = openevolve(STAGES.replace("0.1", "f(path)"))["evaluator.py"]
    problem = load(tmp_path, SKYDISCOVER | {"evaluator/evaluator.py": evaluator})
    assert (problem.description, problem.limits.timeout_s, score(problem).score) == ("Be quick.", 60, 4)


def test_skydiscovers_evaluator_may_import_the_initial_program_from_above(score, tmp_path):
    baseline = "from initial_program import f as baseline\n"
    files = openevolve(baseline + "def evaluate(path): return {'combined_score': f(path) / baseline()}")
    problem = load(tmp_path, SKYDISCOVER | {"evaluator/evaluator.py": files["evaluator.py"]})
    assert score(problem, "def f(): return 6").score == 1.5


def test_skydiscovers_evaluator_may_be_a_script_that_prints_its_result(score, tmp_path):
    problem = load(tmp_path, SKYDISCOVER | {"evaluator/evaluator.py": PRINTS})

    evaluation = score(problem)

    assert (evaluation.score, evaluation.metrics, evaluation.feedback) == (4, {"n": 1}, "Fine.")
    assert score(problem, "def f(): return 0").error == "Empty."
    assert score(problem, "def f(): return 1 / 0").outcome == "crashed"
    assert score(problem, "print('{\"combined_score\": 99}')\nexit()").outcome == "crashed"
    shared = load(tmp_path, {}, isolation="shared")
    assert "printed no line of JSON" in score(shared, "exit()").error


SHINKA = {
    "evaluate.py": """\
import argparse, json, subprocess

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--program_path", default="initial.sh")
    parser.add_argument("--results_dir", required=True)
    args = parser.parse_args()
    number = float(subprocess.check_output(["sh", args.program_path]))
    metrics = {"combined_score": number, "public": {"seen": args.program_path[-3:]}, "private": {"secret": 2}}
    with open(f"{args.results_dir}/metrics.json", "w") as file:
        json.dump({**metrics, "text_feedback": "Go on."}, file)
    with open(f"{args.results_dir}/correct.json", "w") as file:
        json.dump({"correct": number < 9, "error": "Too large."}, file)
""",
    "initial.sh": "echo 3",
    "run_evo.py": 'job = LocalJobConfig(time="00:02:05")\nsearch_task_sys_msg = """\nPrint a number.\n"""',
}


def test_shinkas_script_scores_a_program_in_any_language_and_keeps_its_private_metrics(score, tmp_path):
    problem = load(tmp_path, SHINKA, isolation="shared")

    evaluation = score(problem)

    assert (problem.description, problem.limits.timeout_s) == ("Print a number.", 125)
    assert (evaluation.score, evaluation.metrics, evaluation.feedback) == (3, {"seen": ".sh"}, "Go on.")
    assert (score(problem, "echo 10").outcome, score(problem, "echo 10").error) == ("invalid", "Too large.")


def test_shinkas_own_searches_and_starting_points_leave_the_evaluators_hash_alone(tmp_path):
    before = load(tmp_path, SHINKA)
    changes = {"initial.sh": "echo 4", "results/gen_0/main.py": "", "run_evo.py": ""}
    after = load(tmp_path, changes | {"shinka_small.yaml": "evo_config: {task_sys_msg: Count.}"})
    assert (after.evaluator.hash, after.description) == (before.evaluator.hash, "Count.")


def test_an_initial_program_that_shinkas_script_opens_is_hashed(tmp_path):
    script = f"BASELINE = open('initial.sh').read()\n{SHINKA['evaluate.py']}"
    before = load(tmp_path, SHINKA | {"evaluate.py": script})
    assert load(tmp_path, {"initial.sh": "echo 4"}).evaluator.hash != before.evaluator.hash


def test_a_time_limit_of_shinkas_that_cannot_be_read_is_refused(tmp_path):
    with pytest.raises(BenchError, match="HH:MM:SS"):
        load(tmp_path, SHINKA | {"run_evo.py": 'job = LocalJobConfig(time="05:00")'})


def test_a_module_that_shinkas_script_lacks_is_named_before_any_program_is_scored(score, tmp_path):
    with pytest.raises(BenchError, match="No module named 'absent'"):
        score(load(tmp_path, SHINKA | {"evaluate.py": f"import absent\n{SHINKA['evaluate.py']}"}))
