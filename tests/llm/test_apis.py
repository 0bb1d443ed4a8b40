"""The client in Responses and Messages."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from autoresearch_bench.config import ModelConfig
from autoresearch_bench.core import BenchError
from autoresearch_bench.llm import Failure
from autoresearch_bench.llm.apis.protocol import APIS
from tests.support import wire
from tests.support.model_pool import complete
from tests.support.scripted_server import Answer, Request, ScriptedServer, is_probe, refusal

LLAMA_CPP = json.loads((Path(__file__).parents[1] / "fixtures" / "llama_cpp.json").read_text())
CHAT = [{"role": "system", "content": "Be good."}, {"role": "user", "content": "Hi"}]
ANSWER = Answer("Yes.", "Hm.", tool_calls=[("bash", {"command": "ls"})], cached_tokens=60)


def events_of(api, answer=ANSWER):
    return list(wire.EVENTS[api](wire.WHOLE[api](answer, Request(model="m", messages=[]))))


def read(api, events):
    stream = APIS[api].new_stream()
    for event in events:
        stream.add(event if isinstance(event, str) else json.dumps(event))
    return stream.result()


@pytest.mark.parametrize("api", APIS)
def test_a_reply_is_the_same_in_every_api_and_in_a_stream(api):
    with ScriptedServer(lambda _: ANSWER, key="k") as server:
        [whole], [streamed] = (complete(server.url, api=api, key="k", stream=it) for it in (False, True))

    assert whole == streamed and [request.api for request in server.requests] == [api] * 2
    assert (whole.content, whole.reasoning, whole.total_tokens, whole.cached_tokens) == (
        "Yes.",
        "Hm.",
        120,
        60,
    )
    assert [call["function"] for call in whole.tool_calls] == [
        {"name": "bash", "arguments": '{"command": "ls"}'}
    ]
    assert server.headers[-1].get("x-api-key") == ("k" if api == "messages" else None)


def test_the_settings_go_under_each_apis_names():
    model = ModelConfig(name="m", reasoning_effort="low", top_p=None, provider="openai")

    assert APIS["responses"].request_body(model, CHAT, 7, {"max_tokens": 9}) == {
        "model": "m",
        "temperature": 0.8,
        "max_output_tokens": 9,
        "reasoning": {"effort": "low"},
        "input": [{"type": "message", **it} for it in CHAT],
        "store": False,
    }
    assert APIS["messages"].request_body(model, CHAT, 7, {"stop": "END"}) == {
        "model": "m",
        "temperature": 0.8,
        "max_tokens": 4096,
        "output_config": {"effort": "low"},
        "system": "Be good.",
        "messages": CHAT[1:],
        "stop_sequences": ["END"],
        "cache_control": {"type": "ephemeral"},
    }
    assert APIS["responses"].request_body(ModelConfig(), CHAT, 7, {})["seed"] == 7
    small = {"max_tokens": 500, "thinking": {"type": "enabled", "budget_tokens": 2000}}
    assert APIS["messages"].request_body(model, CHAT, 7, small)["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(
    ("name", "content", "finish_reason", "cached"),
    [
        ("messages", "Reply", "max_tokens", 0),
        ("messages_stream", '"Rep', "max_tokens", 23),
        # It calls these two `completed`, although they stopped at the limit.
        ("responses", "I appreciate", "length", 23),
        ("responses_stream", "I'm", "length", 23),
        ("messages_long", None, "context_overflow", None),
        ("responses_long", None, "context_overflow", None),
    ],
)
def test_what_llama_cpp_was_recorded_to_answer(name, content, finish_reason, cached):
    it = LLAMA_CPP[name]
    answer = Answer(
        status=it["status"], body=it["body"].encode(), headers={"content-type": it["content_type"]}
    )
    with ScriptedServer(lambda _: answer) as server:
        [reply] = complete(server.url, api=name.split("_")[0], max_tokens=2)

    assert (reply.content, reply.finish_reason, reply.cached_tokens) == (content, finish_reason, cached)
    assert (reply.prompt_tokens, reply.completion_tokens) == ((24, 2) if content else (0, 0))


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_stream_that_breaks_off_is_no_reply_and_does_not_pass_for_cheap(api):
    failure = read(api, events_of(api)[:-2])

    assert failure.transient and failure.usage.total_tokens is None


@pytest.mark.parametrize(
    ("api", "event", "kind", "is_free"),
    [
        ("messages", {"type": "error", "error": {"type": "overloaded_error"}}, "unavailable", True),
        ("messages", {"type": "error", "error": {"type": "api_error"}}, "error", False),
        ("responses", {"type": "error", "code": "rate_limit_exceeded", "message": "Slow."}, "busy", True),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "server_error"}}},
            "error",
            False,
        ),
    ],
)
def test_an_error_inside_a_stream(api, event, kind, is_free):
    failure = read(api, [events_of(api)[0], event])

    assert isinstance(failure, Failure) and (failure.kind, failure.usage is None) == (kind, is_free)


def test_refusals_and_cut_replies_are_billed():
    declined = {"type": "message", "content": [{"type": "refusal", "refusal": "No."}]}
    refused = APIS["responses"].read_response(
        {"output": [declined], "usage": {"input_tokens": 3, "output_tokens": 1}}
    )
    assert (refused.finish_reason, refused.error, refused.total_tokens) == ("refused", "No.", 4)
    stopped = read("messages", events_of("messages", replace(ANSWER, finish_reason="refusal")))
    assert (stopped.finish_reason, stopped.total_tokens) == ("refused", 120)
    assert (
        read("responses", events_of("responses", replace(ANSWER, finish_reason="length"))).finish_reason
        == "length"
    )
    half = [
        it for it in events_of("messages") if not it.get("delta", {}).get("partial_json", "").endswith("}")
    ]
    assert read("messages", half).blocks[-1]["input"] == {}


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_probes_go_in_the_requests_api_and_a_missing_api_is_named(api):
    with ScriptedServer(lambda it: Answer("OK") if is_probe(it) else refusal(400, "Not this.")) as server:
        [reply] = complete(server.url, api=api)
    assert reply.finish_reason == "refused" and [it.api for it in server.requests] == [api] * 2

    with ScriptedServer(apis=["chat"]) as server, pytest.raises(BenchError, match=f"POST /{api}"):
        complete(server.url, api=api)


def test_a_redirect_to_another_server_takes_no_key_along():
    with ScriptedServer(lambda _: ANSWER) as other:
        moved = Answer(status=307, body=b"", headers={"location": f"{other.url}/messages"})
        with ScriptedServer(lambda _: moved) as server:
            complete(server.url, api="messages", key="secret")

    assert "secret" in str(server.headers) and other.requests and "secret" not in str(other.headers)
