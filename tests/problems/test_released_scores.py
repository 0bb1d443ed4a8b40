"""Folders written for release 0.1.0 score as they did. The expected values are that release's results."""

import pytest

from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, load

# Names and files that have gained a meaning since, used as their author pleased.
NEW_WORDS = {
    "spec.yaml": "parameters: {instance: 2, seconds: 3, instances: 5}\nx-runs: 4\n",
    "evaluator.py": "def instances(): raise SystemExit\n"
    "def evaluate(output, instance, seconds, instances):\n"
    "    return {'valid': True, 'score': output + instance * seconds * instances, 'feedback': [1, {2}]}\n",
    "initial_program.py": "import sys\ndef solve(seconds, **others):\n"
    "    print('x' * 10**6, end='')\n    return seconds + len(others) + len(sys.stdin.read())\n",
    "initial_program.cpp": "int main() {}\n",
}
HARNESS = {
    "spec.yaml": "harness: drive.py\nfunction_name: f\nparameters: {n: 4}\n",
    "drive.py": "def run(function, **parameters): return [function(i) for i in range(parameters['n'])]\n",
    "evaluator.py": "def evaluate(output, n): return {'valid': True, 'score': sum(output) / n}\n",
    "initial_program.py": "def f(i): return i * i\n",
}
CALLABLE = {
    "spec.yaml": "output_type: callable\n",
    "evaluator.py": "def evaluate(solve): return {'valid': True, 'score': sum(solve())}\n",
    "initial_program.py": "def solve(): yield from (1, 2, 3)\n",
}
SEEDED = {
    "spec.yaml": "maximize: true\n",
    "evaluator.py": "import random\n"
    "def evaluate(output): return {'valid': True, 'score': output + random.randrange(1000)}\n",
    "initial_program.py": "import random\ndef solve(): return 1000 * random.randrange(1000)\n",
}
RELEASED = [
    (LIBRARY_FORMAT, 18, "3673248c206f8016"),
    (OPENEVOLVE_FORMAT, 1.5, "7afcc5779846fe0c"),
    (NEW_WORDS, 35, "42e41f7a6504c7c1"),
    (HARNESS, 3.5, "03af18fccaa847b4"),
    (CALLABLE, 6, "2919b3bf0dec5623"),
    (SEEDED, 331894, "2c922c8f91a469c5"),
]


@pytest.fixture(scope="module")
def sandbox():
    with Sandbox() as opened:
        yield opened


@pytest.mark.parametrize(("files", "score", "evaluator_hash"), RELEASED)
def test_a_folder_keeps_its_score_and_its_hash(sandbox, tmp_path, files, score, evaluator_hash):
    problem = load(tmp_path, files)
    sandbox.check(problem.evaluator, problem.limits)
    result = sandbox.evaluate(problem.evaluator, problem.limits, problem.initial_program, 7)
    assert (result.score, problem.evaluator.hash) == (score, evaluator_hash), result.error
