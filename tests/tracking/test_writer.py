import json
import shutil
import socket
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.tracking import RunWriter, resolve_uri
from tests.support.tracked_history import (
    AWKWARD_FOLDER,
    FIRST_DAY,
    blank_store,
    mlflow_client,
    mlflow_runs,
    result_of,
)


@pytest.fixture
def uri(tmp_path):
    return blank_store(tmp_path / AWKWARD_FOLDER)


@pytest.fixture
def run(tmp_path):
    return result_of(
        tmp_path / "sweep", [None, 3.0, 2.0, 5.0], initial_score=1.0, usd=0.5, recheck=[4, 4.5, 5]
    )


def write(uri, *runs):
    """As a process that knows nothing of earlier ones."""
    writer = RunWriter(uri, "autoresearch")
    for run in runs:
        writer.write(run)
    return writer


def going(run, trials):
    return replace(run, steps=run.steps[:trials], ended_at=None, status="interrupted")


def curve(uri, metric):
    [stored] = mlflow_runs(uri)
    return sorted(
        (it.step, it.value) for it in mlflow_client(uri).get_metric_history(stored.info.run_id, metric)
    )


def everything(uri):
    [stored] = mlflow_runs(uri)
    client, info = mlflow_client(uri), stored.info
    history = [client.get_metric_history(info.run_id, metric) for metric in stored.data.metrics]
    return (
        {key: value for key, value in dict(info).items() if key not in ("run_id", "artifact_uri")},
        stored.data.to_dictionary(),
        sorted((it.key, it.step, it.timestamp, it.value) for points in history for it in points),
        [(file.path, file.file_size) for file in client.list_artifacts(info.run_id)],
        client.get_experiment(info.experiment_id).tags,
    )


def test_a_run_has_its_curves_params_tags_and_artifacts(run, tmp_path, monkeypatch):
    uri = resolve_uri(None, tmp_path / AWKWARD_FOLDER)
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    write(uri, run)
    [stored] = mlflow_runs(uri)
    assert curve(uri, "best_score") == [(0, 1), (1, 1), (2, 3), (3, 3), (4, 5)]
    assert curve(uri, "score") == [(2, 3), (3, 2), (4, 5)]
    assert stored.data.metrics == {
        "score": 5,
        "best_score": 5,
        "recheck_score": 4.5,
        "valid_rate": 0.75,
        "tokens": 400,
        "usd": 2,
        "evaluations": 4,
        "outcomes/scored": 3,
        "outcomes/invalid": 1,
    }
    info, tags, params = stored.info, stored.data.tags, stored.data.params
    assert (info.run_name, info.status) == (run.name, "FINISHED")
    assert (info.start_time, info.end_time) == (FIRST_DAY * 1000, (FIRST_DAY + 6) * 1000)
    assert tags["series"] == "toy e scripted random full_rewrite calls=4"
    assert (tags["sweep"], tags["budget.calls"], tags["hash.prompt"]) == ("sweep", "4", "p")
    assert params["model.temperature"] == "0.8"
    assert "budget.calls" not in params
    [result] = (tmp_path / AWKWARD_FOLDER / ".mlartifacts").rglob("result.json")
    assert result.read_bytes() == (run.path / "result.json").read_bytes()
    assert result.with_name("best_program.py").read_text() == run.best_code
    assert not list(Path().iterdir())


def test_any_order_of_writes_gives_the_same_as_writing_once(uri, run, tmp_path):
    reference = blank_store(tmp_path / "reference")
    write(reference, run)
    first = write(uri, going(run, 0), going(run, 1), going(run, 1), going(run, 2))
    assert mlflow_runs(uri)[0].info.status == "RUNNING"
    assert curve(uri, "best_score") == [(0, 1), (1, 1), (2, 3)]
    write(uri, going(run, 3))
    first.write(going(run, 4))
    write(uri, run, run)
    first.write(run)
    assert everything(uri) == everything(reference)


def test_a_failed_run_is_resumed_and_extended(uri, tmp_path):
    longer = result_of(tmp_path / "sweep", [1.0, 2.0, 3.0])
    failed = replace(result_of(tmp_path / "sweep", [1.0, 2.0], status="failed"), run_id=longer.run_id)
    write(uri, failed)
    [stored] = mlflow_runs(uri)
    assert (stored.info.status, stored.data.tags["error"]) == ("FAILED", "it broke")
    for key in ("trend.regression", "mine"):
        mlflow_client(uri).set_tag(stored.info.run_id, key, "true")
    writer = write(uri, going(longer, 2))
    assert mlflow_runs(uri)[0].info.status == "RUNNING"
    writer.write(longer)
    write(uri, failed)
    [stored] = mlflow_runs(uri)
    assert (stored.info.status, stored.data.tags["budget"]) == ("FINISHED", "calls=3")
    assert stored.data.tags.keys() & {"error", "trend.regression", "mine"} == {"mine"}
    assert curve(uri, "best_score") == [(0, 0), (1, 1), (2, 2), (3, 3)]


def test_a_run_that_ends_with_fewer_trials_after_a_rollback_replaces_its_scores(uri, run, tmp_path):
    redone = result_of(tmp_path / "redone", [2.0], initial_score=1.0, recheck=[2.5])
    redone = replace(redone, run_id=run.run_id, ended_at=run.ended_at + 60)

    write(uri, run, redone)

    [stored] = mlflow_runs(uri)
    assert (stored.info.status, stored.info.end_time) == ("FINISHED", redone.ended_at * 1000)
    figures = [stored.data.metrics[name] for name in ("best_score", "recheck_score", "tokens", "valid_rate")]
    assert figures == [2, 2.5, 100, 1]


def test_a_run_ends_without_its_artifacts_and_gets_them_later(uri, run, tmp_path):
    obstacle = tmp_path / AWKWARD_FOLDER / ".mlartifacts"
    obstacle.write_text("a file where the folder belongs")
    [warning] = write(uri, run).warnings.values()
    [stored] = mlflow_runs(uri)
    assert stored.info.status == "FINISHED"
    assert stored.data.tags["artifact_error"] in warning
    obstacle.unlink()
    assert write(uri, run).warnings == {}
    [stored] = mlflow_runs(uri)
    assert (stored.info.status, "artifact_error" in stored.data.tags) == ("FINISHED", False)
    assert mlflow_client(uri).list_artifacts(stored.info.run_id)
    assert (curve(uri, "recheck_score"), len(curve(uri, "best_score"))) == ([(4, 4.5)], 5)


def test_the_warning_names_the_package_that_an_artifact_store_lacks(uri, run, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    mlflow_client(uri).create_experiment("autoresearch", "s3://bucket/runs")
    [warning] = write(uri, run).warnings.values()
    assert "boto3" in warning
    assert mlflow_runs(uri)[0].info.status == "FINISHED"


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_artifacts_follow_their_output_folder(uri, run, tmp_path, carry):
    write(uri, run)
    old, new = tmp_path / AWKWARD_FOLDER, tmp_path / f"{AWKWARD_FOLDER} moved"
    carry(old, new)
    left_behind = sorted(old.rglob("*"))
    uri = resolve_uri(None, new)
    write(uri, result_of(tmp_path / "later", [1.0]))
    found = [mlflow_client(uri).list_artifacts(stored.info.run_id) for stored in mlflow_runs(uri)]
    assert ["result.json" in [file.path for file in files] for files in found] == [True, True]
    assert len(list(new.rglob("result.json"))) == 2
    assert sorted(old.rglob("*")) == left_behind


def test_artifacts_that_stayed_behind_are_still_found(uri, run, tmp_path):
    write(uri, run)
    shutil.copy(tmp_path / AWKWARD_FOLDER / "mlflow.db", tmp_path)
    write(uri := resolve_uri(None, tmp_path))
    assert mlflow_client(uri).list_artifacts(mlflow_runs(uri)[0].info.run_id)


def test_a_minimised_run_of_many_batches(uri, tmp_path):
    write(
        uri, result_of(tmp_path / "sweep", [-1.0 * n for n in range(300)], maximize=False, initial_score=None)
    )
    assert curve(uri, "best_score") == [(n + 1, -n) for n in range(300)]


def test_awkward_names_and_values_are_made_legal(uri, run):
    metrics = {"best@10": 1, "best_10": 2, "../up": 3, "a": {"b": True}, "text": "x", "huge": 10**400, "": 4}
    config = {**run.config, "prompt": {"system": "long " * 2000 + "\ud800\0"}, "sampler": {"top@k": 1}}
    write(uri, replace(run, steps=[replace(run.steps[0], metrics=metrics)], config=config, model="it's"))
    [stored] = mlflow_runs(uri)
    logged = {name: value for name, value in stored.data.metrics.items() if name.startswith("eval/")}
    assert sorted(logged.values()) == [1, 1, 2, 3, 4]
    assert (logged["eval/best_10"], logged["eval/a.b"]) == (2, 1)
    assert len(stored.data.params["prompt.system"]) <= 6000
    assert stored.data.params["sampler.top_k"] == "1"


def test_sweep_figures_are_logged_once_and_can_be_replaced(uri, run):
    for figure in (0.9, 0.9):
        write(uri, run).annotate([run.run_id, "unknown"], {"busy": figure})
    assert curve(uri, "busy") == [(0, 0.9)]
    write(uri).annotate([run.run_id], {"busy": 0.2})
    assert mlflow_runs(uri)[0].data.metrics["busy"] == 0.2


def test_what_a_user_deleted_stays_deleted(uri, run):
    write(uri, going(run, 1))
    [stored] = mlflow_runs(uri)
    mlflow_client(uri).delete_run(stored.info.run_id)
    write(uri, run).annotate([run.run_id], {"busy": 1})
    assert mlflow_runs(uri) == []
    mlflow_client(uri).delete_experiment(stored.info.experiment_id)
    with pytest.raises(InfrastructureError, match="is deleted"):
        write(uri)


def test_eight_processes_create_one_store_at_once(uri, tmp_path):
    new = resolve_uri(None, tmp_path / "new")
    folders = [result_of(tmp_path / "sweep", [1.0, 2.0], seed=seed).path for seed in range(9)]
    script = """
import multiprocessing, pathlib, sys
from autoresearch_bench.store.results.run_result import RunFollower
from autoresearch_bench.tracking import RunWriter
assert "mlflow" not in sys.modules
other, new, shared, *folders = sys.argv[1:]
RunWriter(other, "autoresearch")  # Imports MLflow once for all the forks.

def launch(own):
    together.wait()
    writer = RunWriter(new, "autoresearch")
    for folder in (shared, own):
        writer.write(RunFollower(pathlib.Path(folder)).poll())

forks = multiprocessing.get_context("fork")
together = forks.Barrier(len(folders))
launches = [forks.Process(target=launch, args=[own]) for own in folders]
for process in launches:
    process.start()
for process in launches:
    process.join()
    print(process.exitcode)
"""
    job = subprocess.run([sys.executable, "-c", script, uri, new, *folders], capture_output=True, text=True)
    assert (job.stderr, job.stdout.split()) == ("", ["0"] * 8)
    assert [stored.info.status for stored in mlflow_runs(new)] == ["FINISHED"] * 9


def test_a_locked_store_is_waited_for(tmp_path, run):
    uri = blank_store(tmp_path)
    writer = write(uri, going(run, 1))
    with closing(sqlite3.connect(tmp_path / "mlflow.db", check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        threading.Timer(0.2, other.rollback).start()
        writer.write(going(run, 3))
    assert [step for step, _ in curve(uri, "best_score")] == [0, 1, 2, 3]


def test_a_store_of_another_mlflow_is_refused_with_its_version(tmp_path, run):
    uri = blank_store(tmp_path)
    with closing(sqlite3.connect(tmp_path / "mlflow.db")) as database:
        database.execute("UPDATE alembic_version SET version_num = 'from the future'")
        database.commit()
    with pytest.raises(InfrastructureError, match="from the future"):
        write(uri, run)


def test_a_process_that_lives_on_follows_a_store_that_was_replaced(uri, run, tmp_path):
    write(uri, run)
    shutil.rmtree(tmp_path / AWKWARD_FOLDER)
    blank_store(tmp_path / AWKWARD_FOLDER)
    time.sleep(1.1)  # A connection is kept for a second.
    write(uri)
    assert mlflow_runs(uri) == []


def test_a_run_without_its_files_gets_its_figures_as_the_artifact(tmp_path, run):
    shutil.rmtree(run.path)
    write(blank_store(tmp_path), run)
    [result] = (tmp_path / ".mlartifacts").rglob("result.json")
    assert json.loads(result.read_text())["imported"]["best_score"] == 5


def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path):
    with closing(sqlite3.connect(tmp_path / "mine.db")) as database:
        database.execute("CREATE TABLE mine (x)")
    (tmp_path / "text.db").write_text("not a database, " * 100)
    for name, message in [("mine.db", "no MLflow store"), ("text.db", "not a database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(InfrastructureError, match=message):
            write(f"sqlite:///{tmp_path / name}")
        assert (tmp_path / name).read_bytes() == before


@pytest.mark.parametrize("scheme", ["http", "postgresql", "nonsense"])
def test_a_dead_server_is_an_error_that_hides_the_password(scheme):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InfrastructureError, match=r"me:\*\*\*@127") as raised:
            write(f"{scheme}://me:s3cr%40t@127.0.0.1:{silent.getsockname()[1]}/db")
    assert "s3cr" not in str(raised.value)
