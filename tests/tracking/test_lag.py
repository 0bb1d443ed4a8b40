"""No fault in tracking lets the gate pass."""

from dataclasses import replace

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from autoresearch_bench.tracking import RunWriter
from tests.support.tracked_history import DAY, FIRST_DAY, TrackedHistory, result_of

GATE = ["trend", "--fail-on-regression"]


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    history = TrackedHistory(tmp_path / "outputs")
    history.sweeps([72, 68])
    return history


def last_night(folder, uri, score):
    settings = {"output_dir": str(folder.parent), "tracking": {"uri": uri}}
    run = result_of(folder, [score], seed=7, started_at=FIRST_DAY + 2 * DAY, settings=settings)
    write_manifest(folder, Manifest(folder.name, run.sweep_id, 0, [PlannedRun(run.name, settings, {})]))
    return run


def test_a_night_that_never_reached_the_store(history, capsys):
    folder = history.folder / "night"
    last_night(folder, history.uri, 64)
    assert main(GATE) == 2
    assert f"lacks the end of 1 run of {folder}" in capsys.readouterr().err
    assert main(["trend"]) == 0
    assert "lacks the end" in capsys.readouterr().err
    assert main(["import", str(folder)]) == 0
    assert main(GATE) == 1


@pytest.mark.parametrize("is_named", [False, True])
def test_a_night_that_the_store_shows_as_running_or_as_it_was_before(history, tmp_path, is_named):
    folder = tmp_path / "elsewhere" / "night"
    run, gate = last_night(folder, history.uri, 75), GATE + ["--sweep", str(folder)] * is_named
    writer = RunWriter(history.uri, "autoresearch")
    writer.write(replace(run, ended_at=None))
    assert main(gate) == 2
    if is_named:
        writer.write(replace(run, ended_at=run.ended_at - 60))
        assert main(gate) == 2
    writer.write(run)
    assert main(gate) == 0


def test_a_sweep_of_another_store_holds_no_gate_and_one_that_goes_on_is_not_judged(history, capsys):
    last_night(history.folder / "other", "http://127.0.0.1:9", 64)
    assert main(GATE) == 0
    run = last_night(history.folder / "going", history.uri, 64)
    journal = run.path / "journal.jsonl"
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:-1]))
    (run.path / "result.json").unlink()
    RunWriter(history.uri, "autoresearch").write(replace(run, ended_at=None))
    assert main(GATE) == 2
    assert "1 of 1 runs did not finish" in capsys.readouterr().out
