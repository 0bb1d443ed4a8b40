import json
import subprocess
import sys

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems import known_direction, library_ids, problem_ids
from tests.problems.folders import LIBRARY_FORMAT, by_id, load
from tests.support.reference_data import DATA, needs_reference_data

pytestmark = pytest.mark.usefixtures("without_library")


def test_loading_the_built_in_problems_imports_nothing_heavy():
    script = (
        "import sys; from autoresearch_bench import problems\n"
        "from autoresearch_bench.config import settings\n"
        "ids = [name for name in problems.problem_ids() if '/' not in name]\n"
        "loaded = [problems.load_problem(settings.ProblemConfig(id=name)).id for name in ids]\n"
        "print(len(ids), loaded == ids, {'numpy', 'ray', 'mlflow'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "15 True set()\n"


@pytest.mark.parametrize(
    ("asked", "given"),
    [
        ("Cap-Set", "cap_set"),
        ("combinatorics/cap_set", "cap_set"),
        ("analysis/erdos_min_overlap", "erdos_min_overlap"),
        ("analysis/first_autocorrelation_inequality", "autocorrelation_1"),
        ("geometry/packing_circles_max_sum_radii", "circle_packing"),
    ],
)
def test_another_name_for_a_built_in_problem(asked, given):
    assert by_id(asked) == by_id(given)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("geometry/circle_packing", "not installed.*pip install"),
        ("combinatorics/sums_differences", "not installed.*pip install"),
        ("new/thing", "pip install"),
        ("knapsak", "Did you mean `knapsack`"),
        ("tammes_n14", "Did you mean `geometry/tammes_n14`"),
        ("../builtin/cap_set", "There is no problem"),
        ("folder", "problem.path=DIR"),
    ],
)
def test_an_id_that_cannot_be_loaded(asked, message):
    with pytest.raises(BenchError, match=f"(?s){message}"):
        by_id(asked)


def test_without_the_library_only_built_in_ids_are_listed():
    assert len(problem_ids()) == 15
    with pytest.raises(BenchError, match="pip install"):
        library_ids()


def test_an_id_and_a_path_together_are_refused(tmp_path):
    with pytest.raises(BenchError, match="problem=folder"):
        load(tmp_path, LIBRARY_FORMAT, id="cap_set")


@pytest.mark.parametrize("name", ["cap_set", "Cap-Set", "combinatorics/cap_set"])
def test_a_folder_cannot_pass_for_a_known_problem(tmp_path, name):
    assert load(tmp_path, LIBRARY_FORMAT | {"spec.yaml": f"name: {name}"}).id == f"folder/{name}"


def test_directions_are_known_without_the_library():
    ids = ["cap_set", "bin_packing", "analysis/flat_polynomials", "geometry/tammes_n14", "mine", "a/b"]
    assert list(map(known_direction, ids)) == [True, False, False, True, None, None]


@needs_reference_data
def test_every_direction_of_the_real_library_is_known():
    catalog = json.loads((DATA / "library-catalog.json").read_text())
    assert {name: known_direction(name) for name in catalog} == {k: v["maximize"] for k, v in catalog.items()}
