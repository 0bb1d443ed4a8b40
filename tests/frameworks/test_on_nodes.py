"""Frameworks on a head and two workers. These are separate hosts where namespaces are allowed."""

import json
import sys
import time
from pathlib import Path

import pytest

from autoresearch_bench.runtime import cache_folder
from tests.support.agents import AGENTS
from tests.support.commands import write_command
from tests.support.processes import COMMAND, Launched, bench
from tests.support.ray_nodes import Cluster
from tests.support.toy import journal_of, results_of, write_toy
from tests.support.wheels import write_wheel

pytestmark = pytest.mark.frameworks

# While the file exists, it holds back its answer in each conversation that has reached a score of 3.
SERVER = """\
import asyncio, json, os, re, sys, time
from tests.support.agents import Climber, is_tool_check
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import returning

climber = Climber()

async def script(request):
    text = json.dumps(request.messages)
    is_held = bool(re.search(r"(best|score:) 3\\b", text))
    if not is_tool_check(request):
        os.write(1, b"held request\\n" if is_held else b"request\\n")
    while is_held and os.path.exists(sys.argv[1]):
        await asyncio.sleep(0.05)
    best = re.search(r"my best (\\d+)", text)
    return returning(int(best[1]) + 1) if best else climber(request)

with ScriptedServer(script) as server:
    print(*server.overrides, flush=True)
    time.sleep(900)
"""
# An odd seed never repeats its requests, so it can go on only from the folder that was copied back.
SEARCH = """
    import tiny
    state, seed = Path("state/best"), int(os.environ["AUTORESEARCH_SEED"])
    state.parent.mkdir(exist_ok=True)
    best = int(state.read_text()) if state.exists() else 0
    while True:
        print(tiny.NAME, best)
        _, fitness = step(f"{time.time() * (seed % 2)} in {os.getcwd()} my best {best}")
        state.write_text(str(best := int(fitness)))
"""


class Sweep:
    """A head, where the driver and the model run, and workers of two cores that cannot see its files."""

    def __init__(self, cluster, tmp_path, cache=None, head_cpus=0, workers=2):
        self._cluster, self._folder, self._hold = cluster, tmp_path, tmp_path / "hold"
        self._hold.touch()
        hide = ["unshare", "--mount", "sh", "-c", f'mount -t tmpfs none "{tmp_path}" && exec "$@"', "sh"]
        own = {"XDG_CACHE_HOME": str(cache or tmp_path / "cache"), "TMPDIR": str(tmp_path)}
        cluster.add_node(cpus=head_cpus)
        options = ["--memory=8000000000"]
        self.workers = [
            cluster.add_node(cpus=2, options=options, env=own, wrapper=hide * cluster.isolated)
            for _ in range(workers)
        ]
        command = [*cluster.beside_head(), sys.executable, "-c", SERVER, self._hold]
        self.server = cluster.enter_context(Launched(command, cwd=Path(__file__).parents[2]))
        self.server.wait_until(lambda: "\n" in self.server.stdout, "the server listens")

    def launch(self, *settings):
        cluster, model = self._cluster, self.server.stdout.splitlines()[0].split()
        shared = [f"cluster.address={cluster.address}", "sweep_name=s", "evaluation.rechecks=0"]
        command = [*cluster.beside_head(), *COMMAND, "run", "-m", *model, *shared, *settings]
        env = cluster.env | {"XDG_CACHE_HOME": str(cache_folder().parent)}
        return Launched([*command, *write_toy(self._folder / "toy")], cwd=self._folder, env=env)

    def kill_a_worker_and_answer(self):
        max(self.workers, key=lambda worker: len(worker.named("ray::HostedActor"))).__exit__()
        self._hold.unlink()

    def count(self, line):
        return self.server.stdout.count(f"{line}\n")


def nodes_of(run):
    return [start["node"] for start in journal_of(run, "command_start")]


def test_commands_go_on_elsewhere_by_replay_or_from_their_copied_folders(tmp_path, outputs):
    fork = write_wheel(tmp_path, "tiny", "1.0", "NAME = 'from the fork'")
    settings = [*write_command(tmp_path, SEARCH), f"sampler.requirements='tiny @ {fork.as_uri()}'"]
    settings += ["sampler.checkpoints=true", "sampler.grace_s=1", "budget.calls=6", "seed=0,1,2,3"]
    runs = [outputs / "s" / f"toy-command-seed{seed}" for seed in range(4)]

    def are_copied():
        states = [run / "workspace/state/best" for run in runs]
        return all(state.exists() and state.read_text() == "3" for state in states)

    with Cluster() as cluster:
        sweep = Sweep(cluster, tmp_path)
        with sweep.launch(*settings) as job:
            job.wait_until(lambda: sweep.count("held request") == 4 and are_copied(), "all four wait")
            # Ray renews its status every few seconds.
            job.wait_until(lambda: "1.0/4.0 CPU" in cluster.status(), "the cores are reserved")
            assert "4.00GiB/" in cluster.status()
            sweep.kill_a_worker_and_answer()
            assert job.wait() == 0, job.stderr
        assert "go on elsewhere" in job.stderr and "Traceback" not in job.stderr
        assert sweep.count("request") == 4 * 6

    assert sorted(len(set(nodes_of(run))) for run in runs) == [1, 1, 2, 2]
    for seed, run in enumerate(runs):
        result = json.loads((run / "result.json").read_text())
        # From a checkpoint, such a command has no way to ask for the reply that came after it.
        from_checkpoint = seed % 2 and len(nodes_of(run)) == 2
        assert (result["ended_by"], result["best_score"]) == ("calls", 6 - from_checkpoint)
        assert result["framework"]["checkpoint_resumes"] == from_checkpoint
        assert (run / "workspace/state/best").read_text() == str(6 - from_checkpoint)
        assert (run / "command.log").read_text().endswith(f"from the fork {6 - from_checkpoint}\n")


def test_real_agents_go_on_in_their_conversations_on_another_node(tmp_path, outputs):
    bench("frameworks", "install", *AGENTS)  # The nodes have no route to a package index.
    settings = [f"sampler={','.join(AGENTS)}", "model.max_tokens=8000", "budget.calls=8"]

    with Cluster() as cluster:
        sweep = Sweep(cluster, tmp_path, cache=cache_folder().parent)
        with sweep.launch(*settings, "cluster.agent_cpus=0.3") as job:
            job.wait_until(lambda: sweep.count("held request") == 3, "all three wait")
            time.sleep(
                6
            )  # An agent writes its conversation down in its own time, and it is copied after that.
            sweep.kill_a_worker_and_answer()
            assert job.wait() == 0, job.stderr
        assert sweep.count("request") == 3 * 8

    results = results_of(outputs / "s")
    assert sorted(len(set(nodes_of(outputs / "s" / name))) for name in results) == [1, 2, 2]
    # One that began anew would reach 4 at most. opencode spends a call on a title.
    assert all(each["ended_by"] == "calls" and each["best_score"] >= 6 for each in results.values())


def test_runs_wait_their_turn_on_one_small_node_and_one_that_differs_is_left_out(tmp_path, outputs):
    (data := tmp_path / "data").mkdir()
    settings = [
        *write_command(tmp_path, "step('my best 0'), step('my best 1')"),
        f"sampler.readable='{data}'",
    ]
    settings += ["sampler.agent=true", "sampler.grace_s=0.2", "budget.calls=2", "seed=0,1,2"]

    with Cluster() as cluster:
        if not cluster.isolated:
            pytest.skip("the worker would see the driver's files")
        sweep = Sweep(cluster, tmp_path, head_cpus=2, workers=1)
        with sweep.launch(*settings) as job:
            assert job.wait() == 0, job.stderr

    assert f"It lacks {data}, which `sampler.readable` names. That node is left out." in job.stderr
    results = results_of(outputs / "s")
    assert [result["best_score"] for result in results.values()] == [2, 2, 2]
    assert len({node for name in results for node in nodes_of(outputs / "s" / name)}) == 1
