"""The server that `ui` starts is a real tracking server, so it also stands in for a remote one here."""

import json
import os
import re
import socket
import subprocess
import sys
from types import SimpleNamespace
from urllib.parse import parse_qs
from urllib.request import urlopen

import psutil
import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from autoresearch_bench.tracking.locate import find_store
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.support.stored_runs import store_run
from tests.support.tracked_history import AWKWARD_FOLDER, TrackedHistory, mlflow_client, mlflow_runs

pytestmark = pytest.mark.sweeps

# Loaded by every Python process of the server. It stops any contact beyond loopback, and writes it down.
WATCHER = """
import pathlib, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        address = arguments[event == "socket.connect"]
        with pathlib.Path(__file__).with_name("contacts").open("a") as contacts:
            print(host := address[0] if isinstance(address, tuple) else address, file=contacts)
        if host != "127.0.0.1":
            raise OSError("not loopback")

sys.addaudithook(watch)
"""


def plan(folder, **tracking):
    folder.mkdir(parents=True, exist_ok=True)
    write_manifest(folder, Manifest("s", "id", 0, [PlannedRun("run", {"tracking": tracking}, {})]))
    return folder


@pytest.fixture(scope="module")
def ui(tmp_path_factory):
    history = TrackedHistory(tmp_path_factory.mktemp("ui") / AWKWARD_FOLDER)
    history.sweep(0, 1, experiment="mine")
    history.sweep(0, 1)
    sweep, cwd = plan(history.folder / "day0", experiment="mine"), tmp_path_factory.mktemp("cwd")
    command = [sys.executable, "-m", "autoresearch_bench", "ui", sweep, "--port", "0"]
    watcher = tmp_path_factory.mktemp("watcher")
    (watcher / "sitecustomize.py").write_text(WATCHER)
    environment = {**os.environ, "PYTHONPATH": str(watcher)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=cwd, env=environment) as process:
        try:
            address, page = re.search(r"(http://[^/]+)(\S+)", process.stdout.readline()).groups()
            children = psutil.Process(process.pid).children(recursive=True)
            yield SimpleNamespace(address=address, page=page, children=children, history=history)
        finally:
            process.terminate()
    assert process.returncode == 0
    assert psutil.wait_procs(children, timeout=10)[1] == []
    assert not list(cwd.iterdir())
    assert set((watcher / "contacts").read_text().split()) == {"127.0.0.1"}


def test_it_opens_the_sweeps_experiment_on_loopback_alone(ui):
    experiment_id = re.fullmatch(r"/#/experiments/(\d+)/runs\?.*", ui.page)[1]
    with urlopen(f"{ui.address}/api/2.0/mlflow/experiments/get?experiment_id={experiment_id}") as answer:
        experiment = json.load(answer)["experiment"]
    [key] = parse_qs(ui.page.partition("?")[2])["viewStateShareKey"]
    [view] = [json.loads(tag["value"]) for tag in experiment["tags"] if tag["key"].endswith(key)]
    assert (experiment["name"], view["searchFilter"]) == ("mine", "tags.sweep_id = 'id'")
    assert {"metrics.`best_score`", "tags.`sampler`", "tags.`sweep`"} <= set(view["selectedColumns"])
    sockets = [it for child in ui.children for it in child.net_connections()]
    assert {end.ip for it in sockets for end in (it.laddr, it.raddr) if end} == {"127.0.0.1"}


def test_import_trend_and_tags_work_on_a_server(ui, tmp_path, capsys):
    for day, score in enumerate([72.0, 68.0, 64.0]):
        store_run(tmp_path / f"day{day}", [score], seed=day, started_at=1e9 + day, problem='it\'s "odd"')
    where = ["--tracking-uri", ui.address, "--experiment", "remote"]
    assert [main(["import", str(tmp_path), *where]) for _ in range(2)] == [0, 0]
    capsys.readouterr()
    assert main(["trend", *where, "--problem", 'it\'s "odd"', "--fail-on-regression", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["series"][0]["score"]["trend"]["run_count"] == 3
    assert [
        run.data.tags.get("trend.regression") for run in mlflow_runs(ui.address, experiment="remote")
    ] == [
        None,
        None,
        "true",
    ]
    assert len(list((ui.history.folder / ".mlartifacts").rglob("result.json"))) == 2 + 3
    newest = mlflow_runs(ui.address, experiment="remote")[-1].info
    [trace] = mlflow_client(ui.address).search_traces(locations=[newest.experiment_id], run_id=newest.run_id)
    assert "return 64.0" in trace.info.response_preview


def test_a_history_longer_than_a_page_is_read_whole(ui, monkeypatch):
    monkeypatch.setattr("autoresearch_bench.tracking.backend.store.PAGE", 2)
    for day in range(5):
        ui.history.sweep(day + 1, day, experiment="long", problem="long")
    for uri in (ui.address, ui.history.uri):
        points = RunTrendAnalyzer(tracking_uri=uri).load_points("long")
        assert [point.total_score for point in points] == [0, 1, 2, 3, 4]


def test_a_store_that_is_a_server_is_only_pointed_at(ui, capsys):
    assert main(["ui", "--tracking-uri", ui.address]) == 0
    assert f"{ui.address}/#/experiments/" in capsys.readouterr().out


def test_the_store_is_found_from_any_folder_of_a_sweep(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://me:secret@localhost:1")
    local, remote = plan(tmp_path / "a/sweep"), plan(tmp_path / "b/sweep", uri="http://me:***@localhost:1")
    (local / "run").mkdir()
    for folder in (local.parent, local, local / "run"):
        assert find_store(folder) == (f"sqlite:///{tmp_path}/a/mlflow.db", "autoresearch")
    assert find_store(remote)[0] == "http://me:secret@localhost:1"


def test_errors_name_the_fix(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TrackedHistory(tmp_path / "real").sweep(0, 1)
    plan(tmp_path / "remote/sweep", uri="http://me:***@localhost:1")
    (tmp_path / "empty").mkdir()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            ([], "There is no MLflow store"),
            (["typo"], "does not exist"),
            (["empty"], "holds no sweep"),
            (["remote"], "was not stored"),
            (["real", "--port", str(taken.getsockname()[1])], "Choose another with --port"),
        ]:
            assert main(["ui", *arguments]) == 2
            assert message in capsys.readouterr().err
