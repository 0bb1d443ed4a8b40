"""MLflow stores, bundles and interrupted sweeps of earlier releases give what those releases gave."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core.hashing import digest
from tests.support.processes import bench
from tests.support.released import FORMAT_1, FORMAT_2, differences, recorded, unpack
from tests.support.scripted_server import ScriptedServer, is_probe, knapsack_script
from tests.support.toy import climbing, trials_in


@pytest.fixture
def report(capsys):
    def report(command):
        assert main([*command.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return report


@pytest.fixture(params=[FORMAT_1, FORMAT_2], ids=lambda path: path.name)
def nights(request, tmp_path, monkeypatch):
    """Works in a copy of four sweeps and their store. Returns the release's reports, by command."""
    unpack(request.param / "nights.tar.xz", tmp_path)
    monkeypatch.chdir(tmp_path)
    return recorded(request.param / "nights.json")


@pytest.mark.parametrize("command", ["trend --no-tag", "compare outputs"])
def test_sweeps_and_their_store_give_the_released_reports(nights, report, command):
    assert differences(report(command), nights[command]) == []


@pytest.mark.parametrize("command", ["verify bundle.zip", "compare bundle.zip"])
def test_a_bundle_gives_the_released_reports(report, command, monkeypatch):
    monkeypatch.chdir(FORMAT_2)

    assert differences(report(command), recorded(FORMAT_2 / "bundle_reports.json")[command]) == []


@pytest.mark.sweeps
@pytest.mark.parametrize("name", ["toy", "knapsack"])
def test_an_interrupted_sweep_resumes_to_the_released_trials_and_buys_no_call_again(name, outputs, tmp_path):
    unpack(FORMAT_2 / "interrupted.tar.xz", tmp_path)
    released = recorded(FORMAT_2 / "interrupted.json")[name]
    manifest = outputs / name / "sweep.json"
    manifest.write_text(manifest.read_text().replace("/example", str(tmp_path)))

    with ScriptedServer(climbing if name == "toy" else knapsack_script) as server:
        bench("resume", outputs / name, f"model.base_url={server.url}")

    assert {run: digest(trials) for run, trials in trials_in(outputs / name).items()} == released["trials"]
    assert sum(not is_probe(request) for request in server.requests) == released["requests"]
