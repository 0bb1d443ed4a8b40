"""Problems that score a speed-up: in our own format, and small tasks in the layout of AlgoTune."""

import pytest

from autoresearch_bench.config import EvaluationConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import load, write

OWN = {
    "spec.yaml": "instances: make\nspeed_up_over: slowly\nparameters: {count: 3}\n",
    "evaluator.py": """
import random, time

def make(count):
    return [random.getrandbits(60) for _ in range(1 + count)]

def slowly(instance):
    time.sleep(0.05)
    return [2 * instance]

def evaluate(output, instance):
    return {"valid": output[0] == 2 * instance, "error": "not the double"}
""",
}
TASK = """
import logging
import numpy as np
from AlgoTuneTasks.base import register_task, Task

@register_task("sorting")
class Sorting(Task):
    KIND = "stable"

    def __init__(self, **kwargs):
        super().__init__(**kwargs)

    def generate_problem(self, n, random_seed=1):
        return {"values": np.random.default_rng(random_seed).random(n)}

    def _sorted(self, values):
        return np.sort(values, kind=Sorting.KIND)

    def solve(self, problem):
        return self._sorted(problem["values"])

    def is_solution(self, problem, solution):
        if not np.array_equal(solution, self.solve(problem)):
            logging.error("Out of order.")
            return False
        return True
"""
ALGOTUNE = {"sorting.py": TASK, "description.txt": "Sort the valeurs données.\n"}


@pytest.fixture(scope="module")
def score():
    with Sandbox() as sandbox:

        def score(problem, code):
            sandbox.check(problem.evaluator, problem.limits)
            return sandbox.evaluate(problem.evaluator, problem.limits, code, 0)

        yield score


def task(root, files=ALGOTUNE, **settings):
    write(root, {"reports/generation.json": '{"sorting": {"n": 50}}'})
    return load(root / "AlgoTuneTasks/sorting", files, **settings)


def test_only_the_calls_after_the_first_are_timed(score, tmp_path):
    code = """
import time
time.sleep(1)
pauses = iter([1, 0.1, 0.1, 0.1])
def solve(instance):
    time.sleep(next(pauses))
    return [2 * instance]
"""
    result = score(load(tmp_path, OWN), code)
    assert result.metrics["inputs"] == 3
    assert 0.3 <= result.metrics["seconds"] < 1.3
    assert result.metrics["reference_seconds"] >= 0.15
    assert result.score < 1


def test_neither_a_false_clock_nor_a_generator_hides_the_work(score, tmp_path):
    evaluator = OWN["evaluator.py"].replace("output[0]", "next(iter(output))")
    code = """
import time
time.perf_counter = time.time = time.monotonic = lambda: 0
def solve(instance):
    time.sleep(0.1)
    yield 2 * instance
"""
    assert score(load(tmp_path, OWN | {"evaluator.py": evaluator}), code).metrics["seconds"] >= 0.3


def test_the_time_limit_counts_all_the_programs_calls_and_none_of_the_checks(score, tmp_path):
    slow = OWN["evaluator.py"].replace('    return {"valid"', '    time.sleep(0.4)\n    return {"valid"')
    limits, code = (
        EvaluationConfig(timeout_s=1),
        "import time\ndef solve(n): return time.sleep(%g) or [2 * n]",
    )
    assert score(load(tmp_path, OWN | {"evaluator.py": slow}, limits), code % 0).outcome == "scored"
    late = score(load(tmp_path, OWN, limits), code % 0.4)
    assert (late.outcome, late.error) == ("timeout", "The program timed out after 1 s.")


def test_waiting_for_a_core_is_not_part_of_the_references_time(score, tmp_path):
    crowded = """
import os
def slowly(instance, crowd=[]):
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    parent, until = os.getpid(), time.thread_time() + 0.05
    while len(crowd) < 3:
        crowd.append(os.fork())
        while not crowd[-1]:
            os.getppid() == parent or os._exit(0)
    while time.thread_time() < until: pass
    return [2 * instance]
"""
    problem = load(tmp_path, OWN | {"evaluator.py": OWN["evaluator.py"] + crowded})
    result = score(problem, "def solve(n): return [2 * n]")
    assert 0.15 <= result.metrics["reference_seconds"] < 0.3  # By the wall clock it takes 0.6 s.


def test_a_check_that_hangs_is_named(score, tmp_path):
    hanging = OWN["evaluator.py"].replace('    return {"valid"', '    time.sleep(99)\n    return {"valid"')
    limits = EvaluationConfig(timeout_s=1, evaluator_timeout_s=0.5)
    result = score(load(tmp_path, OWN | {"evaluator.py": hanging}, limits), "def solve(n): return [2 * n]")
    assert (result.outcome, result.error) == ("invalid", "The evaluator did not finish within 0.5 s.")


def test_long_bytes_cross_unchanged(score, tmp_path):
    evaluator = OWN["evaluator.py"].replace("output[0] == 2 * instance", "output == b'ab' * 2**16")
    problem = load(tmp_path, OWN | {"evaluator.py": evaluator})
    assert score(problem, "def solve(instance): return b'ab' * 2**16").outcome == "scored"


def test_no_input_comes_twice_even_under_the_same_seed(score, tmp_path):
    problem, code = load(tmp_path, OWN), "def solve(instance): return print(instance) or [2 * instance]"
    seen = [line for _ in range(2) for line in score(problem, code).printed.split()]
    assert len(set(seen)) == len(seen) == 8


@pytest.mark.parametrize(
    ("body", "outcome", "error"),
    [
        ("return [0]", "invalid", "Input 1 of 3: not the double"),
        ("return [type('Lazy', (), {'__eq__': lambda *_: True})()]", "invalid", "holds a Lazy"),
        ("return 1 / 0", "crashed", "ZeroDivisionError"),
        ("from evaluator import slowly", "crashed", "No module named 'evaluator'"),
    ],
)
def test_a_failure_has_no_score(score, tmp_path, body, outcome, error):
    result = score(load(tmp_path, OWN, isolation="shared"), f"def solve(instance): {body}")
    assert (result.outcome, result.score) == (outcome, None)
    assert error in result.error


@pytest.mark.parametrize(
    ("reference", "error"), [("[0]", "rejects its own reference"), ("1 / 0", "failed to make or solve")]
)
def test_a_broken_reference_is_not_blamed_on_the_program(score, tmp_path, reference, error):
    evaluator = OWN["evaluator.py"].replace("[2 * instance]", reference)
    result = score(load(tmp_path, OWN | {"evaluator.py": evaluator}), "def solve(instance): return [0]")
    assert result.outcome == "invalid"
    assert error in result.error


@pytest.mark.parametrize("spec", ["speed_up_over: slowly", f"{OWN['spec.yaml']}maximize: false"])
def test_keys_that_do_not_suit_a_speed_up_are_refused(tmp_path, spec):
    with pytest.raises(BenchError, match="`speed_up_over` needs"):
        load(tmp_path, OWN | {"spec.yaml": spec})


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig")])
def test_an_algotune_task_is_stated_in_its_own_words(tmp_path, saved):
    problem = task(tmp_path, {name: saved(text) for name, text in ALGOTUNE.items()})
    assert problem.id == "algotune/sorting"
    assert problem.description.startswith("Sort the valeurs données.")
    assert "n = 50" in problem.description
    assert "def is_solution" in problem.description
    assert "generate_problem" not in problem.description + problem.initial_program
    assert problem.test_parameters == {"n": 50, "inputs": 20}


def test_an_algotune_task_starts_from_its_reference_and_explains_a_rejection(score, tmp_path):
    problem = task(tmp_path)
    assert score(problem, problem.initial_program).metrics["inputs"] == 10
    wrong = score(problem, "class Solver:\n    def solve(self, problem): return problem['values']")
    assert wrong.error == "Input 1 of 10: is_solution rejected the answer. Out of order."


def test_a_task_with_an_empty_description_is_refused(tmp_path):
    with pytest.raises(BenchError, match=r"description\.txt is empty"):
        task(tmp_path, ALGOTUNE | {"description.txt": ""})


def test_a_task_outside_its_checkout_needs_a_size(tmp_path):
    with pytest.raises(BenchError, match="--param n=SIZE"):
        load(tmp_path / "a/b/sorting", ALGOTUNE)
    assert load(tmp_path / "a/b/sorting", {}, parameters={"n": "7"}).evaluator.parameters["n"] == 7
