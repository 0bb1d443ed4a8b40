import json
import sys

import psutil
import pytest

from autoresearch_bench.cli.main import main
from tests.problems.folders import LIBRARY_FORMAT, OPENEVOLVE_FORMAT, write
from tests.support.machine import crowded


@pytest.fixture
def evaluate(tmp_path, monkeypatch, capsys):
    """Runs the command in a folder that holds the files, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "autoresearch_problems", None)

    def run(arguments, files=None):
        write(tmp_path, files or {})
        return main(["evaluate", *arguments]), *capsys.readouterr()

    return run


def test_each_file_gets_its_outcome_in_order(evaluate):
    files = {
        "loop.py": "while True: pass",
        "très bon.py": "# é\r\ndef solve(n):\r\n    return [[0.5, 0.5, 0.5]] * n\r\n".encode("utf-16"),
        "nan.py": "def solve():\n    return [[float('nan'), 0.5, 100]]",
        "raises.py": "def solve():\n    return 1 / 0",
    }
    status, out, _ = evaluate(["circle_packing", "--param", "n=1", *files, "--timeout=1.5", "--json"], files)
    results = json.loads(out)
    assert status == 0
    assert [result["outcome"] for result in results] == ["timeout", "scored", "invalid", "crashed"]
    assert results[1] == {
        "file": "très bon.py",
        "outcome": "scored",
        "valid": True,
        "score": 0.5,
        "error": None,
    }
    assert (results[2]["valid"], results[2]["score"]) == (False, None)
    assert "ZeroDivisionError" in results[3]["error"]


def test_feedback_and_what_was_printed_are_shown_as_plain_text(evaluate):
    files = {
        "own/spec.yaml": "instances: inputs\n",
        "own/evaluator.py": "def inputs(): return [4]\n"
        "def evaluate(output): return dict(valid=True, score=output, feedback='Go on.')\n",
        "own/initial_program.py": "def solve(n): return print('\\x1b[2Jhello') or n\n",
    }
    _, out, _ = evaluate(["own"], files)
    assert "feedback:\nInput 1: Go on.\n" in out
    assert out.endswith("initial_program.py, printed:\n\\x1b[2Jhello\n")


def test_the_table_shows_scores_and_harmless_errors(evaluate):
    files = {"a.py": "def solve(n): return [[0] * n]", "b.py": "raise ValueError('\\x1b[2J')"}
    _, out, _ = evaluate(["cap_set", *files], files)
    assert out.splitlines()[1].split() == ["a.py", "scored", "1"]
    assert "ValueError" in out
    assert "\x1b" not in out


def test_without_files_the_initial_program_of_a_folder_is_scored(evaluate, tmp_path):
    write(tmp_path / "mine", LIBRARY_FORMAT)
    _, out, _ = evaluate(["mine", "--param", "n=10", "--param", "primes=[7, 11]", "--json"])
    assert json.loads(out)[0]["score"] == 60


def test_an_id_comes_before_a_folder_of_its_name_and_cautions_are_shown(evaluate, tmp_path):
    write(tmp_path / "cap_set", OPENEVOLVE_FORMAT | {"config.yaml": None})  # It describes no task.
    _, out, err = evaluate(["cap_set", "--json"])
    assert (json.loads(out)[0]["score"], "./cap_set" in err) == (256, True)
    _, out, err = evaluate(["./cap_set", "--json", "--isolation", "Shared"])
    assert (json.loads(out)[0]["score"], "Caution" in err) == (1.5, True)


def test_a_built_in_twin_says_that_it_stands_in(evaluate):
    _, out, err = evaluate(["combinatorics/cap_set", "--param", "n=2", "--json"])
    assert json.loads(out)[0]["score"] == 4
    assert "built-in cap_set stands in" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["capset"], "Did you mean `cap_set`"),
        (["./none"], "does not exist"),
        (["geometry/tammes_n14"], "pip install"),
        (["cap_set", "none.py"], "Cannot read none.py"),
        (["cap_set", "."], "Is a directory"),
        (["cap_set", "--param", "n"], "NAME=VALUE"),
        (["cap_set", "--param", "n=2", "--param", "n=3"], "once"),
        (["cap_set", "--param", "n=[2"], "cannot be read"),
        (["cap_set", "--param", "m=2"], "not a parameter"),
        (["cap_set", "--timeout", "0"], "--timeout"),
        (["cap_set", "--timeout", "nan"], "finite"),
        (["cap_set", "--timeout", "0,5"], "ambiguous"),
    ],
)
def test_a_mistake_gets_one_message(evaluate, arguments, message):
    status, out, err = evaluate([*arguments, "--json"])
    assert (status, out) == (2, "")
    assert message in err


def test_a_missing_dependency_is_an_error_and_not_a_score(evaluate):
    status, out, err = evaluate(
        ["."], LIBRARY_FORMAT | {"spec.yaml": "evaluator_dependencies: not-a-package"}
    )
    assert (status, out) == (2, "")
    assert "not-a-package" in err


def test_a_program_is_scored_on_the_problems_test_or_on_a_changed_one(evaluate):
    def score(*flags):
        return json.loads(evaluate([".", "--json", *flags], files)[1])[0]["score"]

    files = LIBRARY_FORMAT | {"spec.yaml": LIBRARY_FORMAT["spec.yaml"] + "test_parameters: {n: 4}"}
    assert [score(), score("--test"), score("--test-param", "n=5", "--repeats", "3")] == [18, 24, 30]


@pytest.mark.parametrize(
    ("flags", "cause"), [("--test", "has no held-out test"), ("--repeats=0", "--repeats")]
)
def test_a_test_that_is_not_there_and_no_repeats_are_refused(evaluate, flags, cause):
    status, _, errors = evaluate(["knapsack", flags])
    assert (status, cause in errors) == (2, True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_timeout_on_a_busy_machine_says_that_the_program_was_starved(evaluate):
    with crowded([psutil.Process()], by=2):
        _, out, _ = evaluate(
            ["cap_set", "loop.py", "--timeout=0.4", "--json"], {"loop.py": "while True: pass"}
        )
    [result] = json.loads(out)
    assert (result["outcome"], result["starved"]) == ("timeout", True)
    assert "It was starved" in result["error"]


def test_programs_run_at_once_and_progress_is_shown(evaluate, monkeypatch):
    monkeypatch.setattr("autoresearch_bench.cli.progress._LINE_EVERY_S", 0)
    files = {
        "clock/spec.yaml": "maximize: true\n",
        "clock/evaluator.py": "def evaluate(output): return {'valid': True, 'score': output}",
        "slow.py": "import time\ndef solve():\n    time.sleep(5)\n    return time.time()",
        "quick.py": "import time\ndef solve():\n    return time.time()",
    }
    _, out, errors = evaluate(["./clock", "slow.py", "quick.py", "--workers=2", "--json"], files)
    slow, quick = json.loads(out)
    assert quick["score"] < slow["score"]
    assert "Scored 1 of 2" in errors
