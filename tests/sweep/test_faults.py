import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from autoresearch_bench.engine.meter import request_seed
from tests.support.processes import COMMAND, Launched, bench
from tests.support.ray_nodes import can_make_namespaces, dying_workers, free_port
from tests.support.scripted_server import Answer, ScriptedServer, refusal
from tests.support.toy import climbing, results_of, returning, write_toy
from tests.support.tracked import curve, tracked_runs

pytestmark = pytest.mark.sweeps


@pytest.fixture
def toy(tmp_path):
    return [*write_toy(tmp_path / "toy"), "sweep_name=s"]


def test_a_long_outage_stops_the_sweep_as_failed_and_resumable(tmp_path, outputs, toy):
    with ScriptedServer(lambda _: refusal(503, "overloaded")) as server:
        settings = ["-m", "seed=0,1", "budget.calls=4", "model.max_retries=1", "model.outage_s=1"]
        failed = bench("run", *server.overrides, *toy, *settings, cwd=tmp_path, status=1)

        assert "HTTP 503: overloaded" in failed.stderr
        assert failed.stderr.splitlines()[-1].endswith(" resume outputs/s")
        assert [(run["status"], run["steps"]) for run in results_of(outputs / "s").values()] == [
            ("failed", [])
        ] * 2
        tracked = tracked_runs(outputs)[1]
        assert [(run.info.status, "trend.direction" in run.data.tags) for run in tracked] == [
            ("FAILED", False)
        ] * 2

        server.script = climbing
        bench("resume", outputs / "s")

    assert [run.info.status for run in tracked_runs(outputs)[1]] == ["FINISHED"] * 2


def test_a_server_that_is_unwell_at_launch_leaves_a_resumable_sweep_and_one_that_is_absent_nothing(
    tmp_path, toy
):
    with ScriptedServer() as server:
        server.listing = refusal(503, "loading")
        unwell = bench("run", *server.overrides, *toy, "model.outage_s=0.5", cwd=tmp_path, status=1)
    assert "HTTP 503: loading" in unwell.stderr
    assert (tmp_path / "outputs" / "s" / "sweep.json").exists()

    absent = bench("run", *server.overrides, "output_dir=other", cwd=tmp_path, status=2)
    assert "does not answer" in absent.stderr
    assert list((tmp_path / "other").iterdir()) == []


def test_one_failed_run_spares_the_others_and_waste_is_told(tmp_path, outputs):
    def script(request):
        if request["temperature"] == 3:
            return refusal(400, "temperature must be at most 2")
        if (request["temperature"], request["seed"]) == (0, request_seed(0, "toy", {}, 5)):
            return refusal(400, "filtered")
        return (
            Answer("```python\ndef solve(", finish_reason="length")
            if request["temperature"]
            else returning(5)
        )

    toy = write_toy(tmp_path / "toy", initial="def solve():\n    raise ValueError('to do')\n")
    with ScriptedServer(script) as server:
        arguments = ["-m", "model.temperature=0,1,3", "budget.calls=6", "sweep_name=s"]
        job = bench("run", *server.overrides, *toy, *arguments, cwd=tmp_path, status=1)

    outcomes = [(run["status"], run["best_score"]) for run in results_of(outputs / "s").values()]
    assert outcomes == [("finished", 5), ("finished", None), ("failed", None)]
    assert "temperature=3.0-seed0 failed" in job.stderr
    assert "model.temperature=null leaves out" in job.stderr
    assert "temperature=0.0: the server refused 1 of 6 trials." in job.stdout
    assert "is in no trial: 1 call" in job.stdout
    assert job.stderr.count("Raise model.max_tokens") == 1
    assert job.stderr.index("Raise model.max_tokens") < job.stderr.index("temperature=1.0-seed0: 6/6 calls")
    assert job.stderr.count("The initial program of toy has no score (crashed): ValueError: to do") == 1


def test_an_evaluator_that_cannot_be_imported_stops_the_sweep_before_any_call(tmp_path, outputs):
    toy = write_toy(tmp_path / "toy", evaluator="import no_such_package\ndef evaluate(output): ...\n")
    with ScriptedServer() as server:
        job = bench("run", "-m", *server.overrides, *toy, "seed=0,1", "sweep_name=s", cwd=tmp_path, status=2)

    assert "no_such_package" in job.stderr
    assert server.requests == []
    assert not (outputs / "s").exists()


def test_workers_that_cannot_start_are_an_error_within_the_deadline(tmp_path, outputs, toy):
    with ScriptedServer() as server:
        arguments = [*server.overrides, *toy, "cluster.startup_s=5"]
        job = bench("run", *arguments, cwd=tmp_path, env=dying_workers(tmp_path / "site"), status=1)

    assert "error: Ray" in job.stderr
    assert server.requests == []


def test_an_unreachable_store_does_not_stop_a_run_and_is_filled_afterwards(tmp_path, outputs, toy):
    with ScriptedServer(climbing) as server:
        nowhere = f"tracking.uri=http://127.0.0.1:{free_port()}"
        job = bench("run", *server.overrides, *toy, "budget.calls=5", nowhere, cwd=tmp_path)
    assert "MLflow is behind" in job.stdout

    bench("resume", outputs / "s", f"tracking.uri=sqlite:///{outputs}/mlflow.db")

    client, [run] = tracked_runs(outputs)
    assert len(curve(client, run, "valid_rate")) == 5


def test_a_store_that_is_locked_during_a_run_loses_nothing(tmp_path, outputs, toy):
    with ScriptedServer(climbing) as server, closing(sqlite3.connect(outputs / "mlflow.db")) as database:
        database.execute("BEGIN EXCLUSIVE")
        with Launched([*COMMAND, "run", *server.overrides, *toy, "budget.calls=5"], cwd=tmp_path) as job:
            job.wait_until(lambda: "finished" in job.stderr, "the run has finished")
            database.rollback()
            assert job.wait() == 0

    client, [run] = tracked_runs(outputs)
    assert (run.info.status, len(curve(client, run, "valid_rate"))) == ("FINISHED", 5)


@pytest.mark.skipif(not can_make_namespaces(), reason="needs the right to mount a small disk")
def test_a_full_disk_is_a_clear_error_and_the_sweep_resumes_elsewhere(tmp_path, outputs, toy):
    def wordy(request):
        answer = climbing(request)
        answer.reasoning = "hm " * 5000
        return answer

    (tmp_path / "disk").mkdir()
    with ScriptedServer(wordy) as server:
        arguments = [
            *server.overrides,
            *toy,
            "output_dir=disk",
            f"tracking.uri=sqlite:///{outputs}/mlflow.db",
        ]
        script = 'mount -t tmpfs -o size=150k none disk; "$@"; status=$?; cp -r disk/s outputs; exit $status'
        command = [
            "unshare",
            "--mount",
            "sh",
            "-c",
            script,
            "sh",
            *COMMAND,
            "run",
            *arguments,
            "budget.calls=20",
        ]
        full = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=240)

        assert full.returncode == 1
        assert os.strerror(28) in full.stderr
        assert "Traceback" not in full.stderr
        server.requests.clear()
        bench("resume", outputs / "s")

    assert 0 < len(server.requests) < 20
    assert [len(run["steps"]) for run in results_of(outputs / "s").values()] == [20]
