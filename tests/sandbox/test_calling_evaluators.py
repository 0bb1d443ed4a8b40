import pytest

from tests.sandbox.support import CALLABLE, OPENEVOLVE, problem

_CALLS_IT = problem(
    "def evaluate(f, n): return {'score': f(n) + 1, 'valid': True}", format=CALLABLE, parameters={"n": 3}
)


@pytest.mark.parametrize(
    ("body", "outcome", "score"),
    [
        ("return n * n", "scored", 10),
        ("return n / 0", "crashed", None),
        ("exit()", "crashed", None),
        ("return None", "invalid", None),
        ("return float('nan')", "invalid", None),
        ("__import__('time').sleep(30)", "timeout", None),
    ],
)
def test_an_evaluator_can_take_the_function_itself(run, body, outcome, score):
    result = run(f"def solve(n): {body}", _CALLS_IT, timeout_s=0.5)
    assert (result.outcome, result.score) == (outcome, score)


def test_a_result_written_to_the_channel_is_not_believed(run):
    code = """
        import contextlib, os
        def solve(n):
            for descriptor in range(3, 64):
                with contextlib.suppress(OSError):
                    os.write(descriptor, b'v["scored", 99.0, null, {}]')
            os._exit(0)
    """
    assert run(code, _CALLS_IT).outcome == "crashed"


def test_an_openevolve_evaluator_runs_in_a_fresh_copy_of_its_folder_and_may_start_python(run):
    source = """
        import os, subprocess, sys
        from openevolve.evaluation_result import EvaluationResult
        import helper

        def evaluate(program_path):
            printed = subprocess.run([sys.executable, program_path], capture_output=True, check=True).stdout
            with open("data/log.txt", "a") as log:
                log.write("x")
            metrics = {"log": open("data/log.txt").read(), "config": os.path.exists("config.yaml")}
            return EvaluationResult({"combined_score": int(printed) * helper.K, **metrics}, {"note": b"hi"})
    """
    files = {"helper.py": "K = 2", "data/log.txt": "-", "config.yaml": "api_key: secret"}
    for _ in range(2):
        result = run(
            "import numpy\nsolve = print(numpy.int8(4))",
            problem(source, files, format=OPENEVOLVE, isolation="shared"),
        )
        assert (result.score, result.metrics) == (8, {"log": "-x", "config": False}), result.error


def returning(result):
    imports = "from openevolve.evaluation_result import EvaluationResult"
    return problem(f"{imports}\ndef evaluate(path): return {result}", format=OPENEVOLVE)


@pytest.mark.parametrize(
    ("result", "score", "error"),
    [
        ("dict(combined_score=0.0)", 0, None),
        ("dict(combined_score=-3, error='')", -3, None),
        ("dict(combined_score=0, error=None)", 0, None),
        ("dict(combined_score=-3, error=0.25)", -3, None),
        ("dict(combined_score=0.5, error='2 of 4 trials failed')", 0.5, None),
        ("dict(combined_score=0.0, error=f'No run() in {path}')", None, "No run() in candidate.py"),
        ("dict(combined_score=-1e9, error='Failed')", None, "Failed"),
        ("dict(error='Failed')", None, "Failed"),
        ("EvaluationResult(dict(combined_score=0), dict(error_message='Failed'))", None, "Failed"),
        ("dict(combined_score=0.0, validity=0.0)", None, "The evaluator reported validity = 0."),
        (
            "dict(accuracy=0.9, seconds=30)",
            None,
            "The evaluator's result needs 'combined_score': its other metrics are not averaged. "
            "Name the score with problem.metric (`evaluate --metric`): accuracy, seconds.",
        ),
        ("0.5", None, "The evaluator returned float, not a dict with 'combined_score'."),
    ],
)
def test_an_openevolve_failure_is_not_a_score(run, result, score, error):
    evaluation = run("return 1", returning(result))
    assert (evaluation.score, evaluation.error) == (score, error)


def test_a_syntax_error_is_a_crash_whatever_the_evaluator_would_say(run):
    assert run("def solve(:", returning("dict(combined_score=0.0)")).outcome == "crashed"
