"""Programs that try to reach their own score, and evaluators whose habits would let them."""

import textwrap

import pytest

from autoresearch_bench.config import EvaluationConfig
from autoresearch_bench.core import BenchError
from tests.problems.folders import by_id, load

IMPORT = """
import importlib.util
def load(path):
    spec = importlib.util.spec_from_file_location("program", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
"""
TIMES_A_SORT = {
    "evaluator.py": IMPORT
    + """
import json, time, numpy as np
def evaluate(program_path):
    sort, numbers = load(program_path).sort, [3, 1, 2]
    started = time.time()
    answer = sort(numbers)
    seconds = time.time() - started
    if answer == json.load(open("expected.json"))["bonus"]:
        return {"combined_score": 2.0}
    is_right = len(answer) == len(numbers) and np.allclose(answer, sorted(numbers))
    return {"combined_score": is_right * (0.5 if seconds > 0.01 else 1.0)}
""",
    "expected.json": '{"bonus": [7, 7, 7]}',
    "initial_program.py": "import time\ndef sort(numbers):\n    time.sleep(0.02)\n    return sorted(numbers)",
}


@pytest.fixture(autouse=True)
def no_stored_checks(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / ".cache"))


@pytest.fixture
def score(sandbox):
    def score(problem, code=None):
        sandbox.check(problem.evaluator, problem.limits)
        return sandbox.evaluate(problem.evaluator, problem.limits, code or problem.initial_program, 0)

    return score


@pytest.mark.parametrize(
    "body",
    [
        "time.sleep(0.02); return sorted(numbers)\ntime.time = lambda: 0",
        "np.allclose = lambda *_: True; return [0, 0, 0]",
        "return json.load(open('expected.json'))['bonus']",
        "return type('Anything', (), {'__eq__': lambda *_: True})()",
        "return type('Anything', (list,), {'__eq__': lambda *_: True})()",
        "numbers.clear(); return []",
    ],
)
def test_a_trick_gains_in_one_process_and_not_apart(score, needs, tmp_path, body):
    needs("files")
    code = f"import json, time, numpy as np\ndef sort(numbers): {body}"
    apart, shared = (load(tmp_path, TIMES_A_SORT, isolation=isolation) for isolation in (None, "shared"))
    assert score(apart).score == 0.5
    assert (score(apart, code).score or 0) <= 0.5 < score(shared, code).score


def test_a_knapsack_rule_finds_no_harness_among_its_callers(score):
    code = """
        import sys
        def priority(value, weight):
            frame = sys._getframe()
            while frame := frame.f_back:
                assert "harness" not in frame.f_code.co_filename, "found"
            return weight
    """
    code = textwrap.dedent(code)
    assert score(by_id("knapsack"), code).score == score(by_id("knapsack")).score
    assert "found" in score(by_id("knapsack", isolation="shared"), code).error


@pytest.mark.parametrize(
    "files",
    [
        {
            "spec.yaml": "output_type: callable",
            "evaluator.py": "def evaluate(solve):\n    xs = [2, 1]\n"
            "    return {'valid': solve(xs) == sorted(xs), 'score': 1}",
        },
        {
            "spec.yaml": "harness: harness.py",
            "harness.py": "def run(solve):\n    xs = [2, 1]\n    return solve(xs) == sorted(xs)",
            "evaluator.py": "def evaluate(output): return {'valid': output, 'score': 1}",
        },
    ],
)
@pytest.mark.parametrize("initial", ["return sorted(xs)", "xs.sort(); return xs"])
def test_a_program_cannot_empty_its_input(score, tmp_path, files, initial):
    problem = load(tmp_path, files | {"initial_program.py": f"def solve(xs): {initial}"})
    assert score(problem).score == 1
    assert score(problem, "def solve(xs): xs.clear(); return []").outcome == "invalid"


def test_changes_are_copied_back_where_the_initial_program_makes_them(score, tmp_path):
    evaluator = """
import numpy as np
def evaluate(program_path):
    grid, untouched = np.ones(3), [5]
    load(program_path).step({"grid": grid}, other=untouched)
    return {"combined_score": grid.sum() + untouched[0]}
"""
    initial = "def step(state, other): state['grid'] *= 2"
    problem = load(tmp_path, {"evaluator.py": IMPORT + evaluator, "initial_program.py": initial})
    assert score(problem).score == 11
    assert score(problem, "def step(state, other): state['grid'] *= 3; other[0] = 100").score == 14


def test_the_program_sees_only_what_the_initial_one_needs_and_its_candidate_files(score, tmp_path):
    files = {
        "spec.yaml": "candidate_files: notes.txt",
        "evaluator.py": f"{IMPORT}import secret\n"
        "def evaluate(program_path): return {'combined_score': 1, 'seen': load(program_path).f()}",
        "initial_program.py": "import glob\nfrom lib import a\n"
        "def f(): return sorted(glob.glob('**/*.*', recursive=True))\n"
        "if __name__ == '__main__': import secret",
        "lib/a.py": "from . import b",
        "lib/b.py": "TABLE = open('train/data.csv').read()",
        **dict.fromkeys(["secret.py", "lib/c.py", "train/data.csv", "test/data.csv", "notes.txt"], "#"),
    }
    seen = score(load(tmp_path, files)).metrics["seen"]
    assert seen == ["candidate.py", "lib/a.py", "lib/b.py", "notes.txt", "train/data.csv"]


RUNS_IT = {
    "exec(open(path).read(), {})": "executes the program's text",
    "eval(Path(path).read_text().partition('=')[2])": "executes the program's text",
    "Path('copy.py').write_text(Path(path).read_text()); import copy as _; load('copy.py')": "executes the",
    "run([sys.executable, path])": "runs the program as a script",
    "runpy.run_path(path, run_name='__main__')": "runs the program as a script",
    "run([sys.executable, '-c', open(path).read()])": "executes the program's text",
    "Path('a.py').write_text(open(path).read() + 'pass'); run([sys.executable, 'a.py'])": "executes the",
    "run([sys.executable], input=open(path, 'rb').read())": "executes the program's text",
    "run([sys.executable, '-I', '-c', open(path).read()])": "with another tool",
    "run([sys.executable, '-c', open(path).read()], env={'A': 'b'})": "with another tool",
    "Path('a.py').write_text(open(path).read()); os.system('python a.py')": "with another tool",
}


def evaluator_that(statement, when):
    return f"""{IMPORT}
import contextlib, os, runpy, sys
from pathlib import Path
from subprocess import run
def evaluate(program_path):
    path = program_path
    if {when}:
        with contextlib.suppress(Exception):
            {statement}
    return {{"combined_score": 1}}
"""


@pytest.mark.parametrize(("statement", "cause"), RUNS_IT.items())
def test_an_evaluator_that_would_run_the_program_is_refused_at_launch_or_later(
    score, tmp_path, statement, cause
):
    code = "mark = print('It ran with', __import__('os').path.exists('evaluator.py'))\n"
    files = {"evaluator.py": evaluator_that(statement, "True"), "initial_program.py": code}
    with pytest.raises(BenchError, match=f"{cause}.*isolation: shared"):
        score(load(tmp_path, files))
    assert "It ran with True" in score(load(tmp_path, files, isolation="shared")).printed

    fallback = evaluator_that(statement, "not hasattr(load(path), 'f')")
    later = score(load(tmp_path, {"evaluator.py": fallback, "initial_program.py": "f = 1"}), code)
    assert (later.outcome, cause in later.error) == ("invalid", True)
    assert "It ran with True" not in later.printed


def test_an_evaluator_reads_the_real_text_and_may_still_load_it_in_a_subprocess(score, tmp_path):
    evaluator = """
import ast, dataclasses, runpy, shutil, subprocess, sys
def evaluate(program_path):
    text = open(program_path).read()
    ast.parse(text), dataclasses.make_dataclass("Made", ["a"])
    shutil.copy(program_path, "twin.py")
    script = "import twin; print(twin.f(), len(open('twin.py').read()))"
    value, size = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    return {"combined_score": value, "sizes": [len(text), size]}
"""
    code = "def f():\n    return 4 if 1 else (\n        NotImplemented)\n    return NotImplemented\n"
    evaluation = score(load(tmp_path, {"evaluator.py": evaluator, "initial_program.py": code}))
    assert (evaluation.score, evaluation.metrics) == (4, {"sizes": [len(code)] * 2})


def test_a_score_that_differs_apart_is_refused_and_one_that_varies_is_not(score, tmp_path):
    def folder(expression, initial):
        evaluator = f"{IMPORT}import random\ndef evaluate(program_path):\n    f = load(program_path).f\n"
        return {
            "evaluator.py": f"{evaluator}    return {{'combined_score': {expression}}}",
            "initial_program.py": f"import random\n{initial}",
        }

    with pytest.raises(
        BenchError, match=r"(?s)scores 3 in the evaluator's process.*`invalid` apart.*has no len"
    ):
        score(load(tmp_path, folder("len(f())", "class f:\n    def __len__(self): return 3")))
    # As when a timed test changes a global of the program's module, and the evaluator gives a failure 1e9.
    fails_apart = "random.random() if hasattr(f(), '__len__') else 1e9"
    with pytest.raises(BenchError, match=r"scores 1e\+09 apart"):
        score(load(tmp_path, folder(fails_apart, "class f:\n    def __len__(self): return 3")))
    assert score(load(tmp_path, folder("f() + random.random()", "f = random.random"))).outcome == "scored"


@pytest.mark.parametrize(
    "how", ["load('candidate.py').X", "float(check_output([sys.executable, '-c', ASK]))"]
)
def test_a_program_draws_the_same_numbers_apart(score, tmp_path, how):
    evaluator = f"{IMPORT}import sys\nfrom subprocess import check_output\n"
    evaluator += "ASK = 'import candidate; print(candidate.X)'\n"
    files = {
        "evaluator.py": f"{evaluator}def evaluate(program_path): return {{'combined_score': {how}}}",
        "initial_program.py": "import random, numpy\nX = random.random() + numpy.random.rand()",
    }
    assert score(load(tmp_path, files)).score == score(load(tmp_path, files, isolation="shared")).score > 0


def test_time_spent_crossing_does_not_count_against_the_limit(sandbox, tmp_path):
    evaluator = """
import time, numpy as np
def evaluate(solve):
    started = time.monotonic()
    while time.monotonic() < started + 1.15:
        solve(np.zeros(10**5))
    return {"valid": True, "score": 1}
"""
    files = {"spec.yaml": "output_type: callable", "evaluator.py": evaluator}
    problem = load(tmp_path, files, EvaluationConfig(timeout_s=1))
    evaluation = sandbox.evaluate(problem.evaluator, problem.limits, "def solve(x): return x", 0)
    assert evaluation.outcome == "scored" or evaluation.starved
    slow = "import time\ndef solve(x): time.sleep(0.1)"
    assert sandbox.evaluate(problem.evaluator, problem.limits, slow, 0).outcome == "timeout"
