import shutil

import pytest

from autoresearch_bench.config.settings import ProblemConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import load_problem
from autoresearch_bench.problems.catalog import BUILT_IN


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


def test_a_test_that_holds_nothing_out_gets_a_caution(folder):
    problem = load_problem(ProblemConfig(path=folder, parameters={"seed": 7, "instances": 90}))
    assert any("holds nothing out" in caution for caution in problem.cautions)


@pytest.mark.parametrize(
    ("changes", "message"), [({"sede": 1}, "Did you mean `seed`"), ({"items": 0}, "should be from 1 to 1000")]
)
def test_a_wrong_test_parameter_is_named(changes, message):
    with pytest.raises(BenchError, match=f"In test_parameters: .*{message}"):
        load_problem(ProblemConfig(id="knapsack", test_parameters=changes))
