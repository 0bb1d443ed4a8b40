import json
import time
from datetime import datetime, timezone

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.support.foreign_results import KEY, store_foreign
from tests.support.leaks import holders_of_a_secret
from tests.support.stored_runs import store_run
from tests.support.tracked_history import FIRST_DAY, blank_store, mlflow_runs, store_workspace


@pytest.fixture
def uri(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return blank_store(tmp_path / "outputs")


@pytest.fixture
def runs(tmp_path):
    return tmp_path / "runs"


def scores(uri, task=None):
    return [point.total_score for point in RunTrendAnalyzer(tracking_uri=uri).load_points(task)]


def test_three_formats_load_with_their_times_and_twice_is_the_same_as_once(uri, runs, tmp_path):
    store_run(runs / "sweep", [1.0, 2.0])
    store_foreign(runs / "theirs", [3.0], problem="theirs")
    store_workspace(runs / "workspaces", "Physics_003", 2, 72)
    assert main(["import", str(runs), "--direction", "max"]) == 0
    once = (tmp_path / "outputs/mlflow.db").read_bytes()
    assert main(["import", str(runs), str(runs / "workspaces"), "--direction", "max"]) == 0
    assert (tmp_path / "outputs/mlflow.db").read_bytes() == once
    assert [
        (run.data.tags["problem"], run.data.metrics["best_score"], run.info.start_time / 1000)
        for run in mlflow_runs(uri)
    ] == [
        ("toy", 2, FIRST_DAY),
        ("theirs", 3, datetime(2025, 1, 1, tzinfo=timezone.utc).timestamp()),
        ("Physics_003", 72, time.mktime((2025, 1, 2, 12, 0, 0, 0, 0, -1))),
    ]


@pytest.mark.parametrize("flat", [False, True])
def test_no_imported_key_reaches_the_store(uri, runs, tmp_path, flat):
    store_foreign(runs, [3.0], flat=flat)
    assert main(["import", str(runs), "--direction", "max"]) == 0
    files = [path for path in (tmp_path / "outputs").rglob("*") if path.is_file()]
    assert "result.json" in [path.name for path in files]
    assert holders_of_a_secret(tmp_path / "outputs", KEY) == []


def test_the_stores_own_artifacts_are_not_taken_for_runs(uri, runs, tmp_path, capsys):
    store_run(runs / "sweep", [1.0])
    store_workspace(runs, "T", 1, 72)
    main(["import", str(runs)])
    assert main(["import", str(tmp_path / "outputs")]) == 2
    assert capsys.readouterr().err.startswith("error: Found no run")


def test_a_wrong_direction_is_put_right_by_importing_again(uri, runs):
    store_foreign(runs, [3.0, 0.5])
    for direction in ("max", "min"):
        main(["import", str(runs), "--direction", direction])
    assert scores(uri) == [0.5]


def test_a_run_goes_to_its_own_experiment_unless_one_is_named(uri, runs):
    store_run(runs / "sweep", [1.0], settings={"tracking": {"experiment": "own"}})
    main(["import", str(runs)])
    main(["import", str(runs), "--experiment", "named"])
    assert [len(mlflow_runs(uri, experiment=name)) for name in ("own", "named")] == [1, 1]


def test_workspaces_form_a_series_for_each_agent_and_model_in_order_of_time(uri, runs, capsys):
    for day, score in [(1, 72), (2, 68), (3, 64)]:
        store_workspace(runs, "Physics_003", day, score).rename(runs / f"renamed-{9 - day}")
    store_workspace(runs, "Physics_003", 4, 99, model="better")
    store_workspace(runs, "Physics_003", 5, 99, agent_name="better")
    main(["import", str(runs)])
    assert main(["trend", "--task", "Physics_003", "--fail-on-regression"]) == 1
    assert "▼ REGRESSION [Physics_003]: slope=-4.00 pts/run over last 3 runs" in capsys.readouterr().out


def test_workspaces_without_a_true_score_are_no_evidence_until_they_have_one(uri, runs):
    store_workspace(runs, "T", 1, 0, items=[{"score": 0, "reasoning": "The answer is wrong."}])
    store_workspace(runs, "T", 2, 20, items=[{"score": 0, "reasoning": "Scoring failed."}])
    store_workspace(runs, "T", 3, 30, items=[{"score": 0, "reasoning": "Failed to parse scoring response."}])
    store_workspace(runs, "T", 4, None)
    store_workspace(runs, "T", 5, None, status="running", model=None)
    store_workspace(runs, "T", 6, 5, status="failed")
    assert main(["import", str(runs)]) == 0
    assert scores(uri) == [0]
    for day in (1, 2, 4, 5):
        store_workspace(runs, "T", day, 60 - day)
    main(["import", str(runs)])
    store_workspace(runs, "T", 5, 11)
    main(["import", str(runs)])
    assert scores(uri) == [59, 58, 56, 11]
    assert len(mlflow_runs(uri)) == 6


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("_score.json", '{"total_score": 7', "not valid JSON"),
        ("_score.json", '{"total_score": NaN}', "`total_score`"),
        ("_score.json", '{"total_score": 700}', "`total_score`"),
        ("_score.json", '{"total_score": 7, "total_score": 70}', "set twice"),
        ("_meta.json", "[]", "one JSON object"),
        (
            "_meta.json",
            json.dumps({"task_id": "T", "status": "completed", "timestamp": "2025"}),
            "`timestamp`",
        ),
    ],
)
def test_an_unreadable_file_is_named_and_the_rest_load(uri, runs, capsys, name, content, cause):
    store_workspace(runs, "T", 1, 72)
    damaged = store_workspace(runs, "T", 2, 68) / name
    damaged.write_text(content)
    assert main(["import", str(runs)]) == 1
    message = capsys.readouterr().err
    assert str(damaged) in message
    assert cause in message
    assert scores(uri) == [72]


def test_a_workspaces_files_are_found_in_any_case_and_two_spellings_are_named(uri, runs, capsys):
    folder = store_workspace(runs, "T", 1, 72)
    (folder / "_score.json").rename(folder / "_score.JSON")
    (folder / "_meta.json").rename(folder / "_META.json")
    (store_workspace(runs, "T", 2, 68) / "_Score.json").write_text('{"total_score": 1}')
    assert main(["import", str(runs)]) == 1
    assert "has both _Score.json and _score.json" in capsys.readouterr().err
    assert scores(uri) == [72]


def test_nothing_to_import_is_an_error_and_creates_no_store(runs, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runs.mkdir()
    assert main(["import", str(runs)]) == 2
    assert "Found no run" in capsys.readouterr().err
    assert not (tmp_path / "outputs").exists()
