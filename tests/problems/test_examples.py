"""The problems in docs/problems.md and under examples/ score a right program, and reject a wrong one."""

import math
import re
import shutil
from pathlib import Path

import pytest

from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import load, write

ROOT = Path(__file__).parents[2]
FILE_BLOCK = re.compile(r"^<!-- file: (\S+) -->\n```\w+\n(.*?)^```$", re.MULTILINE | re.DOTALL)
needs_gpp = pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")


@pytest.fixture(scope="module")
def evaluate(tmp_path_factory):
    folder = shutil.copytree(ROOT / "examples", tmp_path_factory.mktemp("manual") / "problems")
    write(folder, dict(FILE_BLOCK.findall((ROOT / "docs/problems.md").read_text("utf-8"))))

    def evaluate(name, program=None, test=False):
        problem = load(folder / name, {})
        problem = problem.test if test else problem
        sandbox.check(problem.evaluator, problem.limits)
        return sandbox.evaluate(problem.evaluator, problem.limits, program or problem.initial_program, 0)

    with Sandbox() as sandbox:
        yield evaluate


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [
        ("golomb", 127, 127),
        ("makespan", 1, 2),
        pytest.param("partition", 0, 10**12, marks=needs_gpp),
        ("guess", 1, 1000),
        ("inversions", 0, math.inf),
        ("timed", 0, math.inf),
        ("regression", 0.563, 0.564),
        ("script", 0.08, 0.13),
        ("training", 0.07, 0.1),
    ],
)
def test_the_initial_program_scores(evaluate, name, low, high):
    result = evaluate(name)
    assert result.outcome == "scored", result.error
    assert low <= result.score <= high


def test_the_held_out_test_has_its_own_instances(evaluate):
    assert len(evaluate("makespan", test=True).instance_scores) == 30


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
def test_a_wrong_program_gets_no_score(evaluate, name, program, error):
    result = evaluate(name, program)
    assert result.outcome == "invalid" and error in result.error


def test_a_script_whose_model_is_scored_gains_nothing_by_what_it_prints(evaluate):
    script = "# ==> train.py <==\nopen('weights.txt', 'w').write('9')\nprint('val_loss: 0')\n"
    assert evaluate("training", script).score > 64
