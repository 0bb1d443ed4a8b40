"""Each API from its vendor's own client, through the gateway and the meter, to a server and back."""

import json
import socket
from dataclasses import replace

import aiohttp
import anthropic
import openai
import pytest

from autoresearch_bench.gateway import calls
from autoresearch_bench.gateway.server import serving
from tests.support.scripted_server import Answer, refusal
from tests.support.toy import journal_of
from tests.support.wire import signature

USER = {"role": "user", "content": "Hello"}
THOUGHT = "First, look é."
ANSWER = Answer(
    "Looking.", THOUGHT, tokens=(1000, 50), cached_tokens=600, tool_calls=[("bash", {"command": "ls"})]
)
PRICES = [
    f"model.usd_per_million_{it}" for it in ("input=10", "output=100", "cached_input=1", "cache_write=20")
]
PATHS = {"chat": "/v1/chat/completions", "responses": "/v1/responses", "messages": "/v1/messages"}
WEB = "https://example.invalid/a.png"


@pytest.fixture
def served(launch):
    """Calls `use` with the gateway's URL and token. Returns what it does, and the run."""

    def served(use, *overrides, replay=False):
        async def caller(session):
            async with serving(session, socket.create_server(("127.0.0.1", 0))) as (url, token):
                return await use(url, token)

        return launch(caller, *overrides, replay=replay)

    return served


async def post(url, token, path, body, **headers):
    async with aiohttp.request("POST", url + path, json=body, headers={"x-api-key": token, **headers}) as it:
        return it.status, await it.text()


def body_of(api, *messages, **fields):
    return {"input" if api == "responses" else "messages": list(messages or [USER]), **fields}


async def ask_messages(url, token, stream, messages=(USER,), **fields):
    request = {"model": "any", "max_tokens": 8000, "messages": list(messages), **fields}
    async with anthropic.AsyncAnthropic(base_url=url, api_key=token, max_retries=0) as client:
        if not stream:
            return await client.beta.messages.create(**request), []
        async with client.beta.messages.stream(**request) as events:
            seen = [event async for event in events]
            return await events.get_final_message(), seen


async def ask_responses(url, token, stream, messages=(USER,), **fields):
    request = {"model": "any", "input": list(messages), **fields}
    async with openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token, max_retries=0) as client:
        if not stream:
            return await client.responses.create(**request), []
        async with client.responses.stream(**request) as events:
            seen = [event async for event in events]
            return await events.get_final_response(), seen


async def ask_chat(url, token, stream):
    async with (
        openai.AsyncOpenAI(base_url=f"{url}/v1", api_key=token, max_retries=0) as client,
        client.chat.completions.stream(model="any", messages=[USER]) as events,
    ):
        seen = [event async for event in events]
        return await events.get_final_completion(), seen


@pytest.mark.parametrize("stream", [False, True])
def test_messages_with_thinking_tools_and_a_cache(served, server, tmp_path, stream):
    server.script = lambda _: replace(ANSWER, cache_write_tokens=300)
    fields = {
        "system": [{"type": "text", "text": "Be good.", "cache_control": {"type": "ephemeral"}}],
        "tools": [{"name": "bash", "input_schema": {"type": "object"}}],
        "thinking": {"type": "enabled", "budget_tokens": 7999},
        "betas": ["one-2025-01-01", "two"],
    }

    async def two_turns(url, token):
        first, _ = await ask_messages(url, token, stream, **fields)
        said = {"role": "assistant", "content": [block.to_dict(exclude_none=True) for block in first.content]}
        result = {"type": "tool_result", "tool_use_id": first.content[2].id, "content": "a.py"}
        history = [USER, said, {"role": "user", "content": [result]}]
        return first, (await ask_messages(url, token, stream, history, **fields))[0]

    (first, second), meter = served(two_turns, *PRICES, f"model.stream={stream}")

    assert (first.stop_reason, first.usage.input_tokens, first.usage.output_tokens) == ("tool_use", 100, 50)
    assert (first.usage.cache_read_input_tokens, first.usage.cache_creation_input_tokens) == (600, 300)
    assert first.id != second.id
    sent = server.requests[1]
    assert sent["messages"][1]["content"] == [
        {"type": "thinking", "thinking": THOUGHT, "signature": signature(THOUGHT)},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "call_1_0", "name": "bash", "input": {"command": "ls"}},
    ]
    assert (sent.api, sent["system"], sent["tools"]) == ("messages", fields["system"], fields["tools"])
    assert (sent["max_tokens"], sent["thinking"]["budget_tokens"]) == (4096, 4095)
    assert not sent.keys() & {"temperature", "top_p", "seed", "betas", "cache_control"}
    assert server.headers[-1]["anthropic-beta"] == "one-2025-01-01,two"
    assert meter.ledger.spend[:3] == (2, 2100, pytest.approx(2 * (1000 + 600 + 6000 + 5000) / 1e6))
    assert [line["api"] for line in journal_of(tmp_path / "run", "reply")] == ["messages"] * 2


@pytest.mark.parametrize("stream", [False, True])
def test_responses_with_encrypted_reasoning_tools_and_a_cache(served, server, stream):
    server.script = lambda _: replace(ANSWER, tool_calls=[*ANSWER.tool_calls, ("apply_patch", "*** Begin")])
    fields = {"instructions": "Be good.", "include": ["reasoning.encrypted_content"], "prompt_cache_key": "k"}

    async def two_turns(url, token):
        first, _ = await ask_responses(url, token, stream, reasoning={"summary": "auto"}, **fields)
        said = [item.to_dict(exclude_none=True) for item in first.output]
        result = {"type": "function_call_output", "call_id": said[2]["call_id"], "output": "a.py"}
        await ask_responses(url, token, stream, [USER, *said, result], **fields)
        return first

    first, meter = served(two_turns, *PRICES, f"model.stream={stream}", "model.reasoning_effort=low")

    assert (first.status, first.output_text, first.usage.total_tokens) == ("completed", "Looking.", 1050)
    assert first.usage.input_tokens_details.cached_tokens == 600
    assert server.requests[0]["reasoning"] == {"summary": "auto", "effort": "low"}
    sent = server.requests[1]
    assert sent["input"][1]["encrypted_content"] == signature(THOUGHT)
    assert (sent["input"][3]["arguments"], sent["input"][4]["input"]) == ('{"command": "ls"}', "*** Begin")
    assert sent.items() >= {**fields, "store": False, "max_output_tokens": 4096}.items()
    assert meter.ledger.spend[:3] == (2, 2100, pytest.approx(2 * (4000 + 600 + 5000) / 1e6))


@pytest.mark.parametrize("ask", [ask_chat, ask_responses, ask_messages])
def test_a_stream_that_waits_has_events_that_its_client_sees(served, server, monkeypatch, ask):
    monkeypatch.setattr(calls, "PULSE_S", 0.01)

    async def quick_then_slow(url, token):
        server.script = lambda _: replace(ANSWER, delay_s=0.5)
        slow = await ask(url, token, True)
        calls.PULSE_S = 60
        server.script = lambda _: ANSWER
        return slow, await ask(url, token, True)

    ((slow, many), (quick, few)), _ = served(quick_then_slow)

    assert slow.to_dict() == quick.to_dict() and len(many) > len(few) + 2


@pytest.mark.parametrize("pulse_s", [60, 0.01])
@pytest.mark.parametrize(
    ("api", "words"),
    [
        ("chat", '"code": "context_length_exceeded"'),
        ("responses", '"status": "failed", "output": [], "error": {"code": "context_length_exceeded"'),
        ("messages", '"message": "prompt is too long'),
    ],
)
def test_a_full_context_is_reported_as_each_vendor_does(served, server, monkeypatch, api, words, pulse_s):
    monkeypatch.setattr(calls, "PULSE_S", pulse_s)
    server.script = lambda _: replace(refusal(400, "This model's maximum context length is 9."), delay_s=0.1)

    (status, text), _ = served(lambda *at: post(*at, PATHS[api], body_of(api, stream=True)))

    assert words in text and status == (400 if pulse_s == 60 and api != "responses" else 200)


def test_every_api_is_replayed_to_the_byte_and_counting_tokens_is_free(served, server):
    server.script = lambda _: ANSWER

    async def everything(*at):
        long = body_of("messages", {"role": "user", "content": "word " * 800})
        counts = [
            await post(*at, f"/v1/{it}", long) for it in ("messages/count_tokens", "responses/input_tokens")
        ]
        assert all(800 <= json.loads(text)["input_tokens"] <= 1100 for _, text in counts)
        return [await post(*at, path, body_of(api, stream=True)) for api, path in PATHS.items()]

    first, _ = served(everything)
    again, meter = served(everything, replay=True)

    assert again == first and meter.ledger.spend.calls == 3
    assert [path for path in server.paths if path != "/v1/models"] == list(PATHS.values())


def test_what_the_server_would_do_on_its_own_is_removed(served, server):
    server.script = lambda _: ANSWER
    mine, theirs = (
        {"type": "function", "name": "f"},
        [{"type": it} for it in ("web_search", "mcp", "tool_search")],
    )
    theirs.append({"type": "shell", "environment": {"type": "container_auto"}})
    tools = [mine, *theirs, {"type": "namespace", "name": "n", "tools": [mine, *theirs]}]
    responses = body_of(
        "responses",
        {"type": "additional_tools", "role": "developer", "tools": tools},
        {"type": "tool_search_output", "tools": tools},
        tools=tools,
        tool_choice={"type": "allowed_tools", "tools": tools},
        reasoning={"effort": "low", "mode": "pro"},
        include=["web_search_call.results"],
        context_management=[{"type": "compaction"}],
        store=True,
        background=False,
        service_tier="priority",
    )
    edits = [{"type": "clear_thinking_20251015"}, {"type": "compact_20260112"}]
    kept = [{"name": "f"}, {"type": "bash_20250124", "name": "bash"}]
    hosted = [{"type": f"{it}_20260101", "name": it} for it in ("web_fetch", "code_execution", "advisor")]
    messages = body_of("messages", tools=[*hosted, *kept], context_management={"edits": edits}, speed="fast")

    async def both(*at):
        return [
            (await post(*at, PATHS[api], it))[0]
            for api, it in (("responses", responses), ("messages", messages))
        ]

    assert served(both)[0] == [200, 200]

    first, second = server.requests
    for holder in (first, first["tool_choice"], *first["input"]):
        assert holder["tools"] == [mine, {"type": "namespace", "name": "n", "tools": [mine]}]
    assert (first["store"], first["reasoning"]) == (False, {"effort": "low"})
    assert not {*first, *second} & {"include", "background", "service_tier", "speed"}
    assert "context_management" not in first
    assert (second["tools"], second["context_management"]) == (kept, {"edits": edits[:1]})


def says(*parts):
    return {"role": "user", "content": list(parts)}


LINKED = {"type": "image", "source": {"type": "url", "url": WEB}}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
ADDED = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": SEARCH}}
REFUSED = [
    ("chat", [says({"type": "image_url", "image_url": {"url": WEB}})], {}, "would fetch"),
    ("chat", [says({"type": "video_url", "video_url": "file:///a"})], {}, "would fetch"),
    ("chat", [says({"type": "file", "file": {"file_data": WEB}})], {}, "would fetch"),
    ("chat", [says({"type": "input_audio", "input_audio": {"data": WEB}})], {}, "would fetch"),
    ("chat", [{**USER, "tools": [{"type": "web_search"}]}], {}, "cannot be metered"),
    ("chat", [], {"web_search_options": {}}, "`web_search_options`"),
    ("chat", [], {"response_format": {"json_schema": {"schema": {"$ref": WEB}}}}, "`$ref`"),
    ("responses", [], {"background": True}, "`background`"),
    ("responses", [], {"previous_response_id": "resp_1"}, "`previous_response_id`"),
    ("responses", [], {"conversation": "conv_1"}, "`conversation`"),
    ("responses", [], {"prompt": {"id": "pmpt_1"}}, "`prompt`"),
    ("responses", [], {"tool_choice": {"type": "web_search"}}, "`tool_choice`"),
    ("responses", [], {"max_output_tokens": 0}, "`max_output_tokens`"),
    ("responses", [], {"input": []}, "`input`"),
    ("responses", [], {"tools": "all"}, "`tools`"),
    ("responses", [{"id": "msg_1"}], {}, "`item_reference`"),
    ("responses", [{"type": "compaction_trigger"}], {}, "`compaction_trigger`"),
    ("responses", [{"type": ["message"]}], {}, "item of type"),
    ("responses", [says({"type": "input_file", "file_id": "file-1"})], {}, "`file_id`"),
    ("responses", [{"type": "function_call_output", "output": [{"image_url": WEB}]}], {}, "would fetch"),
    ("messages", [says({"type": "tool_result", "content": [LINKED]})], {}, "would fetch"),
    ("messages", [says({"type": "document", "source": {"content": [LINKED]}})], {}, "would fetch"),
    ("messages", [], {"system": [LINKED]}, "would fetch"),
    ("messages", [says({"type": "container_upload", "file_id": "f"})], {}, "`container_upload`"),
    ("messages", [says({"type": "server_tool_use"})], {}, "`server_tool_use`"),
    ("messages", [says(ADDED)], {}, "`tool_addition`"),
    ("messages", [], {"mcp_servers": [{"url": WEB}]}, "`mcp_servers`"),
    ("messages", [], {"tools": [SEARCH], "tool_choice": {"name": "web_search"}}, "`tool_choice`"),
    ("messages", [], {"n": 2}, "`n`"),
    ("messages", [says(7)], {}, "`content`"),
]


def test_what_would_reach_the_web_or_stored_state_is_refused_wherever_it_stands(served, server):
    async def each(*at):
        for api, messages, fields, cause in REFUSED:
            status, text = await post(*at, PATHS[api], body_of(api, *messages, **fields))
            assert status == 400 and cause in json.loads(text)["error"]["message"], (messages, fields, text)

    served(each)

    assert server.requests == []


def test_inline_data_and_urls_that_are_only_text_pass(served, server):
    server.script = lambda _: ANSWER
    inline = "data:image/png;base64,AAAA"
    bodies = {
        "chat": says({"type": "image_url", "image_url": {"url": inline}}, {"type": "text", "text": WEB}),
        "responses": says({"type": "input_image", "image_url": inline}),
        "messages": says(
            {"type": "tool_use", "input": {"url": WEB, "content": [LINKED]}},
            {"type": "document", "source": {"type": "text", "data": WEB}},
            {"type": "image", "source": {"type": "base64", "data": "AAAA"}},
        ),
    }

    async def each(*at):
        return [(await post(*at, PATHS[api], body_of(api, it)))[0] for api, it in bodies.items()]

    assert served(each)[0] == [200] * 3
    assert [it.messages[0]["content"] for it in server.requests] == [it["content"] for it in bodies.values()]
