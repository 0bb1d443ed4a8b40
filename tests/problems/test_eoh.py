"""Small folders in the layout of EoH's examples."""

import numpy as np
import pytest

from autoresearch_bench import evaluate_program
from autoresearch_bench.core.errors import BenchError
from tests.problems.folders import load, write

PROB = '''
import numpy as np
from eoh import BaseProblem
from get_instance import points

class Walk(BaseProblem):
    template_program = """
def helper(x):
    return x

def step(x: np.ndarray) -> float:
    return helper(x.min())
"""
    task_description = ("Take a step " "à gauche.")

    def __init__(self, size=3, steps: int = 4, timeout=40, n_processes=1):
        super().__init__(timeout=timeout, n_processes=n_processes)
        self.points, self.steps = points(size), steps

    def evaluate_program(self, program_str, callable_func):
        np.random.seed(5)
        taken = [np.random.normal() * callable_func(self.points) for _ in range(self.steps)]
        return None if "forbidden" in program_str else float(sum(taken))
'''
FILES = {
    "prob.py": PROB,
    "get_instance.py": "import numpy as np\ndef points(size): return np.random.RandomState(7).rand(size)\n",
    "runEoH.py": "llm = LLMConfig(api_key='sk-hidden')\ntask = Walk(6, timeout=9, n_processes=4)\n",
    "evaluation/heuristic.py": "def step(x): return 1\n",
}


def in_one_process(step):
    points, generator = np.random.RandomState(7).rand(6), np.random.RandomState(5)
    return sum(generator.normal() * step(points, generator) for _ in range(4))


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_the_task_and_the_settings_are_the_examples_own(tmp_path, saved):
    problem = load(tmp_path / "walk", {name: saved(text) for name, text in FILES.items()})
    assert (problem.id, problem.maximize, problem.limits.timeout_s) == ("eoh/walk", False, 9)
    assert problem.description.startswith("Take a step à gauche.")
    assert problem.initial_program.startswith("import numpy as np\n")
    assert problem.evaluator.function_name == "step"
    assert problem.evaluator.parameters == {"size": 6, "steps": 4, "instance_seed": 0}
    assert set(problem.evaluator.files) == {"evaluator.py", "get_instance.py", "prob.py"}
    assert load(tmp_path / "walk", {}, initial_program="shipped").initial_program == "def step(x): return 1\n"


def test_a_program_that_draws_scores_as_in_one_process(tmp_path):
    code = "import numpy as np\ndef step(x): return x.min() + np.random.normal() + np.random.rand()"
    expected = in_one_process(lambda x, generator: x.min() + generator.normal() + generator.rand())
    assert evaluate_program(write(tmp_path, FILES), code).score == pytest.approx(expected)


def test_a_missing_package_is_named_with_the_line_that_imports_it(tmp_path):
    folder = write(tmp_path, FILES | {"get_instance.py": "import json\nimport absent_package"})
    with pytest.raises(BenchError, match=r"'absent_package' \(get_instance.py, line 2\)"):
        evaluate_program(folder, "def step(x): return 1")


def test_only_generated_instances_have_a_test(tmp_path):
    tested = evaluate_program(write(tmp_path, FILES), "def step(x): return x.min()", test=True)
    assert tested.outcome == "scored"
    assert tested.score != pytest.approx(in_one_process(lambda x, _: x.min()))
    assert load(tmp_path, {"get_instance.py": "def points(size): return [1]"}).test is None


@pytest.mark.parametrize(
    ("code", "outcome"),
    [
        ("def step(x): return 1  # forbidden", "invalid"),
        ("def step(x): import prob", "crashed"),
        (
            "import numpy as np\ndef step(x):\n"
            "    np.random.get_state = lambda: ('MT19937', np.ones(624, 'uint32'), 10**6, 0, 0.0)\n"
            "    return 1",
            "crashed",
        ),
    ],
    ids=["no fitness", "imports the problem", "impossible generator"],
)
def test_a_failure_has_no_score(tmp_path, code, outcome):
    result = evaluate_program(write(tmp_path, FILES), code)
    assert (result.outcome, result.score) == (outcome, None)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"prob.py": PROB.replace("task_description", "task")}, "`task_description`"),
        ({"prob.py": PROB.replace("def helper(x):", "def helper(x")}, "`template_program`"),
        ({"prob.py": f"{PROB}\nclass Other(BaseProblem): pass"}, "one subclass"),
        ({"runEoH.py": "Walk(size=SIZE)"}, "line 1: write `size`"),
    ],
)
def test_a_fault_in_the_folder_is_named(tmp_path, files, cause):
    with pytest.raises(BenchError, match=cause):
        load(tmp_path, FILES | files)
