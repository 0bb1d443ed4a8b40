"""A head and workers. They are separate hosts where namespaces are allowed, and on loopback otherwise."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

import autoresearch_bench
from tests.support import wheels
from tests.support.one_run import Engine
from tests.support.processes import COMMAND, Launched, bench
from tests.support.ray_nodes import Cluster, dying_workers, free_port
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import EVALUATOR, climbing, journal_of, result_of, trials_of, write_toy

pytestmark = pytest.mark.sweeps

SLOW_EVALUATOR = """\
import time
from helper import OFFSET

def evaluate(output):
    time.sleep(0.15)
    return {"score": output + OFFSET + float(open("data.txt").read()), "valid": True}
"""
# It answers slowly while a file exists, so that the test decides when the sweep may end.
SERVER = """\
import os, sys, time
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing

def script(request):
    print("request", flush=True)
    answer = climbing(request)
    answer.delay_s = 2 * os.path.exists(sys.argv[1])
    return answer

with ScriptedServer(script) as server:
    print(*server.overrides, flush=True)
    time.sleep(900)
"""


@pytest.fixture
def cluster():
    with Cluster() as cluster:
        yield cluster


def older_install(folder):
    older = shutil.copytree(Path(autoresearch_bench.__file__).parent, folder / "autoresearch_bench")
    with (older / "__init__.py").open("a") as file:
        file.write('__version__ = "0.0.1"\n')
    return {"PYTHONPATH": str(folder)}


def nodes_used(run):
    outcomes = journal_of(run, "outcome") if (run / "journal.jsonl").exists() else []
    return {outcome["evaluation"]["node"] for outcome in outcomes} - {None}


def serve(cluster, slowly):
    """The server, on the head's machine, and the command that launches a sweep there."""
    command = [*cluster.beside_head(), sys.executable, "-c", SERVER, slowly]
    server = cluster.enter_context(Launched(command, cwd=Path(__file__).parents[2]))
    server.wait_until(lambda: "\n" in server.stdout, "the server listens")
    return server, [
        *cluster.beside_head(),
        *COMMAND,
        "run",
        *server.stdout.split(),
        f"cluster.address={cluster.address}",
    ]


def test_every_node_evaluates_and_losing_one_changes_no_trial(cluster, tmp_path, outputs):
    toy = write_toy(tmp_path / "toy", evaluator=SLOW_EVALUATOR)
    (tmp_path / "toy" / "helper.py").write_text("OFFSET = 100\n")
    (tmp_path / "toy" / "data.txt").write_text("0.5".ljust(200_000))  # Too large to go with each task.
    # The workers cannot see the problem's folder, so its files must travel.
    hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none "{tmp_path}" && exec "$@"', "sh"]
    search = [*toy, "sampler=iterative", "sampler.samples_per_step=4", "budget.calls=160"]
    run = outputs / "s" / "toy-iterative-seed0"
    (slowly := tmp_path / "slowly").touch()

    cluster.add_node()
    doomed = cluster.add_node(wrapper=hide * cluster.isolated)
    _, launch = serve(cluster, slowly)
    with Launched([*launch, *search, "sweep_name=s"], cwd=tmp_path, env=cluster.env) as job:
        job.wait_until(lambda: len(nodes_used(run)) == 2, "two nodes have evaluated")
        cluster.add_node(wrapper=hide * cluster.isolated)
        # A second sweep comes and goes on the same cluster, as if from `ray job submit`.
        submitted = {"RAY_JOB_CONFIG_JSON_ENV_VAR": "{}", "RAY_ADDRESS": cluster.address}
        command = [*launch[:-1], "budget.calls=2", "sweep_name=visit", *toy]
        with Launched(command, cwd=tmp_path, env=cluster.env | submitted) as visitor:
            assert visitor.wait() == 0, visitor.stderr
        job.wait_until(lambda: len(nodes_used(run)) == 3, "the late node has evaluated")
        job.wait_until(lambda: doomed.named("ray::evaluate_batch"), "the doomed node is at work")
        doomed.__exit__()
        slowly.unlink()
        assert job.wait() == 0, job.stderr

    engine = Engine()
    (tmp_path / "toy" / "evaluator.py").write_text(SLOW_EVALUATOR.replace("0.15", "0"))
    with ScriptedServer(climbing) as alone:
        reference = engine.run(tmp_path / "alone", *alone.overrides, *search)
    engine.close()
    assert trials_of(result_of(run)) == trials_of(result_of(reference.journal.directory))
    assert result_of(run)["initial_score"] == 100.5
    assert nodes_used(outputs / "visit" / "toy-random-seed0") <= nodes_used(run)


def test_a_node_that_differs_is_named_before_any_call(cluster, tmp_path, outputs):
    def site_with(version):
        (info := tmp_path / version / f"solver-{version}.dist-info").mkdir(parents=True)
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: solver\nVersion: {version}\n")
        return {"PYTHONPATH": str(tmp_path / version)}

    def refusal(*overrides, **env):
        with Launched([*launch, *overrides], cwd=tmp_path, env={**cluster.env, **env}) as job:
            assert job.wait() == 2, job.stderr
        [message] = job.stderr.splitlines()
        return message

    toy = write_toy(tmp_path / "toy", spec="evaluator_dependencies: [solver]\n")
    cluster.add_node(env=site_with("1.0"), options=['--resources={"new": 1}'])
    cluster.add_node(env=site_with("2.0"), options=['--resources={"new": 1}'])
    cluster.add_node(env=older_install(tmp_path / "old"))
    server, launch = serve(cluster, tmp_path / "absent")

    assert "has autoresearch-bench 0.0.1" in refusal()
    assert re.search(
        r"Node \S+ has solver [12].0, and node \S+ has [12].0", refusal(*toy, "++problem.resources.new=1")
    )
    assert "RAY_AUTH_TOKEN" in refusal(RAY_AUTH_TOKEN="0" * 64)
    assert "request" not in server.stdout


def test_a_late_node_that_differs_is_left_out_and_losing_the_rest_stops_the_sweep(cluster, tmp_path, outputs):
    (slowly := tmp_path / "slowly").touch()
    head, only = cluster.add_node(cpus=0), cluster.add_node()
    server, launch = serve(cluster, slowly)
    launch += [*write_toy(tmp_path / "toy"), "sampler.width=1", "budget.calls=999", "sweep_name=s"]

    with Launched([*launch, "cluster.startup_s=15"], cwd=tmp_path, env=cluster.env) as job:
        job.wait_until(lambda: "request" in server.stdout, "the search has begun")
        cluster.add_node(env=older_install(tmp_path / "old"))
        job.wait_until(lambda: "That node is left out" in job.stderr, "the late node is named")
        only.__exit__()
        assert job.wait() == 1
    assert "No node has what an evaluation of toy needs" in job.stderr
    result = result_of(outputs / "s" / "toy-random-seed0")
    assert result["status"] == "failed"
    assert {step["outcome"] for step in result["steps"]} <= {"scored", "no_code"}
    assert head.process.poll() is None


@pytest.mark.skipif(not os.environ.get("AUTORESEARCH_AUTOSCALER"), reason="opt-in: it takes most of a minute")
def test_rays_autoscaler_grows_the_cluster_and_a_killed_sweep_asks_no_more(cluster, tmp_path, outputs):
    if not cluster.isolated:
        pytest.skip("the autoscaler's nodes would listen on this machine's outside address")
    head = cluster.add_autoscaling_head(max_workers=2)
    _, launch = serve(cluster, tmp_path / "absent")
    toy = write_toy(
        tmp_path / "toy",
        evaluator=EVALUATOR.replace("    return", "    import time; time.sleep(1)\n    return"),
    )

    with Launched([*launch, *toy, "budget.calls=999"], cwd=tmp_path, env=cluster.env) as job:
        job.wait_until(lambda: "2.0/2.0 CPU" in cluster.status(), "two nodes were started and evaluate")
        job.wait_until(lambda: "pending tasks" in cluster.status(), "it asks for a third")
    head.wait_until(lambda: "pending tasks" not in cluster.status(), "the demand is gone")

    assert job.stdout == ""


def test_a_cluster_whose_workers_cannot_start_is_an_error_within_the_deadline(cluster, tmp_path, outputs):
    cluster.add_node(env=dying_workers(tmp_path / "site"))
    server, launch = serve(cluster, tmp_path / "absent")

    with Launched([*launch, "cluster.startup_s=5"], cwd=tmp_path, env=cluster.env) as job:
        assert job.wait() == 1
        job.assert_no_process_is_left()
    assert "cluster.startup_s=5" in job.stderr
    assert "request" not in server.stdout


@pytest.mark.parametrize(
    ("address", "cause"), [("127.0.0.1:{port}", "No Ray cluster answers"), ("head", "host:port")]
)
def test_a_wrong_address_is_named(tmp_path, outputs, address, cause):
    with ScriptedServer() as server:
        arguments = [*server.overrides, f"cluster.address={address.format(port=free_port())}"]
        assert cause in bench("run", *arguments, cwd=tmp_path, status=2).stderr


@wheels.needs_own_settings
def test_each_node_builds_the_drivers_versions_or_is_named_before_any_call(cluster, tmp_path, outputs):
    def machine(name, *versions):
        (tmp_path / name / "index").mkdir(parents=True)
        for version in versions:
            wheels.write_wheel(tmp_path / name / "index", "tiny", version, f"VALUE = {version}")
        index = {"UV_FIND_LINKS": str(tmp_path / name / "index"), "UV_OFFLINE": "1"}
        return {"XDG_CACHE_HOME": str(tmp_path / name), **index}

    toy = write_toy(
        tmp_path / "toy", initial="import tiny\nsolve = lambda: tiny.VALUE", spec="requirements: tiny"
    )
    driver = {**cluster.env, **machine("driver", 1)}
    cluster.add_node(env=machine("newer", 1, 2))
    cluster.add_node(env=(offline := machine("offline")))
    server, launch = serve(cluster, tmp_path / "absent")
    launch += [*toy, "budget.calls=2"]

    with Launched(launch, cwd=tmp_path, env=driver) as job:
        assert job.wait() == 2 and "cannot be built on node" in job.stderr, job.stderr
    assert "request" not in server.stdout

    [lock] = tmp_path.glob("driver/*/problems/*/lock.json")
    bench("problems", "install", lock, env=offline | {"UV_FIND_LINKS": driver["UV_FIND_LINKS"]})
    with Launched([*launch, "sweep_name=s"], cwd=tmp_path, env=driver) as job:
        assert job.wait() == 0, job.stderr
    result = result_of(outputs / "s" / "toy-random-seed0")
    assert (result["initial_score"], result["packages"]) == (1, {"tiny": "1"})
