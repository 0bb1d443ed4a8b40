import shutil

import pytest

from autoresearch_bench.config.settings import ProblemConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import load_problem
from autoresearch_bench.problems.catalog import BUILT_IN
from tests.problems.folders import OPENEVOLVE_FORMAT, load


@pytest.fixture
def folder(tmp_path):
    copy = shutil.copytree(BUILT_IN / "knapsack", tmp_path / "mine")
    with (copy / "spec.yaml").open("a") as spec:
        spec.write("test_parameters: {seed: '7', instances: 90}\n")
    return str(copy)


def test_the_test_changes_the_parameters_of_the_search_and_the_user_has_the_last_word(folder):
    config = ProblemConfig(path=folder, parameters={"items": 9, "seed": 2}, test_parameters={"instances": 77})
    problem = load_problem(config)
    assert problem.evaluator.parameters == {"items": 9, "instances": 40, "seed": 2}
    assert problem.test.evaluator.parameters == {"items": 9, "instances": 77, "seed": 7}
    assert "77" not in problem.description


def test_a_test_changes_nothing_that_the_search_sees():
    plain = load_problem(ProblemConfig(id="bin_packing"))
    tested = load_problem(ProblemConfig(id="bin_packing", test_parameters={"items": 1234}))
    assert plain.test is None
    assert (tested.description, tested.evaluator) == (plain.description, plain.evaluator)


def test_a_test_that_equals_the_search_is_refused_except_for_stored_runs(folder):
    config = ProblemConfig(path=folder, parameters={"seed": 7, "instances": 90})
    with pytest.raises(BenchError, match="holds nothing out"):
        load_problem(config)
    assert load_problem(config, strict=False).test_parameters["seed"] == 7


SPLIT = {
    "spec.yaml": "parameters: {split: 0}\ntest_parameters: {split: 1}\n",
    "evaluator.py": "def evaluate(output, **_): ...\n",
    "initial_program.py": "def solve(): ...\n",
    "drive.py": "def run(function, split): return function(split)\n",
}
INPUTS = {"spec.yaml": SPLIT["spec.yaml"] + "instances: inputs"}


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"evaluator.py": "def evaluate(output, split): return output"},
        {"evaluator.py": "def evaluate(output, **given): return given['n']", "drive.py": None},
        INPUTS | {"evaluator.py": "def inputs(spilt=0): return [spilt]\ndef evaluate(output): ..."},
    ],
)
def test_a_test_parameter_that_no_function_uses_is_refused(tmp_path, changes):
    with pytest.raises(BenchError, match="uses the test parameter `split`"):
        load(tmp_path, SPLIT | changes)


@pytest.mark.parametrize(
    "changes",
    [
        {"evaluator.py": "def evaluate(output, split): return split"},
        {"evaluator.py": "def evaluate(output, **given): return given['split']"},
        {
            "evaluator.py": "from scoring import evaluate",
            "scoring.py": "def evaluate(x, split): return split",
        },
        {"initial_program.py": "def solve(split): return split"},
        {"spec.yaml": SPLIT["spec.yaml"] + "harness: drive.py"},
        {"spec.yaml": SPLIT["spec.yaml"] + "run: python candidate.py"},
        INPUTS | {"evaluator.py": "def inputs(split): return [split]\ndef evaluate(output): ..."},
    ],
)
def test_any_function_may_use_a_test_parameter(tmp_path, changes):
    assert load(tmp_path, SPLIT | changes).test_parameters == {"split": 1}


def test_a_path_evaluator_gets_no_test_and_no_parameter_that_the_prompt_does_not_show(tmp_path):
    with pytest.raises(BenchError, match="its test would repeat the search"):
        load(tmp_path, OPENEVOLVE_FORMAT | {"spec.yaml": SPLIT["spec.yaml"]})
    with pytest.raises(BenchError, match="and not the parameter `n`"):
        load(tmp_path, {"spec.yaml": "parameters: {n: 3}"})
    assert load(tmp_path, {"initial_prompt.md": "Use {{ n }}."}).description == "Use 3."
    with pytest.raises(BenchError, match="and not the parameter `n`"):
        load(tmp_path, {"evaluator.py": "def evaluate(program_path, n=5): ..."})


@pytest.mark.parametrize("name", ["data/{}.csv", "{folder}/data/{}.csv", "{}.csv", "{}"])
@pytest.mark.parametrize(
    "keys", ["candidate_files: data", "readable: data", "output_type: callable\nisolation: shared"]
)
def test_a_test_file_that_the_program_can_read_is_refused(tmp_path, keys, name):
    if "folder" in name and "readable" not in keys:
        name = "./data/{}.csv"
    train, test = (name.format(split, folder=tmp_path) for split in ("train", "test"))
    spec = f"parameters: {{file: {train}}}\ntest_parameters: {{file: {test}}}\n"
    files = {
        "evaluator.py": "def evaluate(output, file): open(file)",
        "data/train.csv": "",
        "data/test.csv": "",
    }
    assert load(tmp_path, files | {"spec.yaml": spec + "candidate_files: data/train.csv"}).test
    with pytest.raises(BenchError, match=r"the program can read .*test\.csv"):
        load(tmp_path, {"spec.yaml": spec + keys})


@pytest.mark.parametrize(
    ("changes", "message"), [({"sede": 1}, "Did you mean `seed`"), ({"items": 0}, "should be from 1 to 1000")]
)
def test_a_wrong_test_parameter_is_named(changes, message):
    with pytest.raises(BenchError, match=f"In test_parameters: .*{message}"):
        load_problem(ProblemConfig(id="knapsack", test_parameters=changes))
