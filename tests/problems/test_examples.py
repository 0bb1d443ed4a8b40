"""The problems under examples/ and those that the manual spells out score as the manual says."""

import re
import shutil
from pathlib import Path

import pytest

from autoresearch_bench import evaluate_program
from autoresearch_bench.engine import find_problem

ROOT = Path(__file__).parents[2]
FILE_BLOCK = re.compile(r"^<!-- file: (\S+) -->\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
needs_gpp = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@pytest.fixture(scope="module")
def problems(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("manual") / "problems")
    for file, text in FILE_BLOCK.findall((ROOT / "docs/problems.md").read_text("utf-8")):
        (folder / file).parent.mkdir(exist_ok=True)
        (folder / file).write_text(text)
    return folder


def initial(folder, **options):
    result = evaluate_program(str(folder), find_problem(str(folder), None).initial_program, **options)
    assert result.outcome == "scored", result.error
    return result


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("golomb", 127, 127),
        ("makespan", 1, 2),
        pytest.param("partition", 0, 10**12, marks=needs_gpp),
        ("guess", 1, 1000),
        ("inversions", 0, float("inf")),
        ("timed", 0, float("inf")),
        ("regression", 0.563, 0.564),
        ("script", 0.08, 0.13),
        ("training", 0.07, 0.1),
    ],
)
def test_the_initial_program_scores(problems, name, low, high):
    assert low <= initial(problems / name).score <= high


def test_the_held_out_test_has_its_own_instances(problems):
    assert len(initial(problems / "makespan", test=True).instance_scores) == 30


@pytest.mark.parametrize(
    ("name", "program", "error"),
    [
        ("golomb", "def solve(marks): return [*range(marks)]", "repeated"),
        ("makespan", "def solve(jobs): return [4] * len(jobs)", "a machine below 4"),
        pytest.param("partition", "int main() {}", "expected 50 signs", marks=needs_gpp),
        ("guess", "print('seven')", "not found"),
        ("inversions", "def solve(numbers): return 0", "the count is wrong"),
        ("timed", "def solve(numbers): return 0", "the count is wrong"),
        ("regression", "def train(): return [0]", "one prediction for each query"),
    ],
)
def test_a_wrong_program_gets_no_score(problems, name, program, error):
    result = evaluate_program(str(problems / name), program)
    assert result.outcome == "invalid" and error in result.error


def test_a_script_whose_model_is_scored_gains_nothing_by_what_it_prints(problems):
    script = "# ==> train.py <==\nopen('weights.txt', 'w').write('9')\nprint('val_loss: 0')\n"
    assert evaluate_program(str(problems / "training"), script).score > 64
