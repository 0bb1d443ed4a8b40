"""What earlier releases stored opens whole in every command, and gives what those releases gave."""

import json
import shutil
from pathlib import Path

import pytest

from autoresearch_bench import __version__, load_results
from autoresearch_bench.analysis.compare import grouping
from autoresearch_bench.cli.main import main
from autoresearch_bench.core.hashing import derive_seed, digest
from autoresearch_bench.engine.meter import request_seed
from autoresearch_bench.store.discovery import load_runs
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.manifest import read_manifest
from autoresearch_bench.store.results.result_file import write_views
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.support.processes import bench
from tests.support.released import (
    FORMAT_1,
    FORMAT_2,
    FORMAT_3,
    differences,
    recorded,
    unpack,
    without_revised,
)
from tests.support.scripted_server import ScriptedServer, is_probe, knapsack_script
from tests.support.toy import climbing, journal_of, results_of, trials_in


@pytest.fixture
def report(capsys):
    def report(command):
        capsys.readouterr()
        assert main([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return report


@pytest.fixture(params=[FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def nights(request, tmp_path, monkeypatch):
    """Works in a copy of four sweeps and their store. Returns the release's reports, by command."""
    unpack(request.param / "nights.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    return recorded(request.param / "nights.json")


def test_sweeps_give_the_released_comparison(nights, report):
    """The releases judged these noisy runs by their best scores."""
    released = without_revised(nights["compare outputs"])

    assert differences(report("compare outputs --score best"), released) == []
    assert report("compare outputs")["score"] == "recheck"


def trend_differences(nights, report):
    """The releases followed the best score, and had another test, with other p-values."""
    found = differences(report("trend --no-tag --metric best_score"), nights["trend --no-tag"])
    return [difference for difference in found if "/p_value:" not in difference]


def test_a_released_store_gives_the_released_series_and_verdict(nights, report):
    assert trend_differences(nights, report) == []
    [series], [released] = report("trend")["series"], nights["trend --no-tag"]["series"]
    assert (series["key"], len(series["points"]), series["fails_gate"]) == (released["key"], 4, True)


def test_every_trial_loads_and_shows_from_its_journal_and_from_its_result_alone(nights, capsys):
    stored = {
        (result["sweep"], result["name"], step["step"]): step
        for sweep in Path("outputs").glob("night*")
        for result in results_of(sweep).values()
        for step in result["steps"]
    }
    assert len(stored) == 24

    for _ in ("with journals", "without"):
        rows = load_results("outputs", per="step", texts=True)
        assert {(it["sweep"], it["run"], it["step"]): (it["score"], it["reply"]) for it in rows} == {
            key: (step["score"], step["raw_response"]) for key, step in stored.items()
        }
        assert main(["show", "outputs/night1/noisy-random-seed0", "1"]) == 0
        assert stored["night1", "noisy-random-seed0", 1]["generated_code"].strip() in capsys.readouterr().out
        assert main(["show", "outputs", "--html", "trials.html"]) == 0
        for journal in Path("outputs").glob("night*/*/journal.jsonl"):
            journal.unlink()


def test_sweeps_verify_under_their_own_seeds_and_no_file_is_rewritten(nights, report):
    def files():
        return {path: path.read_bytes() for path in Path("outputs").rglob("*") if path.is_file()}

    before = files()
    assert main(["bundle", "outputs/night1", "--problem", "noisy", "--output", "night.zip"]) == 0

    for command in ("verify outputs/night1 --problem noisy", "verify night.zip"):
        assert [check["verdict"] for check in report(command)["scores"]] == ["same"] * 3
    assert files() == before


def test_importing_sweeps_into_their_own_store_adds_no_run_and_keeps_the_trend(nights, report):
    assert main(["import", "outputs"]) == 0

    assert trend_differences(nights, report) == []


def test_the_newest_format_loads_shows_and_verifies_as_stored(report, tmp_path):
    """If this fails after a change to an unreleased format, run `python -m tests.fixtures.write_sweep`."""
    stored = results_of(FORMAT_3 / "sweep")
    sweep = shutil.copytree(FORMAT_3 / "sweep", tmp_path / "sweep")
    for journal in sweep.glob("*/journal.jsonl"):
        write_views(Journal(journal.parent))

    assert differences(results_of(sweep), stored) == []
    assert {row["run"]: row["best_score"] for row in load_results(sweep)} == {
        result["name"]: result["best_score"] for result in stored.values()
    }
    assert report(f"compare {sweep}")["runs_compared"] == 2
    assert main(["show", str(sweep)]) == 0
    checks = report(f"verify {sweep} --problem {FORMAT_2 / 'toy'}")["scores"]
    assert [check["verdict"] for check in checks] == ["same"] * 2


def test_a_stopping_rule_gives_the_released_report(report, tmp_path, monkeypatch):
    unpack(FORMAT_2 / "stop_early.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    [(command, released)] = recorded(FORMAT_2 / "stop_early.json").items()

    assert differences(report(command), without_revised(released)) == []


@pytest.mark.parametrize("left_out", ["result.json", "journal.jsonl"])
@pytest.mark.parametrize(("fixture", "release", "revision"), [(FORMAT_1, "0.1.0", 1), (FORMAT_2, "0.2.0", 2)])
def test_a_run_names_the_release_that_stored_it(fixture, release, revision, left_out, tmp_path):
    sweep = shutil.copytree(fixture / "sweep", tmp_path / "sweep", ignore=shutil.ignore_patterns(left_out))

    run = load_runs([sweep], lambda _: None).runs[0]

    assert (run.package_versions, run.packages, run.weights) == ([release], {}, {})
    assert run.revisions == {"metering": revision, "prompts": revision, "seeding": revision}
    assert read_manifest(sweep).package_version == release


@pytest.mark.parametrize("left_out", ["result.json", "journal.jsonl"])
@pytest.mark.parametrize("fixture", [FORMAT_1, FORMAT_2])
def test_a_key_that_was_stored_in_a_url_is_hidden_on_reading(fixture, left_out, tmp_path):
    sweep = shutil.copytree(fixture / "sweep", tmp_path / "sweep", ignore=shutil.ignore_patterns(left_out))
    for path in sweep.rglob("*.json*"):
        path.write_text(path.read_text().replace('/v1"', '/v1?api-key=opensesame"'))

    read = repr([load_runs([sweep], lambda _: None), read_manifest(sweep)])

    assert "opensesame" not in read
    assert "/v1?api-key=***" in read


@pytest.mark.parametrize(
    ("command", "flags"), [("verify bundle.zip", ""), ("compare bundle.zip", "--accept shared_process")]
)
def test_a_bundle_gives_the_released_reports(report, command, flags, monkeypatch):
    monkeypatch.chdir(FORMAT_2)
    # That release's default, which no flag gives where only some problems have a test.
    monkeypatch.setattr(grouping, "default_score_kind", lambda has_test, _: "test" if has_test else "best")
    released = without_revised(recorded(FORMAT_2 / "bundle_reports.json")[command])

    assert differences(report(f"{command} {flags}"), released) == []


def test_released_runs_that_shared_their_evaluators_process_get_no_verdict(report):
    tables = report(f"compare {FORMAT_2 / 'bundle.zip'}")["problems"]

    found = [versus for table in tables for row in table["groups"] for versus in row["versus"]]
    withheld = [versus["threats"] for versus in found if versus["verdict"] == "withheld"]
    assert [[threat["kind"] for threat in threats] for threats in withheld] == [["shared_process"]] * 3


@pytest.mark.sweeps
@pytest.mark.parametrize("name", ["toy", "knapsack"])
def test_an_interrupted_sweep_resumes_to_the_released_trials_and_buys_no_call_again(name, outputs, tmp_path):
    unpack(FORMAT_2 / "interrupted.tar.xz", tmp_path)
    released = recorded(FORMAT_2 / "interrupted.json")[name]
    manifest = outputs / name / "sweep.json"
    manifest.write_text(manifest.read_text().replace("/example", str(tmp_path)))

    # The scripts draw from a request's seed, which that release derived without the problem.
    released_seeds = {
        request_seed(spec.config.seed, spec.problem.id, spec.problem.evaluator.parameters, index): (
            derive_seed(spec.config.seed, "request", index)
        )
        for spec in plan_resume(outputs / name, []).runs
        for index in range(100)
    }
    script = climbing if name == "toy" else knapsack_script
    with ScriptedServer(
        lambda asked: script(asked | {"seed": released_seeds.get(asked["seed"], 0)})
    ) as server:
        bench("resume", outputs / name, f"model.base_url={server.url}")

    # A command's new requests have no index to translate by. The count of requests below covers it.
    trials = {
        run: digest(trials) for run, trials in trials_in(outputs / name).items() if "command" not in run
    }
    assert trials == {run: hashed for run, hashed in released["trials"].items() if "command" not in run}
    assert sum(not is_probe(request) for request in server.requests) == released["requests"]
    for run in released["trials"]:
        assert [line["format_version"] for line in journal_of(outputs / name / run, "launch")] == [2, 3]
    assert {tuple(it["package_versions"]) for it in results_of(outputs / name).values()} == {
        ("0.2.0", __version__)
    }
