"""What earlier releases stored opens, compares and extends. `released.json` is release 0.1.0's own output."""

import csv
import json
import re
import shutil
from pathlib import Path

import pytest

from autoresearch_bench import compare_runs, load_results
from autoresearch_bench.cli.main import main
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.results.result_file import write_views
from tests.support.processes import bench
from tests.support.released import without_revised
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, results_of, trials_in

FORMAT_1, FORMAT_2 = (Path(__file__).parents[1] / "fixtures" / f"format_{n}" for n in (1, 2))
RELEASED = json.loads((FORMAT_1 / "released.json").read_text())


def resume(sweep, fixture, *overrides, status=0):
    moved = f"problem.path='{fixture / 'toy'}'"
    return bench("resume", sweep, moved, *overrides, status=status, env={"PYTHONPATH": str(fixture)})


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
    assert holds(json.loads(capsys.readouterr().out), without_revised(released["json"]))
    figures = [row for row in rows(table.read_text()) if not row["note"].startswith("Exploratory")]
    assert holds(figures, without_revised(rows(released["csv"])))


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


def files_in(sweep):
    return {path: path.read_bytes() for path in sweep.rglob("[!.]*") if path.is_file()}


def test_format_1_is_left_as_it_is_and_a_new_sweep_can_start_from_it(tmp_path, capsys):
    sweep = shutil.copytree(FORMAT_1 / "sweep", tmp_path / "sweep")
    before = files_in(sweep)

    assert main(["resume", str(sweep), "budget.calls=14"]) == 2
    assert re.search("rules for metering, prompts, seeding.*problem.start_from", capsys.readouterr().err)
    assert files_in(sweep) == before

    problem = ["problem=folder", f"problem.path='{FORMAT_1 / 'toy'}'"]
    assert main(["run", *problem, f"problem.start_from='{sweep / 'toy-random-seed0'}'", "--dry-run"]) == 0


@pytest.mark.sweeps
def test_format_2_extends_under_its_stored_hashes_if_its_sampler_replays(outputs, tmp_path):
    sweep = shutil.copytree(FORMAT_2 / "sweep", outputs / "sweep")
    shutil.copytree(FORMAT_2 / "toy", tmp_path / "toy")
    before, files = trials_in(sweep), files_in(sweep)
    source = (FORMAT_2 / "stored_sampler.py").read_text()

    def extend(sampler, calls, status=0):
        (tmp_path / "stored_sampler.py").write_text(sampler)
        urls = [f"{section}.base_url={server.url}" for section in ("model", "models.cheap")]
        return resume(
            sweep, tmp_path, "budget.usd=null", f"budget.calls={calls}", *urls, status=status
        ).stderr

    with ScriptedServer(climbing) as server:
        said = extend(source.replace("Question(best.code", "Question('Why?'"), 15, status=2)
        assert re.search("would now have another prompt.*problem.start_from", said)
        assert files_in(sweep) == files

        extend(f"# A comment.\n{source}", 15)
        assert "the sampler's code has changed" in extend(f"{source}\nUNUSED = 1\n", 18, status=2)

    assert {name: trials[: len(before[name])] for name, trials in trials_in(sweep).items()} == before
    for name, result in results_of(sweep).items():
        assert result["spend"]["calls"] == 15
        assert result["hashes"] == results_of(FORMAT_2 / "sweep")[name]["hashes"]
