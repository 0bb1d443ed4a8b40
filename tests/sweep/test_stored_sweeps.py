"""What earlier releases stored opens, compares and extends. `released.json` is release 0.1.0's own output."""

import csv
import json
import shutil
from pathlib import Path

import pytest

from autoresearch_bench import compare_runs, load_results
from autoresearch_bench.cli.main import main
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.results.result_file import write_views
from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, results_of, trials_in

FORMAT_1, FORMAT_2 = (Path(__file__).parents[1] / "fixtures" / f"format_{n}" for n in (1, 2))
RELEASED = json.loads((FORMAT_1 / "released.json").read_text())


def resume(sweep, fixture, *overrides):
    moved = f"problem.path='{fixture / 'toy'}'"
    return bench("resume", sweep, moved, *overrides, env={"PYTHONPATH": str(fixture)})


def rows(table):
    return list(csv.DictReader(table.splitlines()))


def holds(new, old):
    """Whether everything stored is still there. Keys may have been added."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items() if key != "format_version")
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


@pytest.mark.parametrize("command", RELEASED["reports"])
def test_format_1_compares_as_it_did(command, capsys, tmp_path):
    _, name, *flags = command.split()
    released, table = RELEASED["reports"][command], tmp_path / "table.csv"

    assert main(["compare", str(FORMAT_1 / name), *flags, "--json", "--csv", str(table)]) == 0
    assert holds(json.loads(capsys.readouterr().out), released["json"])
    assert holds(rows(table.read_text()), rows(released["csv"]))


@pytest.mark.parametrize("stored", [FORMAT_1 / "sweep", FORMAT_1 / "dollars", FORMAT_2 / "sweep"])
def test_a_journal_gives_the_figures_that_were_stored_and_so_does_the_result_alone(stored, tmp_path):
    sweep = shutil.copytree(stored, tmp_path / "sweep")
    for journal in sweep.glob("*/journal.jsonl"):
        write_views(Journal(journal.parent))
    assert holds(results_of(sweep), results_of(stored))

    from_journals = load_results(sweep, per="step"), compare_runs(sweep).document
    shutil.rmtree(sweep)
    shutil.copytree(stored, sweep, ignore=shutil.ignore_patterns("journal.jsonl"))
    assert compare_runs(sweep).document["runs_compared"] == from_journals[1]["runs_compared"] > 0
    assert [row["best_score"] for row in load_results(sweep, per="step")] == [
        row["best_score"] for row in from_journals[0]
    ]


@pytest.mark.parametrize("name", ["sweep", "dollars"])
@pytest.mark.sweeps
def test_format_1_extends_to_the_trials_that_its_release_made(name, outputs):
    sweep = shutil.copytree(FORMAT_1 / name, outputs / name)
    bought = sum(len(Journal(path.parent).calls) for path in sweep.glob("*/journal.jsonl"))

    with ScriptedServer(climbing) as server:
        resume(sweep, FORMAT_1, "budget.usd=null", "budget.calls=14", f"model.base_url={server.url}")

    assert digest(trials_in(sweep)) == RELEASED["trials_at_14_calls"][name]
    assert len(server.requests) == 14 * len(trials_in(sweep)) - bought


@pytest.mark.sweeps
def test_a_finished_run_of_format_1_keeps_the_call_that_crossed_its_budget(outputs):
    sweep = shutil.copytree(FORMAT_1 / "dollars", outputs / "dollars")
    for view in sweep.glob("*/result.json"):
        view.unlink()

    resume(sweep, FORMAT_1)

    assert holds(results_of(sweep), results_of(FORMAT_1 / "dollars"))
    assert all(result["spend"]["usd"] > 0.004 for result in results_of(sweep).values())


@pytest.mark.sweeps
def test_format_2_extends(outputs):
    sweep = shutil.copytree(FORMAT_2 / "sweep", outputs / "sweep")
    before = trials_in(sweep)

    with ScriptedServer(climbing) as server:
        urls = [f"{section}.base_url={server.url}" for section in ("model", "models.cheap")]
        resume(sweep, FORMAT_2, "budget.usd=null", "budget.calls=15", *urls)

    assert {name: trials[: len(before[name])] for name, trials in trials_in(sweep).items()} == before
    assert [result["spend"]["calls"] for result in results_of(sweep).values()] == [15, 15]
