"""What passes between the driver and a framework's node. test_on_nodes.py has the same on real nodes."""

import pickle
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from autoresearch_bench.cluster.hosted_actor import HostedActor
from autoresearch_bench.core import ActorLost, BenchError
from autoresearch_bench.frameworks import Command
from autoresearch_bench.frameworks.node_runner import Installation
from tests.support.commands import write_command
from tests.support.toy import climbing, result_of, trials_of, write_toy
from tests.support.wheels import write_wheel


class RecordedNodes:
    """Holds actors in this process, keeps all that is sent to them, and loses them at some calls."""

    def __init__(self, is_lost=lambda method: False):
        self.sent, self._is_lost = b"", is_lost

    @asynccontextmanager
    async def actor(self, kind, wanted, prepare):
        self._actor, self._alive = HostedActor(), True
        await self._actor.create(pickle.dumps(kind))
        await prepare(self)
        try:
            yield self, "there"
        finally:
            for method in "close", "remove_folder":
                await self._actor.call(pickle.dumps((method, ())))

    def __getattr__(self, method):
        async def call(*arguments):
            self._alive &= not self._is_lost(method)
            if not self._alive:
                raise ActorLost("The node was lost.")
            self.sent += (message := pickle.dumps((method, arguments)))
            return pickle.loads(await self._actor.call(message))

        return call


@pytest.fixture
def go_on(engine, server, tmp_path):
    def go_on(nodes, *overrides, name="sweep"):
        settings = [*write_toy(tmp_path / "toy"), *write_command(tmp_path, "climb()"), "budget.calls=4"]
        settings += ["sampler.grace_s=1", "evaluation.rechecks=0", *overrides]
        engine.run(tmp_path / name, *server.overrides, *settings, nodes=nodes)
        return result_of(tmp_path / name / "run")

    server.script = climbing
    return go_on


def test_a_node_gets_neither_the_key_nor_the_servers_address(go_on, server):
    result = go_on(nodes := RecordedNodes(), "model.api_key=made-up-key-1234")

    assert result["ended_by"] == "calls" and b"def solve" in nodes.sent
    assert b"made-up-key-1234" not in nodes.sent and server.url.encode() not in nodes.sent


def test_a_run_whose_node_is_lost_before_an_answer_is_the_run_that_was_not_disturbed(go_on, server):
    answers = iter(range(1000))

    result = go_on(RecordedNodes(lambda method: method == "answer" and next(answers) == 3))

    assert len(server.requests) == 4 and trials_of(result) == trials_of(go_on(None, name="calm"))


def test_a_run_that_keeps_losing_its_actor_fails(go_on):
    result = go_on(RecordedNodes(lambda method: method == "make_folder"))

    assert result["status"] == "failed" and "lost its actor 4 times" in result["error"]


def test_a_node_that_differs_from_the_driver_says_how(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    fork = write_wheel(tmp_path, "tiny", "1.0", "")
    command = Command(command="true", requirements=f"tiny @ {fork.as_uri()}", readable=str(fork))
    installed = Installation.of(command.with_forks_built(), code_hash="another")

    with pytest.raises(BenchError, match=r"The code in its \S+ differs"):
        installed.repeat_here()
    with pytest.raises(BenchError, match="Its autoresearch-bench differs"):
        replace(installed, own_hash="older").repeat_here()
    fork.unlink()
    with pytest.raises(BenchError, match=r"It lacks \S+\.whl"):
        installed.repeat_here()
