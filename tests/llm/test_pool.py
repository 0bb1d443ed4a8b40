import asyncio
import time
from email.utils import formatdate

import pytest

from autoresearch_bench.core.errors import BenchError, InfrastructureError
from tests.support.model_pool import complete, connect, pool_for
from tests.support.ray_nodes import free_port
from tests.support.scripted_server import Answer, ScriptedServer, is_probe, refusal


def in_turn(*answers):
    queue = list(answers)
    return lambda _: queue.pop(0) if len(queue) > 1 else queue[0]


def test_the_cap_holds_and_is_reached():
    with ScriptedServer(lambda _: Answer("hi", delay_s=0.1)) as server:
        assert len(complete(server.url, count=12, max_concurrency=3)) == 12
    assert server.most_in_flight == 3


def test_waiting_requests_go_by_priority_and_unwanted_ones_are_never_sent():
    async def main(url):
        async with pool_for(url, max_concurrency=1) as pool:
            asked = [pool.ask(0), pool.ask(1, 5), pool.ask(2, 1), pool.ask(3, 0, lambda: False)]
            return await asyncio.gather(*asked)

    with ScriptedServer(lambda _: Answer("hi")) as server:
        assert asyncio.run(main(server.url))[3] is None
    assert [request["seed"] for request in server.requests] == [0, 2, 1]


@pytest.mark.parametrize(
    "fault",
    [
        refusal(429, "slow down"),
        refusal(503, "loading"),
        Answer(drop=True),
        Answer(body=b"<html>a proxy's page</html>"),
        Answer(body={"choices": []}),
        Answer("half", finish_reason="abort"),
        Answer("late", delay_s=30),
    ],
    ids=["429", "503", "dropped", "html", "no choices", "aborted", "timeout"],
)
def test_a_passing_fault_is_retried(fault):
    with ScriptedServer(in_turn(fault, Answer("fine"))) as server:
        [reply] = complete(server.url, timeout_s=2, outage_s=0)
    assert reply.content == "fine"
    assert len(server.requests) == 2


def test_there_is_one_layer_of_retries():
    with (
        ScriptedServer(lambda _: refusal(503, "boom")) as server,
        pytest.raises(InfrastructureError, match="HTTP 503: boom"),
    ):
        complete(server.url, max_retries=2, outage_s=0)
    assert len(server.requests) == 3


@pytest.mark.parametrize("header", [lambda: "1.2", lambda: formatdate(time.time() + 3.2, usegmt=True)])
def test_retry_after_is_never_undercut(header):
    def script(_):
        return Answer("fine") if server.requests[1:] else refusal(429, "later", retry_after=header())

    with ScriptedServer(script) as server:
        complete(server.url)
    assert server.arrivals[1] - server.arrivals[0] >= 1.2


def test_a_pause_of_hours_stops_the_run_instead():
    with (
        ScriptedServer(lambda _: refusal(429, "quota", retry_after=7200)) as server,
        pytest.raises(InfrastructureError, match="7200 s"),
    ):
        complete(server.url)


def test_an_outage_is_waited_out_and_told_once():
    notes = []
    with ScriptedServer(
        lambda _: refusal(503, "down") if len(server.requests) <= 6 else Answer("up")
    ) as server:
        replies = complete(server.url, count=3, max_retries=0, outage_s=60, notes=notes)
    assert [reply.content for reply in replies] == ["up"] * 3
    assert len(notes) == 1


def test_a_bad_request_is_not_retried_and_never_shows_the_key():
    with (
        ScriptedServer(lambda _: refusal(400, "bad key sk-secret-123 here")) as server,
        pytest.raises(BenchError, match=r"bad key \*\*\* here"),
    ):
        complete(server.url, key="sk-secret-123")
    assert [is_probe(request) for request in server.requests] == [False, True]


def test_openais_key_is_not_sent_to_another_server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-private")
    with ScriptedServer(key="sk-private") as server, pytest.raises(BenchError, match="401"):
        complete(server.url)


def test_requests_go_to_the_least_busy_replica():
    with (
        ScriptedServer(lambda _: Answer("slow", delay_s=1)) as slow,
        ScriptedServer(lambda _: Answer("quick")) as quick,
    ):
        complete(slow.url, quick.url, count=30, max_concurrency=2)
    assert slow.most_in_flight == 2
    assert len(quick.requests) > 3 * len(slow.requests)


def test_a_dead_replica_is_set_aside_and_used_again_when_it_returns():
    port, notes = free_port(), []

    async def main(alive):
        flaky = ScriptedServer(lambda _: Answer("back"), port=port)
        async with pool_for(flaky.url, alive.url, max_retries=0, outage_s=0, notes=notes) as pool:
            replies = await asyncio.gather(*(pool.ask() for _ in range(8)))
            assert {reply.content for reply in replies} == {"steady"}
            with flaky:
                for _ in range(300):
                    if (await pool.ask()).content == "back":
                        return
                    await asyncio.sleep(0.1)
        pytest.fail("the replica was never used again")

    with ScriptedServer(lambda _: Answer("steady")) as alive:
        asyncio.run(main(alive))
    assert len(notes) == 1
    assert "set aside" in notes[0]


def test_the_check_before_a_sweep_only_lists_the_models():
    with ScriptedServer(key="k") as server:
        connect(server.url, key="k")
    assert server.paths == ["/v1/models"]


@pytest.mark.parametrize(
    ("server_settings", "path", "cause"),
    [
        ({"models": ["a/b", "c"]}, "/v1", "does not serve `my-model`.* a/b, c"),
        ({"key": "k"}, "/v1", "needs an API key.*model.api_key"),
        ({}, "", r"Try model.base_url=http://127.0.0.1:\d+/v1$"),
        ({}, "/v1/chat/completions", r"Try model.base_url=http://127.0.0.1:\d+/v1$"),
        ({"context": 2048}, "/v1", "model.max_tokens=4096 leaves no room"),
    ],
)
def test_the_check_names_the_mistake(server_settings, path, cause):
    with ScriptedServer(**server_settings) as server, pytest.raises(BenchError, match=cause):
        connect(server.url.removesuffix("/v1") + path, startup_s=60)


def test_a_server_that_is_down_is_named_unless_a_replica_answers():
    dead, notes = f"http://127.0.0.1:{free_port()}/v1", []
    with pytest.raises(BenchError, match=r"does not answer.*model\.startup_s"):
        connect(dead)
    with ScriptedServer() as alive:
        connect(dead, alive.url, notes=notes)
    assert dead in notes[0]


def test_startup_waits_for_a_server_that_is_still_loading():
    server = ScriptedServer(port=free_port())

    async def main():
        async with pool_for(server.url, startup_s=60) as pool:
            connecting = asyncio.create_task(pool.connect())
            await asyncio.sleep(0.3)
            assert not connecting.done()
            with server:
                await connecting

    asyncio.run(main())
    assert server.paths == ["/v1/models"]


def test_the_check_never_shows_the_key():
    with ScriptedServer() as server, pytest.raises(BenchError, match=r"quota of \*\*\* is spent"):
        server.listing = refusal(429, "The quota of sk-secret is spent")
        connect(server.url, key="sk-secret", outage_s=0)


def test_a_server_on_loopback_is_not_reached_through_the_proxy(monkeypatch):
    with ScriptedServer() as proxy, ScriptedServer() as server:
        monkeypatch.setenv("http_proxy", proxy.url.removesuffix("/v1"))
        monkeypatch.delenv("no_proxy", raising=False)
        monkeypatch.delenv("NO_PROXY", raising=False)
        connect(server.url)
        complete(server.url)
    assert (proxy.paths, len(server.paths)) == ([], 2)
