"""One default sweep, as its user launches it, looked at from every side."""

import ipaddress
import re
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from tests.support.leaks import holders_of_a_secret
from tests.support.processes import Launched
from tests.support.scripted_server import ScriptedServer, knapsack_script
from tests.support.toy import results_of
from tests.support.tracked import curve, tracked_runs

KEY = "sk-never-write-this-down"
SCRIPT = Path(__file__).parents[2] / "scripts" / "run.py"
RUN_KEYS = "sampler_type sampler_mode model problem seed best_score best_code initial_score initial_program"
RUN_KEYS += " config timestamp steps format_version status maximize best_step"
STEP_KEYS = (
    "step prompt_messages raw_response generated_code score valid error execution_time metrics parents"
)
STEP_KEYS += " outcome reasoning_content prompt_tokens reasoning_tokens completion_tokens total_tokens"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    def script(request):
        answer = knapsack_script(request)
        answer.reasoning = "Ratios are good."
        # Until the cap has been reached, replies are slow enough for a busy machine to reach it.
        answer.delay_s = 4 if server.most_in_flight < 12 else 0.2
        if request["seed"] % 4 == 0:
            answer.content = "No idea."
        return answer

    root, trace = tmp_path_factory.mktemp("job"), tmp_path_factory.mktemp("trace") / "network"
    (root / "home").mkdir()
    tracer = []
    if shutil.which("strace"):
        calls = "trace=bind,connect,sendto,sendmsg,sendmmsg"
        tracer = [
            "strace",
            "-f",
            "--seccomp-bpf",
            "-qq",
            "-s0",
            "-e",
            calls,
            "-e",
            "signal=none",
            "-o",
            trace,
        ]
    with ScriptedServer(script, key=KEY) as server:
        command = [sys.executable, SCRIPT, "-m", "sampler=random,iterative", "seed=0,1", *server.overrides]
        command += [f"model.api_key={KEY}", "model.max_concurrency=12", "budget.calls=10"]
        with Launched(
            [*tracer, *command],
            cwd=root,
            env={"HOME": str(root / "home"), "XDG_CACHE_HOME": str(root / "cache")},
        ) as launched:
            assert launched.wait() == 0, launched.stderr
            launched.assert_no_process_is_left()
    [sweep] = (path.parent for path in root.glob("outputs/*/sweep.json"))
    return SimpleNamespace(root=root, sweep=sweep, server=server, launched=launched, trace=trace)


def test_every_run_improves_and_leaves_its_files(job):
    results = results_of(job.sweep)

    assert list(results) == [f"knapsack-{s}-seed{n}" for s in ("iterative", "random") for n in (0, 1)]
    for name, result in results.items():
        assert set(RUN_KEYS.split()) <= result.keys()
        assert all(set(STEP_KEYS.split()) <= step.keys() for step in result["steps"])
        assert (result["status"], len(result["steps"])) == ("finished", 10)
        assert result["recheck"]["score"] == result["best_score"] > result["initial_score"]
        assert result["steps"][0]["reasoning_content"] == "Ratios are good."
        assert (job.sweep / name / "best_program.py").read_text() == result["best_code"]
        assert yaml.safe_load((job.sweep / name / "config.yaml").read_text()) == result["config"]


def test_runs_go_at_once_under_one_cap_after_a_free_check(job):
    assert job.server.most_in_flight == 12
    assert job.server.paths == ["/v1/models", *["/v1/chat/completions"] * 40]


def test_mlflow_has_a_point_for_every_step_scored_or_not(job):
    client, runs = tracked_runs(job.root / "outputs")
    results = results_of(job.sweep)

    assert sorted(run.info.run_name for run in runs) == list(results)
    assert any(step["score"] is None for result in results.values() for step in result["steps"])
    for run in runs:
        points = curve(client, run)
        assert run.info.status == "FINISHED"
        assert set(range(10)) <= {step for step, _ in points}
        assert points[-1][1] == results[run.info.run_name]["best_score"]
        assert run.data.tags["sweep"] == job.sweep.name
        assert 0 < run.data.metrics["model_slots_busy"] <= 1
        assert {item.path for item in client.list_artifacts(run.info.run_id)} == {
            "result.json",
            "best_program.py",
            "config.yaml",
        }


def test_the_terminal_has_plain_progress_a_table_and_no_noise(job):
    progress = job.launched.stderr.splitlines()[1:]

    assert progress
    assert [
        line
        for line in progress
        if not re.match(r"knapsack-\S+: \d+/10 calls, best |To follow|The (sandbox|sweep can spend)", line)
    ] == []
    assert len(re.findall(r"^knapsack-\S+ +finished +10 ", job.launched.stdout, re.MULTILINE)) == 4
    assert re.search(rf"autoresearch.bench ui outputs/{job.sweep.name}", job.launched.stdout)
    for printed in job.launched.stdout, job.launched.stderr:
        assert re.search(rf"autoresearch.bench view outputs/{job.sweep.name}", printed)
    assert "Model slots (12) were" in job.launched.stdout
    assert re.search(
        r"^random: \d+ of 20 trials failed\n.*\n +\d+ +\w+ +knapsack-random", job.launched.stdout, re.M
    )


def test_no_file_holds_the_key_and_home_stays_empty(job):
    files = [path for path in job.root.rglob("*") if path.is_file()]

    assert len(files) > 20
    assert holders_of_a_secret(job.root, KEY) == []
    assert [path for path in files if job.root / "home" in path.parents] == []


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_nothing_but_loopback_is_listened_on_or_contacted(job):
    text = job.trace.read_text()
    found = re.findall(r'inet_addr\("([^"]+)"\)|inet_pton\(AF_INET6, "([^"]+)"', text)
    addresses = {ipaddress.ip_address((v4 or v6).removeprefix("::ffff:")) for v4, v6 in found}

    assert f"htons({job.server.port})" in text
    assert "bind(" in text
    assert {address for address in addresses if not address.is_loopback} == set()
