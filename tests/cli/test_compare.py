import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from autoresearch_bench.cli.main import main
from tests.support.foreign_results import store_foreign
from tests.support.stored_runs import store_run


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main(["compare", *arguments]), *capsys.readouterr())


@pytest.fixture
def study(tmp_path):
    for problem in "ab":
        for seed in range(5):
            store_run(tmp_path / "study", [seed + 1], seed=seed, problem=problem, recheck=[min(seed + 1, 4)])
            store_run(tmp_path / "study", [seed + 11], seed=seed, problem=problem, sampler="x", tokens=200)
    store_run(tmp_path / "study", [1], seed=9, status="failed")


def test_the_table(study, run):
    status, out, _ = run("study")
    assert status == 0
    # Exploratory, since a score did not repeat and x has no rechecks to be judged by.
    row = "x 13.0 +10.0 [7.0, 13.0] better (exploratory) 1.00 [0.55, 1.00] 0.032 5 13.0 15.0 +13.0 1.00 200"
    assert f"{row} >5\nrandom 3.0 - baseline" in re.sub(" +", " ", out)
    for text in (
        "Across 2 problems",
        "it broke",
        "did not repeat (seed 4: 5.0, then 4.0)",
        "Expected best of k",
    ):
        assert text in out


def test_the_same_input_gives_the_same_report_anywhere_without_ray_or_mlflow(study, tmp_path):
    shutil.copytree(tmp_path / "study", tmp_path / "moved")
    reports = []
    for hash_seed, folder in enumerate(["study", "moved"]):
        command = [
            sys.executable,
            "-X",
            "importtime",
            "-m",
            "autoresearch_bench",
            "compare",
            folder,
            "--json",
        ]
        command += ["--html", "new/r.html", "--csv", "r.csv"]
        environment = {**os.environ, "PYTHONHASHSEED": str(hash_seed)}
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        )
        assert json.loads(done.stdout)["runs_compared"] == 20
        imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
        assert "numpy" in imported
        assert not {"ray", "mlflow"} & imported
        reports.append([done.stdout, *((tmp_path / name).read_bytes() for name in ("new/r.html", "r.csv"))])
    assert reports[0] == reports[1]


def test_control_characters_do_not_reach_the_terminal(tmp_path, run):
    store_run(tmp_path, [1], sampler="a\x1b[2J", model="m\x07", header={"cautions": ["c\x1b\nd"]})
    _, out, _ = run(".")
    assert "! Caution: c\\x1b d" in out
    assert not {"\x1b", "\x07"} & set(out + run(".", "--baseline", "nothing")[2])


def test_an_unreadable_file_is_named_and_the_rest_are_compared(study, tmp_path, run):
    store_foreign(tmp_path / "study", [1]).write_text('{"sampler_type": "ran')
    status, out, err = run("study", "--json")
    assert (status, json.loads(out)["runs_compared"]) == (1, 20)
    assert "result.json, line 1: not valid JSON" in err


@pytest.mark.parametrize(("flag", "best"), [("mine=min", 0.5), ("mine=MAX", 3), ("minimise", 0.5)])
def test_the_direction_of_an_unknown_problem_is_asked_for(tmp_path, run, flag, best):
    store_foreign(tmp_path, [0.5, 3], problem="mine")
    status, _, err = run(".")
    assert status == 2
    assert "--direction mine=max" in err
    assert json.loads(run(".", "--direction", flag, "--json")[1])["problems"][0]["groups"][0]["best"] == best


def test_a_bare_direction_leaves_known_problems_alone(tmp_path, run):
    store_foreign(tmp_path, [0.5, 3], problem="combinatorics/cap_set")
    assert json.loads(run(".", "--direction", "min", "--json")[1])["problems"][0]["maximize"] is True


def test_a_budget_that_no_run_reaches(study, run):
    status, out, _ = run("study", "--at", "calls=9", "--html", "r.html")
    assert status == 1
    assert "Set aside, short: 20 runs" in out
    assert "It ends at 1 call, short of 9 calls" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent"], "absent does not exist"),
        (["empty"], "No runs were found"),
        (["study", "--html", "empty"], "Cannot write empty"),
        (["study", "--csv", "study/sweep.json"], "another name"),
        (["study", "--direction", "a=up"], "max or min"),
        (["study", "--direction", "a=max", "--direction", "a=min"], "both max and min"),
    ],
)
def test_mistakes_end_with_one_message(study, tmp_path, run, arguments, message):
    (tmp_path / "empty").mkdir()
    status, out, err = run(*arguments)
    assert (status, out) == (2, "")
    assert message in err
