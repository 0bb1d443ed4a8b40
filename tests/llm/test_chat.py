import json
import urllib.error
import urllib.request
from dataclasses import replace

import pytest

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.core.records import Reply
from autoresearch_bench.llm.apis.chat import read_response, request_body
from autoresearch_bench.llm.apis.replies import read_payload
from autoresearch_bench.llm.failures import read_http_error
from tests.support.model_pool import connect
from tests.support.reference_data import DATA, needs_reference_data
from tests.support.scripted_server import Answer, ScriptedServer


def read_reply(payload):
    return read_payload(payload, read_response)


def completion(message, **rest):
    return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}], **rest}).encode()


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ({"content": "a", "reasoning": "b"}, ("a", "b")),
        ({"content": None, "reasoning_content": "b"}, (None, "b")),
        ({"content": [{"type": "thinking"}, {"type": "text", "text": "a"}]}, ("a", None)),
        ({"content": "half \ud83d"}, ("half ?", None)),
    ],
)
def test_text_and_reasoning_are_read_in_every_dialect(message, expected):
    reply = read_reply(completion(message))
    assert (reply.content, reply.reasoning) == expected
    assert reply.total_tokens is None


@pytest.mark.parametrize("payload", [b"", b"null", b"[]", completion({"content": 5}), completion("text")])
def test_what_is_no_completion_is_a_passing_fault(payload):
    assert read_reply(payload).transient


@pytest.mark.parametrize(
    "error",
    [
        {"message": "This model's maximum context length is 8 tokens."},
        {"message": "too long", "code": "context_length_exceeded"},
        {"message": "too long", "type": "exceed_context_size_error"},
    ],
)
def test_a_prompt_over_the_context_is_an_outcome_and_no_fault(error):
    reply = read_http_error(400, json.dumps({"error": error}).encode(), {})
    assert (reply.finish_reason, reply.error, reply.total_tokens) == ("context_overflow", error["message"], 0)


def test_a_trials_own_sampling_wins_and_openai_gets_its_name_for_the_limit():
    model = ModelConfig(name="m", max_tokens_field="max_completion_tokens")
    body = request_body(model, [], 7, {"temperature": 0, "max_tokens": 9})
    assert (body["temperature"], body["max_completion_tokens"], "max_tokens" in body) == (0, 9, False)


def recorded(name):
    return json.loads((DATA / "wire" / f"{name}.json").read_text())


@needs_reference_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("completion", Reply("The capital of France is Paris.", None, "stop", 40, 8, 0)),
        ("length", Reply("Once upon a time", None, "length", 35, 4, 0)),
        ("reasoning_length_content_null", Reply(None, "Once upon a time, there", "length", 35, 6, 6)),
        ("prompt_plus_max_tokens_over_context_is_200_empty_content", Reply("", None, "stop", 1031, 1, 0)),
        ("xllamacpp/unknown_model", Reply("Paris", None, "stop", 40, 2)),
    ],
)
def test_recorded_replies(name, expected):
    reply = read_reply(json.dumps(recorded(name)["response"]).encode())
    assert replace(reply, cached_tokens=None) == expected


@needs_reference_data
def test_recorded_refusals():
    def read(name):
        return read_http_error(recorded(name)["status"], json.dumps(recorded(name)["response"]).encode(), {})

    for name in ("error_context_prompt", "xllamacpp/error_context_prompt"):
        assert read(name).finish_reason == "context_overflow"
    for name in ("error_bad_param", "error_context_max_tokens", "error_unknown_model"):
        assert read(name).transient is False
    assert (read("error_bad_api_key").cause, read("error_bad_api_key").kind) == (
        "HTTP 401: Unauthorized",
        "fatal",
    )


@needs_reference_data
@pytest.mark.parametrize("name", ["models", "xllamacpp/models"])
def test_recorded_model_lists(name):
    listing = recorded(name)["response"]
    with ScriptedServer() as server:
        server.listing = Answer(body=listing)
        connect(server.url, name=listing["data"][0]["id"], max_tokens=9)
    assert server.paths == ["/v1/models"]


def assert_shaped_like(ours, theirs):
    if isinstance(ours, dict):
        for key, value in ours.items():
            assert_shaped_like(value, theirs[key])
    elif isinstance(ours, list):
        assert_shaped_like(ours[0], theirs[0])
    elif ours is not None:
        assert type(ours) is type(theirs)


@needs_reference_data
@pytest.mark.parametrize("name", ["completion", "models", "error_unknown_model", "error_bad_api_key"])
def test_the_scripted_server_answers_as_vllm_was_recorded_to(name):
    record = recorded(name)
    data = json.dumps(record["request"]).encode() if record.get("request") else None
    key = "k" if name == "error_bad_api_key" else None
    with ScriptedServer(
        lambda _: Answer("hi"), models=["HuggingFaceTB/SmolLM2-135M-Instruct"], key=key
    ) as server:
        try:
            response = urllib.request.urlopen(server.url.removesuffix("/v1") + record["path"], data)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            assert response.status == record["status"]
            assert_shaped_like(json.load(response), record["response"])
