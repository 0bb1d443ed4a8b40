"""Folders are named like problems: alone, in lists and by patterns."""

import json
from pathlib import Path

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import BenchError
from autoresearch_bench.sweep import expand, plan_launch, read_experiment
from tests.problems.folders import LIBRARY_FORMAT, write

BROKEN = {"suite/syntax/evaluator.py": "def evaluate(:", "suite/half/spec.yaml": "maximize: true"}


@pytest.fixture(autouse=True)
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in "mine", "Très (bon) [1]", "knapsack", "suite/a", "suite/b":
        write(tmp_path / name, {**LIBRARY_FORMAT, "spec.yaml": "parameters: {n: 3}"})
    write(tmp_path, {"suite/README.md": "", "suite/plots/a.png": "", "suite/__pycache__/a.pyc": ""})


def planned(*overrides):
    return [spec.problem.id for spec in plan_launch(expand(overrides, multirun=True)).runs]


@pytest.mark.parametrize(
    ("names", "problems"),
    [
        ("./mine", ["mine"]),
        ("mine/", ["mine"]),
        ("~/mine", ["mine"]),
        ("./Très (bon) [1]", ["Très (bon) [1]"]),
        ("'./Très (bon) [1]',cap_set", ["Très (bon) [1]", "cap_set"]),
        ("knapsack,./mine,./knapsack", ["knapsack", "mine", "folder/knapsack"]),
        ("./suite/*", ["a", "b"]),
        ("'suite/*'", ["a", "b"]),
        ("./suite/[ab],suite/a", ["a", "b"]),
        ("./suite/*,!./suite/a", ["b"]),
    ],
)
def test_names(names, problems):
    assert planned(f"problem={names}") == problems


def test_the_short_form_makes_the_same_run_as_the_long_one():
    short, long = (
        expand([*choice, "++problem.parameters.n=4"], multirun=False)
        for choice in (["problem=./mine"], ["problem=folder", "problem.path=./mine"])
    )
    assert short == long


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ("./absent", "absent does not exist"),
        ("knapsack,./absent", "./absent: absent does not exist"),
        ("./absent/*", "matches no problem's folder"),
        ("./suite/*,!./mine", "takes nothing out"),
    ],
)
def test_a_name_that_gives_nothing_is_refused(names, message):
    with pytest.raises(BenchError, match=message):
        planned(f"problem={names}")


def test_every_folder_that_cannot_load_is_named_and_nothing_starts(tmp_path, capsys, notes):
    write(tmp_path, BROKEN)
    assert main(["run", "problem=./suite/*"]) == 2
    error = capsys.readouterr().err
    assert "./suite/half: suite/half has no evaluator.py" in error
    assert "./suite/syntax: suite/syntax/evaluator.py, line 1: not valid Python" in error
    assert notes == ["`./suite/*` leaves out what holds no problem: ./suite/plots."]
    assert not Path("outputs").exists()


def test_evaluate_scores_each_and_names_those_that_cannot_load(tmp_path, capsys, notes):
    write(tmp_path, BROKEN)
    assert main(["evaluate", "./suite/*,cap_set", "--json"]) == 2
    scores = {each["problem"]: each["score"] for each in json.loads(capsys.readouterr().out)}
    assert scores == {"./suite/a": 18, "./suite/b": 18, "cap_set": 256}
    assert sum(note.startswith(("error: ./suite/half: ", "error: ./suite/syntax: ")) for note in notes) == 2


def test_a_one_file_experiment_takes_folders(tmp_path):
    text = "models: [m]\nsamplers: [random]\nproblems: [Cap_Set, ./Très (bon)*, ./suite/*]"
    configs = read_experiment(write(tmp_path, {"study.yaml": text}) / "study.yaml", [])
    assert [spec.problem.id for spec in plan_launch(configs).runs] == ["cap_set", "Très (bon) [1]", "a", "b"]
