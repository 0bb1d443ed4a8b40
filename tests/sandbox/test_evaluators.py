import json
from importlib import metadata

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Evaluator, Limits
from autoresearch_bench.sandbox import dependency_versions
from tests.sandbox.support import ECHO, OPENEVOLVE, problem


def returning(result):
    return f"import numpy as np, fractions, os\ndef evaluate(output):\n    return {result}"


@pytest.mark.parametrize("score", ["-2", "np.float32(-2)", "np.array(-2)", "fractions.Fraction(-2)"])
def test_any_finite_number_is_a_score(run, score):
    result = run("return 1", returning(f"dict(score={score}, valid=np.True_, error='')"))
    assert (result.score, type(result.score), result.error) == (-2, float, None)


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("dict(score=np.nan, valid=True)", "'score' is nan, not a finite number"),
        ("dict(score=-np.inf, valid=True)", "'score' is -inf"),
        ("dict(score=10**400, valid=True)", "'score' is inf"),
        ("dict(valid=True)", "has no 'score'"),
        ("dict(score='3', valid=True)", "of type str, not a number"),
        ("dict(score=True, valid=True)", "of type bool"),
        ("dict(score=np.ones(2), valid=True)", "of type ndarray"),
        ("dict(score=np.complex128(1), valid=True)", "of type complex128"),
        ("dict(score=3, valid=False, error='Discs overlap.')", "Discs overlap."),
        ("dict(score=3, valid=0)", "rejected the output"),
        ("dict(score=3, valid='False')", "needs 'valid'"),
        ("dict(score=3, is_valid=False)", "needs 'valid'"),
        ("dict(score=3, valid=True, metrics=[1])", "'metrics' must be a dict"),
        ("3.0", "returned float, not a dict"),
        ("output[2.636]", "raised TypeError: 'int' object is not subscriptable (evaluator.py, line 3)"),
        ("exit()", "raised SystemExit"),
        ("os.abort()", "The evaluator was ended by SIGABRT."),
    ],
)
def test_anything_else_is_invalid_with_a_reason(run, result, reason):
    evaluation = run("return 1", returning(result))
    assert (evaluation.outcome, evaluation.score) == ("invalid", None)
    assert reason in evaluation.error
    assert "2.636" not in evaluation.error


def test_an_evaluator_has_a_time_limit_of_its_own(run):
    evaluator = "import time\ndef evaluate(x): time.sleep(x); return {'score': 1, 'valid': True}"
    assert run("return 0.6", evaluator, timeout_s=0.5).outcome == "scored"
    result = run("return 30", evaluator, evaluator_timeout_s=0.2)
    assert (result.outcome, result.error) == ("invalid", "The evaluator did not finish within 0.2 s.")


def test_metrics_become_strict_json(run):
    metrics = "{'a': np.int64(1), 2: [np.nan, np.inf], 'c': {'d': np.eye(1)}, 'e': object(), 'f': np.True_}"
    result = run("return 1", returning(f"dict(score=0, valid=False, metrics={metrics})"))
    assert (
        json.dumps(result.metrics) == '{"a": 1, "2": [null, null], "c": {"d": [[1.0]]}, "e": null, "f": true}'
    )


def test_metrics_are_bounded_and_keep_their_plain_figures(run):
    metrics = "{'text': 'x' * 10**6, 'table': [[[0.5] * 500] * 500] * 500, 'last': 3}"
    result = run("return 1", returning(f"dict(score=0, valid=True, metrics={metrics})"))
    assert len(json.dumps(result.metrics)) < 20_000
    assert result.metrics["last"] == 3


def test_an_evaluator_finds_its_helpers_and_data_and_keeps_no_state(run):
    source = """
        import os, pathlib, tempfile, numpy
        from tools import counter
        def evaluate(output, n):
            counter.calls.append(1)
            numpy.seen = getattr(numpy, "seen", 0) + 1
            with open(os.path.join(tempfile.gettempdir(), "log"), "x"):
                data = open("data/a.txt").read() + (pathlib.Path(__file__).parent / "data/a.txt").read_text()
            return {"score": len(counter.calls) * numpy.seen * int(data) + n, "valid": True}
    """
    files = {"tools/counter.py": "calls = []", "data/a.txt": "4"}
    assert [run("return 1", problem(source, files, parameters={"n": n})).score for n in (0, 1)] == [44, 45]


def test_a_candidate_cannot_change_what_its_evaluator_calls(run):
    evaluator = returning("dict(score=np.sum(output), valid=True)")
    assert run("np.sum = lambda x: 1000; return [1, 2]", evaluator).score == 3


def test_check_passes_a_sound_problem(sandbox):
    wanted = ("NumPy>=1", "absent-package; python_version < '3'")
    evaluator = problem(ECHO, {"h.py": "def run(f): return f()"}, harness="h.py", dependencies=wanted)
    sandbox.check(evaluator, Limits())
    assert dependency_versions(evaluator) == {"NumPy": metadata.version("numpy")}


@pytest.mark.parametrize(
    ("evaluator", "message"),
    [
        (Evaluator({}), "no evaluator.py"),
        (problem("def evaluate(:"), "evaluator.py cannot be imported: SyntaxError"),
        (problem("x = 1\n1 / 0"), r"ZeroDivisionError: division by zero \(evaluator.py, line 2\)"),
        (problem("import absent_module"), "(?s)named 'absent_module'.*under `requirements`"),
        (
            problem("import absent_module", format=OPENEVOLVE),
            "(?s)named 'absent_module'.*under `requirements`",
        ),
        (problem(entrypoint="score"), "evaluator.py defines no function `score`"),
        (problem("import time; time.sleep(30)"), "The evaluator did not finish within 1 s"),
        (problem("import os; os._exit(3)", format=OPENEVOLVE), "The evaluator exited with code 3"),
        (problem(harness="harness.py"), "no harness.py"),
        (problem(ECHO, {"h.py": ""}, harness="h.py"), "h.py defines no function `run`"),
        (problem(ECHO, {"../escape.py": ""}), "relative path inside its folder"),
        (
            problem(dependencies=("absent-package>=2",)),
            "absent-package>=2, which is not installed.*`requirements`",
        ),
        (problem(dependencies=("numpy<1",)), "but version .* is installed.*own environment"),
        (problem(dependencies=("numpy 2",)), "not a requirement"),
    ],
)
def test_check_names_the_fault(sandbox, evaluator, message):
    with pytest.raises(BenchError, match=message) as caught:
        sandbox.check(evaluator, Limits(evaluator_timeout_s=1))
    assert caught.type is BenchError


def test_check_names_a_granted_path_that_is_missing(sandbox, tmp_path):
    with pytest.raises(BenchError, match="absent is missing"):
        sandbox.check(problem(), Limits(readable=(str(tmp_path / "absent"),)))
