import pytest

from autoresearch_bench.core.errors import BenchError
from tests.problems.folders import OPENEVOLVE_FORMAT, load

PHASES = {
    "config_phase_1.yaml": "prompt: {system_message: Explore.}\nevaluator: {timeout: 10}",
    "config_phase_2.yaml": "prompt: {system_message: Refine.}\nevaluator: {timeout: 20}",
}


def test_config_yaml_comes_before_its_siblings_which_are_variants(tmp_path):
    files = OPENEVOLVE_FORMAT | PHASES | {"config-broken.yaml": "a: [\n"}
    default, second = load(tmp_path, files), load(tmp_path, files, initial_prompt="config_phase_2")
    assert (default.description, len(default.cautions)) == ("Make f large.", 1)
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


@pytest.mark.parametrize("config", [None, "", "prompt:\nevaluator:\n"])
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
