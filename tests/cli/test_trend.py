import json
import shutil

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from tests.support.tracked_history import TrackedHistory, mlflow_runs


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return TrackedHistory(tmp_path / "outputs")


@pytest.fixture
def trend(capsys):
    def run(*arguments):
        status = main(["trend", *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def plan(folder, sweep_id, **config):
    folder.mkdir(exist_ok=True)
    write_manifest(folder, Manifest(folder.name, sweep_id, 0, [PlannedRun("run", config, {})]))
    return folder


def test_a_regression_is_printed_and_tagged_and_fails_only_the_gate(history, trend):
    history.sweeps([0.80, 0.77, 0.74, 0.71, 0.68])
    history.sweeps([1, 2, 3], problem="fine\x1b[2J")
    database = history.folder / "mlflow.db"
    untagged = database.read_bytes()
    assert trend("--no-tag", "--fail-on-regression")[0] == 1
    assert database.read_bytes() == untagged
    status, out, _ = trend()
    assert status == 0
    assert out.startswith(
        "▼ REGRESSION [toy]: slope=-0.0300 pts/run over last 5 runs (best_score 0.8 -> 0.68"
    )
    assert "\x1b" not in out
    tagged = database.read_bytes()
    assert trend()[1] == out
    assert database.read_bytes() == tagged
    [run] = mlflow_runs(history.uri, "tags.`trend.regression` = 'true'")
    assert run.data.tags["sweep"] == "day4"


def test_json_holds_the_figures_and_agrees_with_the_gate(history, trend):
    history.sweeps([(72, None), (68, 1), (64, 1)])
    status, out, _ = trend("--json", "--fail-on-regression", "--task", "toy")
    document = json.loads(out)
    [series] = document["series"]
    assert (status, document["trend"]["direction"]) == (1, "worsening")
    assert series["pass_rate"] == 5 / 6
    assert series["score"]["trend"].pop("p_value") < 0.01
    assert series["score"] == {
        "current": 64,
        "avg": 68,
        "min": 64,
        "max": 72,
        "trend": {"slope": -4, "direction": "worsening", "significant": True, "run_count": 3},
    }
    assert series["began_at"]["sweep"] == "day1"


def test_only_the_gate_corrects_for_the_number_of_series(history, trend):
    history.sweeps([[10, 11, 12, 13], [1, 2, 3, 4]])
    for problem in "ab":
        history.sweeps([1, 2, 1], problem=problem)
    assert trend("--fail-on-regression", "--problem", "toy")[0] == 1
    status, out, _ = trend("--fail-on-regression")
    assert status == 0
    assert "▼ REGRESSION [toy]" in out
    assert "passes the gate, where one of 3 series needs" in out
    assert json.loads(trend("--json")[1])["trend"]["direction"] == "stable"
    assert len(mlflow_runs(history.uri, "tags.`trend.regression` = 'true'")) == 4
    assert trend("--fail-on-regression", "--threshold", "-1")[0] == 1


def test_one_point_is_a_plain_message_unless_more_are_demanded(history, trend):
    history.sweep(0, 1)
    status, out, _ = trend("--fail-on-regression")
    assert status == 0
    assert "Not enough data for a trend" in out
    assert json.loads(trend("--json")[1])["trend"]["direction"] == "stable"
    assert trend("--min-points", 1)[0] == 0
    history.sweep(1, 1, problem="broken", status="failed")
    assert trend("--min-points", 1)[0] == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--tracking-uri", "sqlite:///typo/mlflow.db"], "There is no MLflow store at"),
        (["--tracking-uri", "localhost:5000"], "is not an MLflow store"),
        (["--problem", "tyo"], "Did you mean `toy`"),
        (["--experiment", "autoreserch"], "Did you mean `autoresearch`"),
        (["--metric", "valid"], "Did you mean `valid_rate`"),
        (["--sweep", "outputs"], "is not a sweep's folder"),
        (["--min-points", "3"], "Fewer points than --min-points 3"),
        (["--window", "1"], "at least 2"),
        (["--days", "-1"], "greater than 0"),
        (["--threshold", "nan"], "finite"),
        (["--plot", "picture.docx"], "End it in .png"),
    ],
)
def test_errors_exit_2_and_create_nothing(history, trend, tmp_path, arguments, message):
    history.sweeps([1, 2])
    status, out, err = trend("--json", *arguments)
    assert (status, out) == (2, "")
    assert message in err
    assert [path.name for path in tmp_path.iterdir()] == ["outputs"]


def test_experiment_and_sweep_keep_other_work_from_holding_the_gate_red(history, trend, tmp_path):
    history.sweeps([9, 8, 7], experiment="scratch")
    history.sweeps([9, 8, 7], experiment="nightly", problem="abandoned")
    sweep_id = [history.sweep(day, 5, experiment="nightly") for day in (5, 6)][-1]
    plan(history.folder / "day6", sweep_id, tracking={"experiment": "nightly"})
    assert trend("--fail-on-regression")[1].endswith("Gate failed: 2 series regressed.\n")
    assert trend("--fail-on-regression", "--experiment", "nightly")[1].endswith("1 series regressed.\n")
    moved = shutil.move(history.folder, tmp_path / "moved")
    status, out, _ = trend("--fail-on-regression", "--sweep", moved / "day6")
    assert status == 0
    assert out.startswith("● stable [toy]")
    assert (
        "has no run of"
        in trend("--sweep", plan(moved / "unlogged", "x", tracking={"experiment": "nightly"}))[2]
    )


def test_a_sweep_brings_its_own_trend_settings(history, trend):
    sweep = plan(history.folder / "day1", history.sweeps([72, 68])[-1], trend={"threshold": 1})
    assert trend("--fail-on-regression", "--sweep", sweep)[0] == 1
    assert trend("--fail-on-regression", "--sweep", sweep, "--threshold", 5)[0] == 0


def test_the_plot_shows_each_series(history, trend, tmp_path):
    history.sweeps([72, 68, 64], problem="costs $1 or $2")
    history.sweep(0, 1)
    assert trend("--plot", "plots/trend.svg")[0] == 0
    picture = (tmp_path / "plots/trend.svg").read_text()
    assert "costs $1 or $2: worsening" in picture
    assert "toy: stable" in picture
