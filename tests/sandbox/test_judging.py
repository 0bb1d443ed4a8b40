"""Interactive problems, limits in CPU time, and a score for a failed input."""

import pytest

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import OutputFormat, ShellCommand
from autoresearch_bench.problems.identity import problem_hashes
from tests.problems.folders import load
from tests.sandbox.support import problem

ECHOING = """
def inputs(): return [1, 2, 3]
def evaluate(output):
    return {"valid": output > 0, "score": 1 / (output - 9), "error": "Too low.", "metrics": {"seen": output}}
"""
GUESSING = """
def secrets(): return [3, 6]

def play(program, secret):
    for guesses in range(1, 9):
        guess = int(program.receive())
        program.send("=" if guess == secret else "<>"[guess < secret])
        if guess == secret:
            return guesses

def evaluate(output):
    return {"valid": output is not None, "score": output}
"""
COUNTING = 'for n in 1 2 3 4 5 6; do echo $n; read reply; [ "$reply" = = ] && exit 0; done'


def lenient():
    return problem(ECHOING, format=OutputFormat(instances="inputs", failed_instance_score=-1))


def guessing(command, **fields):
    return problem(
        GUESSING, format=OutputFormat(ShellCommand(command), "secrets", interactor="play", **fields)
    )


def test_a_crash_and_a_rejected_output_get_the_failed_score(run):
    result = run("def solve(n): return [10, 0][n - 1]", lenient())
    assert (result.instance_scores, result.metrics) == ((1, -1, -1), {"seen": 10, "failed_instances": 2})
    assert "Input 2: Too low.\nInput 3: " in result.feedback
    assert "IndexError" in result.feedback


def test_a_fault_of_the_evaluator_does_not_get_the_failed_score(run):
    result = run("def solve(n): return 9", lenient())
    assert (result.score, "ZeroDivisionError" in result.error) == (None, True)


def test_a_limit_in_cpu_time_counts_work_and_not_sleep(run):
    assert run("time.sleep(0.6)", timeout_s=0.4, time="cpu").outcome == "scored"
    in_child = run("if os.fork(): os.wait()\nwhile True: pass", timeout_s=0.2, time="cpu")
    assert (in_child.outcome, in_child.error) == (
        "timeout",
        "The program needed more than 0.2 s of CPU time.",
    )
    waiting = run("time.sleep(60)", timeout_s=0.1, time="cpu")
    assert (waiting.outcome, "It had CPU time left" in waiting.error) == ("timeout", True)


def test_an_interactor_talks_to_the_program_on_each_input(run):
    assert run("", guessing(COUNTING)).instance_scores == (3, 6)


@pytest.mark.parametrize(
    ("command", "outcome", "error"),
    [
        ("echo 1", "invalid", "Input 1 of 2: The program ended before the interaction did."),
        ("yes 3", "crashed", "Input 1 of 2: The program went on writing after the interactor had ended"),
        ("read nothing", "timeout", "Input 1 of 2: The program did not finish within 0.5 s."),
        ("echo 3; read reply; exit 4", "crashed", "Input 1 of 2: The program exited with code 4."),
    ],
)
def test_a_program_that_breaks_off_an_interaction_is_blamed(run, command, outcome, error):
    result = run("", guessing(command), timeout_s=0.5)
    assert (result.outcome, result.error[: len(error)]) == (outcome, error)


def test_an_interactor_that_raises_is_blamed_and_gives_no_score(run):
    result = run("", guessing("echo x; read reply", failed_instance_score=9))
    assert (result.score, "The interactor raised ValueError" in result.error) == (None, True)


FOLDER = {"evaluator.py": GUESSING, "initial_program.sh": COUNTING}
SPEC = "instances: secrets\nrun: sh candidate.sh\n"


def test_each_key_changes_the_problems_identity(tmp_path):
    keys = ["", "interactor: play", "time: cpu", "failed_instance_score: 0", "evaluator_build: make"]
    hashes = {str(problem_hashes(load(tmp_path, FOLDER | {"spec.yaml": SPEC + key}))) for key in keys}
    assert len(hashes) == len(keys)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("failed_instance_score: 0", "needs `instances`"),
        ("instances: secrets\ninteractor: play", "run by a command"),
        (f"{SPEC}interactor: play\nanytime: true", "cannot be `anytime`"),
        ("output_type: callable\ntime: cpu", "runs by itself"),
    ],
)
def test_keys_that_would_be_ignored_are_refused(tmp_path, spec, message):
    with pytest.raises(BenchError, match=message):
        load(tmp_path, {"evaluator.py": GUESSING, "spec.yaml": spec})
