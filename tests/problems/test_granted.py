"""Data that `readable` grants is part of a problem's identity."""

import json
import os
import shutil
import time

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.problems.identity import granted_hash
from autoresearch_bench.problems.tree import IGNORE_FILE
from autoresearch_bench.runtime.cache import cache_folder
from autoresearch_bench.store.discovery import load_runs
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.problems.folders import write
from tests.support.comparisons import compare
from tests.support.one_run import Engine
from tests.support.scripted_server import ScriptedServer
from tests.support.stored_runs import store_run
from tests.support.toy import climbing, write_toy
from tests.support.tracked_history import TrackedHistory


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return write(tmp_path / "data", {"bonus.txt": "1", "deep/.table": "2"})


def hash_of(path):
    return granted_hash([str(path)])


def compared(folder):
    return compare(load_runs([folder], lambda _: True)).document["problems"]


def test_runs_on_changed_data_are_not_pooled_or_resumed(tmp_path, data, capsys):
    evaluator = (
        "def evaluate(output):\n"
        f"    return {{'valid': True, 'score': output + float(open('{data}/bonus.txt').read())}}\n"
    )
    toy = write_toy(tmp_path / "toy", evaluator=evaluator, spec="readable: ../data\n")
    sweeps, engine = tmp_path / "sweeps", Engine()
    with ScriptedServer(climbing) as server:
        engine.run(sweeps / "before", *server.overrides, *toy, "budget.calls=1")
        write(data, {"bonus.txt": "9"})
        engine.run(sweeps / "after", *server.overrides, *toy, "budget.calls=1", "sampler=iterative")
    engine.close()

    assert [len(problem["groups"]) for problem in compared(sweeps)] == [1, 1]
    assert main(["resume", str(sweeps / "before")]) == 2
    assert "the data that `readable` grants has changed" in capsys.readouterr().err


@pytest.mark.parametrize("change", [{"bonus.txt": "7"}, {"deep/.table": "7"}, {"new.txt": ""}])
def test_a_change_shows_though_sizes_and_times_were_kept(data, change):
    times = {path: path.stat() for path in data.rglob("*")}
    time.sleep(0.05)  # A file that was written this instant is not cached.
    before = hash_of(data)
    write(data, change)
    for path, status in times.items():
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert hash_of(data) != before


def test_a_copy_elsewhere_with_logs_and_pipes_is_the_same_data(tmp_path, data):
    copy = shutil.copytree(data, tmp_path / "copy", copy_function=shutil.copyfile)
    write(copy, {IGNORE_FILE: "*.log", "today.log": "x", "__pycache__/a.pyc": "", "out/sweep.json": ""})
    os.mkfifo(copy / "pipe")
    assert hash_of(copy) == hash_of(data)
    assert hash_of(copy / "bonus.txt") == hash_of(data / "bonus.txt") != hash_of(data / "deep/.table")


def test_unchanged_files_are_not_read_again_and_a_damaged_cache_is_harmless(data):
    time.sleep(0.05)
    true = hash_of(data)
    (cache,) = cache_folder().glob("granted/*")
    cache.write_text(json.dumps(dict.fromkeys(json.loads(cache.read_text()), "planted")))
    assert hash_of(data) != true
    cache.write_text('{"cut')
    assert hash_of(data) == true


NIGHTS = [{"evaluator": "e"}, {"evaluator": "e", "data": "first"}, {"evaluator": "e", "data": "second"}]
"""The first is of release 0.1.0."""


def test_runs_of_the_release_are_compared_with_the_data_that_was_first_hashed(tmp_path):
    for day, hashes in enumerate(NIGHTS):
        store_run(tmp_path / f"day{day}", [day], seed=day, started_at=day + 1, header={"hashes": hashes})
    first, second = compared(tmp_path)
    assert "no record of their granted data" in first["cautions"][0]
    assert not second["cautions"]


def test_a_series_goes_on_across_the_upgrade_and_ends_when_the_data_changes(tmp_path):
    history = TrackedHistory(tmp_path)
    for day, hashes in enumerate(NIGHTS):
        history.sweep(day, 5, header={"hashes": hashes})
    old, new = RunTrendAnalyzer(tracking_uri=history.uri).analyze_all(min_points=1)
    assert (old.run_count, new.run_count) == (2, 1)
    assert "a new series began when the evaluator or its data changed (it was first)" in new.summary()
