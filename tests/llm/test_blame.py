"""Whose fault a failure is: the request's, or the server's."""

import asyncio
import itertools

import pytest

from autoresearch_bench.core.errors import InfrastructureError
from autoresearch_bench.llm import health, retries
from tests.support.model_pool import complete, pool_for
from tests.support.scripted_server import Answer, ScriptedServer, is_probe, refusal

OTHERS = range(1, 9)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(retries, "_FIRST_BACKOFF_S", 0.01)


def poisoned(answer):
    """Request 0 fails with any seed."""
    return lambda request: Answer("fine") if request["seed"] in OTHERS else answer


def seeds_of_the_poisoned(server):
    return [request["seed"] for request in server.requests if request["seed"] not in OTHERS]


@pytest.mark.parametrize(
    "answer",
    [refusal(500, "boom"), refusal(502, "boom"), Answer(drop=True), Answer("x", finish_reason="abort")],
    ids=["500", "502", "dropped", "aborted"],
)
def test_a_request_that_always_fails_is_tried_with_another_seed_and_then_refused(answer):
    async def main(url):
        async with pool_for(url, outage_s=0.2, stream=False) as pool:
            return [await pool.ask(seed) for seed in (2, 0, 3)]

    with ScriptedServer(poisoned(answer)) as server:
        replies = asyncio.run(main(server.url))

    assert [reply.finish_reason for reply in replies] == ["stop", "refused", "stop"]
    own, other = (seed for seed, _ in itertools.groupby(seeds_of_the_poisoned(server)))
    assert own == 0 != other


def test_a_request_that_every_replica_fails_on_is_refused():
    async def main(*urls):
        async with pool_for(*urls) as pool:
            return await pool.ask(0), await pool.ask(2)

    script = poisoned(refusal(500, "boom"))
    with ScriptedServer(script) as one, ScriptedServer(script) as other:
        refused, fine = asyncio.run(main(one.url, other.url))
    assert (refused.error, fine.content) == ("HTTP 500: boom", "fine")


def test_later_requests_are_evidence_so_no_probe_is_bought(monkeypatch):
    monkeypatch.setattr(health, "_WAIT_FOR_OTHERS_S", 60)
    overspend = []

    async def main(url):
        async with pool_for(url, overspend=overspend, max_concurrency=1) as pool:
            return await asyncio.gather(*map(pool.ask, (0, 2, 3)))

    with ScriptedServer(poisoned(refusal(400, "filtered"))) as server:
        assert asyncio.run(main(server.url))[0].finish_reason == "refused"
    assert (overspend, len(server.requests)) == ([], 3)


@pytest.mark.parametrize("recovers_after", range(1, 8))
def test_an_outage_of_any_length_changes_no_seed(recovers_after):
    with ScriptedServer(
        lambda _: refusal(500, "down") if len(server.requests) <= recovers_after else Answer("up")
    ) as server:
        [reply] = complete(server.url)
    assert (reply.content, set(seeds_of_the_poisoned(server))) == ("up", {0})


def test_an_outage_that_begins_after_the_first_proof_is_not_blamed_on_the_request():
    def script(request):
        is_first_probe = is_probe(request) and sum(map(is_probe, server.requests)) == 1
        return Answer("OK") if is_first_probe else refusal(500, "down")

    with ScriptedServer(script) as server, pytest.raises(InfrastructureError, match="down"):
        complete(server.url, outage_s=0.2)


@pytest.mark.parametrize(
    "answer", [refusal(429, "too many tokens today"), Answer("late", delay_s=60)], ids=["quota", "timeout"]
)
def test_a_probe_does_not_vouch_for_what_only_a_short_request_escapes(answer):
    with (
        ScriptedServer(lambda request: Answer("OK") if is_probe(request) else answer) as server,
        pytest.raises(InfrastructureError),
    ):
        complete(server.url, timeout_s=0.3, max_retries=0, outage_s=0)


@pytest.mark.parametrize(
    "answer",
    [
        refusal(402, "in-flight budget", retry_after=0.3),
        refusal(429, "wait", retry_after_ms=300, retry_after=0),
    ],
    ids=["402", "milliseconds"],
)
def test_a_pause_that_the_server_asks_for_is_kept(answer):
    with ScriptedServer(lambda _: Answer("fine") if server.requests[1:] else answer) as server:
        assert complete(server.url)[0].content == "fine"
    assert server.arrivals[1] - server.arrivals[0] >= 0.3


def test_a_refusal_never_holds_the_key():
    with ScriptedServer(poisoned(refusal(400, "sk-secret may not ask that"))) as server:
        assert complete(server.url, key="sk-secret")[0].error == "HTTP 400: *** may not ask that"
