"""Evaluation on the private Ray: resources, and workers and actors that die."""

import sys
from contextlib import suppress
from itertools import pairwise

import psutil
import pytest

from tests.support.processes import COMMAND, Launched, bench, is_alive
from tests.support.scripted_server import Answer, ScriptedServer, fenced
from tests.support.toy import journal_of, result_of, returning, write_toy

pytestmark = pytest.mark.sweeps

TIMED = """\
import os, time

def solve():  # {tag}
    start = time.time()
    time.sleep(0.3)
    names = ("CUDA_VISIBLE_DEVICES", "OMP_NUM_THREADS", "GRANTED", "WITHHELD", "RAY_AUTH_TOKEN")
    return {{"start": start, "end": time.time(), **{{name: os.environ.get(name) for name in names}}}}
"""
REPORTING = "def evaluate(output):\n    return {'score': 1, 'valid': True, 'metrics': output}\n"


def test_a_heavy_problem_gets_its_resources_to_itself(tmp_path, outputs):
    toy = write_toy(tmp_path / "toy", initial=TIMED.format(tag=""), evaluator=REPORTING)
    wanted = ["problem.cpus=2", "problem.gpus=1", "++problem.resources.licence=1", "problem.env=GRANTED"]
    offered = ["cluster.cpus=4", "cluster.gpus=2", "++cluster.resources.licence=1"]
    with ScriptedServer(lambda request: Answer(fenced(TIMED.format(tag=request["seed"])))) as server:
        arguments = ["run", *server.overrides, *toy, *wanted, "budget.calls=4", "sweep_name=s"]
        refused = bench(*arguments, cwd=tmp_path, status=2)
        bench(*arguments, *offered, cwd=tmp_path, env={"GRANTED": "yes", "WITHHELD": "yes"})

    assert "needs (2 CPU, 1 GPU, 1 licence)" in refused.stderr
    seen = [step["metrics"] for step in result_of(outputs / "s" / "toy-random-seed0")["steps"]]
    seen.sort(key=lambda metrics: metrics["start"])
    assert len(seen) == len(server.requests) == 4
    assert all(earlier["end"] <= later["start"] for earlier, later in pairwise(seen))
    for metrics in seen:
        assert metrics["CUDA_VISIBLE_DEVICES"] in ("0", "1")
        assert (metrics["OMP_NUM_THREADS"], metrics["GRANTED"]) == ("2", "yes")
        assert metrics["WITHHELD"] is metrics["RAY_AUTH_TOKEN"] is None


def test_a_run_with_a_chain_of_steps_ahead_is_evaluated_before_independent_samples(tmp_path, outputs):
    toy = write_toy(tmp_path / "toy", initial=TIMED.format(tag=""), evaluator=REPORTING)
    settings = ["sampler=random,aide", "budget.calls=12", "evaluation.max_workers=1", "sweep_name=s"]
    with ScriptedServer(lambda request: Answer(fenced(TIMED.format(tag=request["seed"])))) as server:
        bench("run", "-m", *server.overrides, *toy, *settings, cwd=tmp_path)

    samples, chain = (
        [step["metrics"]["start"] for step in result_of(outputs / "s" / f"toy-{name}-seed0")["steps"]]
        for name in ("random", "aide")
    )
    # All the samples are waiting before the chain's third step is asked for.
    assert chain[2] < max(samples)


def test_lost_actors_and_workers_cost_retries_and_a_candidate_that_kills_its_worker_is_given_up(
    tmp_path, outputs
):
    # No candidate can reach its worker, so the test kills the worker of the one that names itself.
    poison = (
        "import ctypes, time\ndef solve():\n    ctypes.CDLL(None).prctl(15, b'poison')\n    time.sleep(600)"
    )
    answers = [returning(9, delay_s=600), Answer(fenced(poison)), returning(3)]

    def kill_the_poisoned_worker():
        for worker in job.named("ray::evaluate_batch"):
            with suppress(psutil.Error):
                if any(is_alive(child) and child.name() == "poison" for child in worker.children(True)):
                    worker.kill()
                    killed.add(worker)
        return "finished" in job.stderr

    killed = set()
    with ScriptedServer(lambda _: answers.pop(0)) as server:
        settings = ["budget.calls=2", "model.max_concurrency=1", "model.max_retries=0", "model.outage_s=0"]
        settings += ["evaluation.timeout_s=900", "sweep_name=s"]
        with Launched(
            [*COMMAND, "run", *server.overrides, *write_toy(tmp_path / "toy"), *settings], cwd=tmp_path
        ) as job:
            job.wait_until(lambda: server.requests, "the first request is under way")
            [actor] = job.named("ray::ClientActor")
            actor.kill()
            job.wait_until(kill_the_poisoned_worker, "the run has finished")
            assert job.wait() == 0
            job.assert_no_process_is_left()

    run = outputs / "s" / "toy-random-seed0"
    assert server.requests[0] == server.requests[1]
    assert len(journal_of(run, "reply")) == 2
    assert len(killed) == 4
    assert [(step["outcome"], step["score"], step["error"]) for step in result_of(run)["steps"]] == [
        ("crashed", None, "It took its worker down 4 times."),
        ("scored", 3, None),
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="needs seccomp to take a guard away")
def test_a_missing_guard_needs_consent_and_is_then_said_once(tmp_path, outputs):
    without_landlock = (
        "import os, sys; from autoresearch_bench.sandbox.inside.linux import seccomp\n"
        "seccomp.install([seccomp.Rule(name, 38) for name in ('landlock_create_ruleset', 'unshare')])\n"
        "os.execv(sys.argv[1], sys.argv[1:])"
    )
    with ScriptedServer() as server:
        launch = [sys.executable, "-c", without_landlock, *COMMAND, "run", "-m", *server.overrides]
        launch += ["seed=0,1", "budget.calls=1", "sweep_name=s"]
        with Launched(launch, cwd=tmp_path) as unasked:
            assert (unasked.wait(), server.requests) == (2, [])
        launch += ["evaluation.allow_unconfined=true"]
        with Launched([*launch, "evaluation.require_confinement=true"], cwd=tmp_path) as strict:
            assert (strict.wait(), server.requests) == (2, [])
        with Launched(launch, cwd=tmp_path) as lenient:
            assert lenient.wait() == 0

    assert "evaluation.allow_unconfined=true" in unasked.stderr
    assert "the sandbox lacks: files" in strict.stderr
    assert lenient.stderr.count("The sandbox lacks: files") == 1
    assert "files" not in result_of(outputs / "s" / "knapsack-random-seed0")["guards"]
