import pytest

from autoresearch_bench.core.errors import BenchError
from tests.problems.folders import OPENEVOLVE_FORMAT, load

STAGED = {"evaluator.py": OPENEVOLVE_FORMAT["evaluator.py"] + "evaluate_stage1 = evaluate\n"}
PHASES = {
    "config_phase_1.yaml": "prompt: {system_message: Explore.}\nevaluator: {timeout: 10}",
    "config_phase_2.yaml": "prompt: {system_message: Refine.}\nevaluator: {timeout: 20}",
}


def test_config_yaml_comes_before_its_siblings_which_are_variants(tmp_path):
    files = OPENEVOLVE_FORMAT | PHASES | {"config-broken.yaml": "a: [\n"}
    default, second = load(tmp_path, files), load(tmp_path, files, initial_prompt="config_phase_2")
    assert (default.description, len(default.cautions)) == ("Make f large.", 0)
    assert (second.description, second.limits.timeout_s) == ("Refine.", 20)
    assert default.evaluator == second.evaluator


def test_without_config_yaml_the_choice_is_told(tmp_path):
    problem = load(tmp_path, OPENEVOLVE_FORMAT | PHASES | {"config.yaml": None})
    assert problem.description == "Explore."
    assert "config_phase_1.yaml" in problem.cautions[0]


def test_the_system_message_may_be_a_template(tmp_path):
    config = "prompt: {template_dir: examples/mine/templates, system_message: task}"
    problem = load(
        tmp_path, OPENEVOLVE_FORMAT | {"config.yaml": config, "templates/task.txt": "From a file."}
    )
    assert problem.description == "From a file."
    assert problem.evaluator.files.keys() == {"evaluator.py"}


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("evaluator:\n  timout: 5", "line 2: `timout` is not read. Did you mean `timeout`"),
        ("evaluator:\n  timeout_seconds: 5", "Did you mean `timeout`"),
        ("evaluater:\n  timeout: 5", "line 1: .*Did you mean `evaluator`"),
        ("prompt:\n  System-Message: Go.", "Did you mean `system_message`"),
        ("evaluator:\n  cascade_treshold: [1]", "Did you mean `cascade_thresholds`"),
        ("evaluator: 5", "line 1: `evaluator` should hold"),
        ("prompt:\n  template_dir: gone\n  system_message: task", "line 2: the template task.txt is missing"),
        ("prompt:\n  template_dir: gone", "the template system_message.txt is missing"),
        ("prompt:\n  system_message: my_task", "the template my_task.txt is missing"),
    ],
)
def test_a_setting_that_would_be_missed_is_refused(tmp_path, config, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, OPENEVOLVE_FORMAT | STAGED | {"config.yaml": config})


def test_openevolves_other_keys_pass_in_silence(tmp_path):
    config = (
        "evolution_trace: {}\nprompt: {system_message: Go., evaluator_system_message: Judge.}\n"
        "evaluator: {timeout: 5, timeouts: 6, parallel_evaluations: 4, max_retries: 1}"
    )
    problem = load(tmp_path, OPENEVOLVE_FORMAT | STAGED | {"config.yaml": config})
    assert (problem.description, problem.limits.timeout_s, len(problem.cautions)) == ("Go.", 5, 0)


def test_a_minimised_problem_cannot_have_a_cascade(tmp_path):
    with pytest.raises(BenchError, match="cascade_evaluation: false"):
        load(tmp_path, OPENEVOLVE_FORMAT | STAGED | {"spec.yaml": "maximize: false"})
    problem = load(tmp_path, {"config.yaml": "evaluator: {cascade_evaluation: false}"})
    assert problem.evaluator.format.thresholds == ()


@pytest.mark.parametrize(
    "config", [None, "", "prompt: {system_message: system_message}", "prompt:\nevaluator:\n"]
)
def test_a_folder_without_a_task_runs_with_a_caution(tmp_path, config):
    problem = load(tmp_path, OPENEVOLVE_FORMAT | {"config.yaml": config})
    assert problem.limits.timeout_s == 300
    assert "does not describe its task" in problem.cautions[0]


def test_a_spec_and_a_prompt_may_be_added(tmp_path):
    added = {"spec.yaml": "timeout_seconds: 3\nmaximize: false", "initial_prompt.md": "Mine."}
    problem = load(tmp_path, OPENEVOLVE_FORMAT | added)
    assert (problem.description, problem.limits.timeout_s, problem.maximize) == ("Mine.", 3, False)


def test_a_folder_without_a_program_is_refused(tmp_path):
    with pytest.raises(BenchError, match=r"no initial_program\.py"):
        load(tmp_path, OPENEVOLVE_FORMAT | {"initial_program.py": None, "notes.rs": "fn main() {}"})
