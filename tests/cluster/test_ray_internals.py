"""Each test fails if Ray changes something that `ray_internals` relies on. Run them to admit a new Ray."""

import asyncio
import inspect
import ipaddress
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import ray
from ray._common.usage import usage_lib
from ray._private import ray_constants, services, worker
from ray.autoscaler.v2.sdk import get_cluster_status

from autoresearch_bench.cluster import ray_internals
from autoresearch_bench.cluster.evaluation_pool import EvaluationPool
from autoresearch_bench.cluster.session import RaySession
from autoresearch_bench.config.settings import ClusterConfig
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.processes import is_alive, wait_until

pytestmark = pytest.mark.sweeps

# Runs in every Python process of the private Ray. It also stops a Ray that would call out,
# and fails the first start halfway, as a busy machine can.
AUDIT = """
import os, sys

def note(line):
    with open({log!r}, "a") as log:
        print(line, file=log)

def audit(event, arguments):
    if event == "subprocess.Popen" and "monitor.py" in str(arguments[1]) and not os.path.exists({failed!r}):
        open({failed!r}, "w").close()
        raise Exception("The current node timed out during startup.")
    if event == "open" and str(arguments[0]).endswith("ray_bootstrap_config.yaml") and arguments[1] == "r":
        note(f"read {{arguments[0]}}")
    if event == "http.client.connect" and arguments[1] not in ("127.0.0.1", "localhost", "::1"):
        note(f"contacted {{arguments[1]}}")
        raise OSError("refused by the test")

sys.addaudithook(audit)
"""


@pytest.fixture(scope="module")
def private_ray(tmp_path_factory):
    """Started by a process that has imported Ray already, as a notebook may have."""
    site, folder = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("working")
    (log := site / "log").touch()
    (site / "sitecustomize.py").write_text(AUDIT.format(log=str(log), failed=str(site / "failed")))
    session = RaySession(ClusterConfig(cpus=1))
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(site))
            patch.chdir(folder)
            session.start()
            asyncio.run(session.connected())
        yield SimpleNamespace(log=log, failed=site / "failed", folder=folder)
    finally:
        session.close()


def in_a_worker(function):
    return ray.get(ray.remote(function).remote())


def test_the_bootstrap_file_stops_the_cloud_lookup(tmp_path, monkeypatch):
    lookups = []
    monkeypatch.setattr(usage_lib, "get_cloud_from_metadata_requests", lambda: lookups.append("asked"))
    file = str(tmp_path / "ray_bootstrap_config.yaml")

    usage_lib.get_cluster_config_to_report(file)
    assert lookups == ["asked"]

    ray_internals.prevent_cloud_lookup(tmp_path)
    usage_lib.get_cluster_config_to_report(file)
    assert lookups == ["asked"]


def test_rays_home_has_the_bootstrap_file(private_ray):
    assert Path(in_a_worker(lambda: os.environ["HOME"]), "ray_bootstrap_config.yaml").read_text() == "{}"


def test_the_unused_services_are_not_started_and_nothing_looks_for_a_cloud(private_ray):
    head = psutil.Process(in_a_worker(lambda: os.getppid())).parent()
    programs = {Path(word).name for service in head.children() for word in service.cmdline()[:3]}

    assert {"gcs_server", "raylet", "monitor.py"} <= programs
    assert not programs & {"dashboard.py", "log_monitor.py"}
    assert private_ray.log.read_text() == ""


def test_a_driver_that_has_imported_ray_looks_up_no_route(monkeypatch):
    monkeypatch.setattr(worker, "_global_node", None)
    monkeypatch.setattr(ray_constants, "ENABLE_RAY_CLUSTER", True)
    monkeypatch.setattr(services, "node_ip_address_from_perspective", lambda _: "by route")

    with ray_internals.driver_on_loopback():
        assert ipaddress.ip_address(services.get_node_ip_address()).is_loopback
    assert services.get_node_ip_address() == "by route"


def test_a_process_that_has_imported_ray_can_still_turn_tokens_on():
    code = """
        import os
        from ray._raylet import AuthenticationMode, get_authentication_mode
        from autoresearch_bench.cluster import ray_internals

        assert get_authentication_mode() == AuthenticationMode.DISABLED
        os.environ["RAY_AUTH_MODE"] = "token"
        ray_internals.reread_variables()
        assert get_authentication_mode() == AuthenticationMode.TOKEN
    """
    without_tokens = {**os.environ, "RAY_AUTH_MODE": "disabled"}
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], env=without_tokens, check=True)


def test_the_driver_and_every_process_of_ray_listen_on_loopback(private_ray):
    raylet = psutil.Process(in_a_worker(lambda: os.getppid()))
    head = raylet.parent()

    listening = {
        (process, link.laddr.ip.removeprefix("::ffff:"))
        for process in [psutil.Process(), *head.children(recursive=True)]
        for link in process.net_connections()
        if link.status == psutil.CONN_LISTEN
    }

    assert {psutil.Process(), raylet} <= {process for process, _ in listening}
    assert [host for _, host in listening if not ipaddress.ip_address(host).is_loopback] == []


def test_a_start_that_timed_out_is_made_again_and_leaves_nothing_running(private_ray):
    group = in_a_worker(lambda: os.getsid(0))
    heads = [process for process in psutil.process_iter(["name"]) if process.info["name"] == "gcs_server"]

    assert private_ray.failed.exists()
    assert sum(is_alive(head) and os.getsid(head.pid) == group for head in heads) == 1
    assert "timed out during startup" in inspect.getsource(ray._private.node.Node.__init__)


def test_rays_reports_to_the_driver_are_not_printed(private_ray, capsys):
    worker.print_to_stdstream({"lines": ["Raylet is terminated."], "pid": "raylet", "is_err": False}, False)

    assert capsys.readouterr().out == ""


def test_a_submitted_job_is_known_by_the_variables_that_ray_gives_it(monkeypatch):
    monkeypatch.setenv(ray_constants.RAY_ADDRESS_ENVIRONMENT_VARIABLE, "10.0.0.1:6379")
    assert ray_internals.cluster_of_this_job() is None

    monkeypatch.setenv(worker.RAY_JOB_CONFIG_JSON_ENV_VAR, "{}")
    assert ray_internals.cluster_of_this_job() == "10.0.0.1:6379"


def test_an_autoscaler_is_shown_the_node_that_a_sweep_lacks_until_the_sweep_ends(private_ray):
    def demand():
        asked = get_cluster_status(ray.get_runtime_context().gcs_address).resource_demands
        return [(b.bundle, b.count) for each in asked.ray_task_actor_demand for b in each.bundles_by_count]

    async def wait_for_a_node():
        [spec] = make_plan(expand(["model=vllm", "model.name=m", "problem.cpus=8"], multirun=False)).runs
        pool = EvaluationPool(spec.config, private=False)
        pool.add(spec.problem)
        waiting = asyncio.create_task(pool.ready())
        await asyncio.to_thread(wait_until, lambda: demand() == [({"CPU": 8}, 1)], "it is asked for", 100)
        waiting.cancel()
        pool.close()

    asyncio.run(wait_for_a_node())
    wait_until(lambda: not demand(), "the demand is gone", 100)


def test_workers_do_not_import_from_the_working_folder(private_ray):
    assert str(private_ray.folder) not in in_a_worker(lambda: sys.path)


def test_workers_run_at_our_priority(private_ray):
    assert in_a_worker(lambda: os.nice(0)) == os.nice(0)


def test_the_raylet_is_given_its_settings_and_knows_their_names(private_ray):
    raylet = psutil.Process(in_a_worker(lambda: os.getppid()))
    program = Path(raylet.exe()).read_bytes()
    names = [variable.removeprefix("RAY_") for variable in ray_internals.PRIVATE_VARIABLES]

    assert ray_internals.PRIVATE_VARIABLES.items() <= raylet.environ().items()
    assert [name for name in names if program.find(f"{name}\0".encode()) < 0] == []


def test_workers_have_usage_reports_and_two_of_rays_hooks_turned_off(private_ray):
    def settings():
        return {
            "usage reports": usage_lib.usage_stats_enabled(),
            "their address": usage_lib._usage_stats_report_url(),
            "uv's hook": ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV,
            "the signal handler": not ray_constants.RAY_DISABLE_FAILURE_SIGNAL_HANDLER,
        }

    assert [name for name, on in in_a_worker(settings).items() if on] == []


def test_a_private_ray_is_offered_the_cores_of_the_affinity():
    script = """
        import asyncio, os
        from autoresearch_bench.cluster.session import RaySession
        from autoresearch_bench.config import ClusterConfig
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        session = RaySession(ClusterConfig())
        session.start()
        asyncio.run(session.connected())
        import ray
        print(ray.cluster_resources()["CPU"])
        session.close()
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(script)], capture_output=True, text=True)
    assert done.stdout.split() == ["1.0"], done.stderr
