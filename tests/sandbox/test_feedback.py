"""What an evaluator tells the model, and what a program prints for its user."""

import pytest

from tests.sandbox.support import OPENEVOLVE, problem

RETURNS = "def evaluate(output): return output"


@pytest.mark.parametrize("valid", [True, False])
def test_feedback_is_kept_with_or_without_a_score(run, valid):
    result = run(f"return dict(valid={valid}, score=1, feedback=' Row 3 is slack.\\n')", RETURNS)
    assert (result.feedback, result.score is not None) == ("Row 3 is slack.", valid)


def test_long_feedback_keeps_its_two_ends(run):
    feedback = run(
        "return dict(valid=True, score=1, feedback='first' + 'x' * 10**6 + 'last')", RETURNS
    ).feedback
    assert len(feedback) <= 2000
    assert (feedback[:5], feedback[-4:]) == ("first", "last")


def test_artifacts_become_feedback_and_a_long_one_crowds_out_no_other(run):
    source = """
        from openevolve.evaluation_result import EvaluationResult
        def evaluate(program_path):
            artifacts = {"before": "a" * 9000, "hint": b"Try \\xff less.", "path": program_path, "none": ""}
            return EvaluationResult({"combined_score": 1}, artifacts | {"after": "z" * 9000})
    """
    feedback = run("pass", problem(source, format=OPENEVOLVE)).feedback
    assert len(feedback) <= 2000
    assert feedback.split("\n")[1:3] == ["hint: Try \ufffd less.", "path: candidate.py"]
    assert [line[:9] for line in feedback.split("\n")[::3]] == ["before: a", "after: zz"]


def test_the_end_of_what_a_program_prints_is_kept_and_is_no_feedback(run):
    loud = "def evaluate(output): return print('reference') or {'valid': True, 'score': 1}"
    result = run("print('x' * 10**6)\nos.system('echo child >&2')\nprint('end', end='')", loud)
    assert (result.printed[-11:], len(result.printed)) == ("x\nchild\nend", 2000)
    assert result.feedback is None
    assert run("pass").printed is None


def test_a_program_that_prints_a_lot_gets_a_buffer_and_loses_nothing(run):
    result = run("for line in range(20_000): print(line)\nreturn sys.stdout.line_buffering")
    assert result.metrics["output"] is False
    assert result.printed.endswith("19998\n19999\n")


def test_a_program_that_runs_out_of_time_keeps_its_last_line(run):
    result = run("print('epoch 1')\ntime.sleep(60)", timeout_s=1)
    assert (result.outcome, result.printed) == ("timeout", "epoch 1\n")
