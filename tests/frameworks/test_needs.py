"""A model that cannot serve an agent is refused before any run begins."""

import asyncio

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.llm import ProbeAllowance
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.services import SweepServices
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.agents import AGENTS, passing_the_tool_check
from tests.support.scripted_server import MODEL, Answer, refusal


@pytest.fixture
def connect(server):
    """Plans a sweep and checks its servers, as a launch does before it starts Ray."""
    server.script = lambda request: passing_the_tool_check()

    async def check(specs):
        services = SweepServices(specs, ProbeAllowance())
        try:
            await services.connect_models()
        finally:
            services.close()

    def connect(*overrides):
        settings = [*server.overrides, "model.max_tokens=8000", *overrides]
        asyncio.run(check(make_plan(expand(settings, multirun=True)).runs))

    return connect


def test_each_api_is_checked_once_for_a_whole_sweep_and_only_for_agents(connect, server):
    connect("sampler=random,openevolve")
    assert server.requests == []

    connect(f"sampler=random,mini_swe_agent,{','.join(AGENTS)}", "seed=range(3)")
    assert sorted(request.api for request in server.requests) == ["chat", "messages", "responses"]


@pytest.mark.parametrize(("name", "path"), [("claude_code", "messages"), ("codex", "responses")])
def test_a_server_that_lacks_the_api(connect, server, name, path):
    server.apis = ["chat"]

    with pytest.raises(BenchError, match=f"`{name}` needs the API .* does not answer POST /{path} "):
        connect(f"sampler=random,{name}")

    assert server.requests == []


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (refusal(400, '"auto" tool choice requires --enable-auto-tool-choice'), "refused a request with a"),
        (refusal(500, "tools param requires --jinja flag"), "refused a request with a tool"),
        (Answer('<tool_call>{"name": "ready"}</tool_call>'), "called no tool.*It answered '<tool_call>"),
    ],
)
def test_a_server_without_tool_calling(connect, server, answer, cause):
    server.script = lambda request: answer

    with pytest.raises(BenchError, match=f"`opencode` needs tool calling.*{cause}.*--tool-call-parser"):
        connect("sampler=opencode")


@pytest.mark.parametrize(
    "answers",
    [[refusal(503, "loading")], [Answer(reasoning="Hm", finish_reason="length")], [Answer("OK"), None]],
)
def test_an_outage_a_long_thought_or_one_slip_is_no_mistake(connect, server, answers):
    server.script = lambda request: answers[len(server.requests) - 1] or passing_the_tool_check()

    connect("sampler=codex")

    assert len(server.requests) == len(answers)


@pytest.mark.parametrize(
    ("name", "answer"),
    [("claude_code", Answer("Hm", finish_reason="length")), ("codex", Answer("Hm", tokens=(50, 2000)))],
)
def test_a_cut_off_reply_is_known_in_anthropics_words_and_where_llama_cpp_has_none(
    connect, server, name, answer
):
    server.script = lambda request: answer

    connect(f"sampler={name}")

    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "stated",
    [
        {"max_model_len": 16384},
        {"meta": {"n_ctx": 16384}},
        {"context_length": 16384},
        {"max_input_tokens": 16384},
    ],
)
def test_a_context_that_the_first_prompt_would_not_fit(connect, server, stated):
    server.listing = Answer(body={"data": [{"id": MODEL, **stated}]})

    with pytest.raises(BenchError, match=r"`codex` needs a context of 20,\d+ tokens, and .* has 16,384"):
        connect("sampler=mini_swe_agent,codex")

    assert server.requests == []
    connect("sampler=codex", "sampler.needs.context=32768")


@pytest.mark.parametrize("name", AGENTS)
def test_a_reply_limit_far_below_what_it_asks_for(connect, server, name):
    with pytest.raises(BenchError, match=r"Set model.max_tokens=32000.* sampler.needs.reply_tokens=4096\."):
        connect(f"sampler=random,{name}", "model.max_tokens=4096")
    assert server.paths == []

    connect(f"sampler=random,{name}", "model.max_tokens=4096", "sampler.needs.reply_tokens=4096")


def test_a_command_that_calls_tools_learns_the_context_and_gets_no_empty_reply(go, reported):
    script = """
        ask("one")
        report(context=os.environ["AUTORESEARCH_CONTEXT"])
        ask("beyond the budget")
        report(context="it was answered")
    """

    go(script, "sampler.needs.api=chat", "sampler.needs.context=9000", "budget.calls=1", "sampler.grace_s=1")

    assert reported() == {"context": "9000"}
