"""Hosted services: their lists of models, their presets, and what is sent from the environment."""

import pytest

from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.llm.apis.chat import request_body
from autoresearch_bench.sweep.compose.grid import expand
from tests.support.model_pool import complete, connect
from tests.support.scripted_server import MODEL, Answer, ScriptedServer, refusal


def listing(*names, **entry):
    return Answer(body={"data": [{"id": name, **entry} for name in names]})


def preset(name, *overrides):
    [config] = expand([f"model={name}", *overrides], multirun=False)
    return config.model


@pytest.mark.parametrize(
    "answer",
    [
        refusal(404, "Not Found"),
        refusal(501, "Not Implemented"),
        refusal(401, "x-api-key header is required"),
        Answer(body=b"<html>Welcome</html>"),
        listing(),
        listing("gpt-4o", "gpt-4o-mini"),
        listing(f"{MODEL}:latest"),
        listing(f"models/{MODEL}"),
    ],
    ids=["absent", "not implemented", "refuses the key", "a page", "empty", "Azure", "Ollama", "Gemini"],
)
def test_a_name_that_works_needs_no_listing_and_its_probe_is_recorded_once(answer):
    overspend = []
    with ScriptedServer(lambda _: Answer("OK", tokens=(9, 1))) as server:
        server.listing = answer
        replies = complete(server.url, count=2, checked=True, overspend=overspend)
    assert [reply.content for reply in replies] == ["OK", "OK"]
    assert (overspend, len(server.requests)) == ([("probe", 10)], 3)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (None, "does not serve `my-modle`.*The nearest is `my-model`"),
        (refusal(404, "Not Found"), "`my-modle` does not exist.*Check model.name"),
    ],
)
def test_a_misspelt_name_is_caught_before_anything_is_bought(answer, message):
    with ScriptedServer(models=["another", MODEL]) as server, pytest.raises(BenchError, match=message):
        server.listing = answer
        connect(server.url, name="my-modle")
    assert server.requests == []


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (refusal(500, "unwell"), InfrastructureError, "unwell.*the nearest is `my-models`"),
        (Answer(body=b"<html>Welcome</html>"), BenchError, "does not serve"),
        (
            refusal(400, "Unsupported: 'max_tokens'. Use 'max_completion_tokens'"),
            BenchError,
            "max_tokens_field",
        ),
    ],
)
def test_a_probe_that_fails_for_another_cause_says_which(answer, error, message):
    with ScriptedServer(lambda _: answer) as server, pytest.raises(BenchError, match=message) as raised:
        server.listing = listing("my-models")
        connect(server.url, outage_s=0)
    assert raised.type is error


def test_llama_cpps_list_is_believed_since_it_answers_to_any_name():
    with ScriptedServer() as server, pytest.raises(BenchError, match="The nearest is `loaded`"):
        server.listing = listing("loaded", owned_by="llamacpp")
        connect(server.url)
    assert server.requests == []


def test_a_query_in_the_address_follows_the_path():
    with ScriptedServer() as server:
        complete(f"{server.url}?api-version=1", checked=True)
    assert server.paths == ["/v1/models?api-version=1", "/v1/chat/completions?api-version=1"]


@pytest.mark.parametrize(
    ("name", "variable", "left_out"),
    [
        ("openai", "OPENAI_API_KEY", "max_tokens"),
        ("azure", "AZURE_OPENAI_API_KEY", "max_tokens"),
        ("anthropic", "ANTHROPIC_API_KEY", "top_p"),
        ("gemini", "GEMINI_API_KEY", "seed"),
        ("openrouter", "OPENROUTER_API_KEY", None),
        ("ollama", None, "max_completion_tokens"),
        ("vllm", "VLLM_API_KEY", None),
    ],
)
def test_a_preset_sends_its_own_key_and_nothing_that_is_anothers(monkeypatch, name, variable, left_out):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-openai")
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "project-1")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer custom\nX-Custom: 1")
    if variable:
        monkeypatch.setenv(variable, "own")
    with ScriptedServer(lambda _: Answer("hi"), key=variable and "own") as server:
        model = preset(name, f"model.name={MODEL}", f"model.base_url={server.url}")
        [reply] = complete(server.url, key=model.key, checked=True, **model.model_dump())

    assert (reply.content, left_out in server.requests[0]) == ("hi", False)
    for headers in server.headers:
        account = headers.get("openai-organization"), headers.get("openai-project")
        assert account == (("org-1", "project-1") if name == "openai" else (None, None))
        assert "x-custom" not in headers


def test_the_qwen_presets():
    body = request_body(preset("qwen3_5_27b"), [], 0, {})
    sampling = [body[name] for name in ("temperature", "top_p", "top_k", "presence_penalty")]
    assert (body["model"], sampling) == ("Qwen/Qwen3.5-27B", [1.0, 0.95, 20, 1.5])
    assert preset("qwen3_5_32b").name == "Qwen/Qwen3.5-32B"
