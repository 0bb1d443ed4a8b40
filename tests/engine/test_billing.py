"""Whatever a server bills is charged once and recorded."""

import pytest

from autoresearch_bench import BenchError, Proposal, Sampler
from tests.support.scripted_server import Answer, fenced
from tests.support.strategies import constant, sampler_of
from tests.support.toy import result_of, returning

PRICES = ["model.usd_per_million_input=2e6", "model.usd_per_million_output=10e6"]
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}


def result(run):
    return result_of(run.journal.directory)


def billed(usage, **choice):
    return Answer(body={"choices": [{"message": {"content": fenced(constant(1))}, **choice}], "usage": usage})


@pytest.mark.parametrize(
    ("usage", "output", "reasoning"),
    [
        (USAGE | {"total_tokens": 3150}, 3050, 3000),
        (USAGE | {"total_tokens": 3150, "completion_tokens_details": {"reasoning_tokens": 3000}}, 3050, 3000),
        (USAGE | {"completion_tokens_details": {"reasoning_tokens": 3000}}, 3050, 3000),
        (USAGE | {"total_tokens": 150, "completion_tokens_details": {"reasoning_tokens": 30}}, 50, 30),
        (USAGE | {"total_tokens": 0}, 50, None),
        ({"prompt_tokens": 100, "total_tokens": 400}, 300, None),
        ({"input_tokens": "100", "output_tokens": 50.0}, 50, None),
    ],
    ids=["Gemini", "xAI", "no total", "OpenAI", "a wrong total", "no completion", "other names"],
)
def test_output_is_all_that_was_billed_beyond_the_prompt(go, server, usage, output, reasoning):
    server.script = lambda _: billed(usage)

    found = result(go("budget.calls=1", "evaluation.rechecks=0", *PRICES))

    [step] = found["steps"]
    assert (step["completion_tokens"], step["reasoning_tokens"]) == (output, reasoning)
    assert (found["spend"]["tokens"], found["spend"]["usd"]) == (100 + output, 200 + 10 * output)


@pytest.mark.parametrize(
    ("cached", "price", "usd"),
    [
        ({"prompt_tokens_details": {"cached_tokens": 80}}, "null", 700),
        ({"prompt_tokens_details": {"cached_tokens": 80}}, "0.5e6", 580),
        ({"prompt_cache_hit_tokens": 80}, "0", 540),
    ],
)
def test_cached_tokens_are_recorded_and_have_their_own_price(go, server, cached, price, usd):
    server.script = lambda _: billed(USAGE | cached)
    [step] = result(go("budget.calls=1", *PRICES, f"model.usd_per_million_cached_input={price}"))["steps"]
    assert (step["cached_tokens"], step["total_tokens"], step["usd"]) == (80, 150, usd)


@pytest.mark.parametrize(
    "answer",
    [
        lambda: Answer(body={"choices": [], "usage": USAGE}),
        lambda: Answer(body={"choices": [{"finish_reason": "content_filter: OTHER"}], "usage": USAGE}),
        lambda: billed(USAGE, message={"content": None, "refusal": "I cannot help with that."}),
        lambda: Answer("x" * 17 * 2**20, tokens=(100, 50)),
    ],
    ids=["no choices", "filtered", "declined", "over the size limit"],
)
def test_a_billed_answer_without_a_reply_is_one_charged_trial(go, server, answer):
    server.script = lambda _: answer()

    for _ in ("launch", "resume"):
        found = result(go("budget.tokens=150"))

        assert [(step["outcome"], step["total_tokens"]) for step in found["steps"]] == [("refused", 150)]
        assert ("never replied" in found["error"], len(server.requests)) == (True, 1)


def test_a_reply_that_the_server_cut_is_retried_and_its_bill_is_overspend(go, server):
    cut = Answer("```python\ndef solve(", finish_reason="insufficient_system_resource", tokens=(100, 7))
    server.script = lambda _: returning(3) if server.requests[1:] else cut

    found = result(go("budget.calls=1", *PRICES))

    assert [step["score"] for step in found["steps"]] == [3]
    assert (found["spend"]["tokens"], found["overspend"]) == (120, {"calls": 1, "tokens": 107, "usd": 270})


@pytest.mark.parametrize(
    ("sampler", "good_replies", "unit", "per_call"),
    [("iterative", 0, "usd", 400), ("random", 0, "tokens", 120), ("random", 5, "usd", 400)],
)
def test_billed_failures_stop_the_run_within_a_quarter_over_the_budget(
    go, server, sampler, good_replies, unit, per_call
):
    settings = [f"sampler={sampler}", f"budget.{unit}={8 * per_call}", "evaluation.rechecks=0", *PRICES]
    server.script = lambda _: (
        returning(1) if len(server.requests) <= good_replies else Answer("", finish_reason="error")
    )

    stopped = go(*settings)

    assert stopped.status == "failed"
    assert f"over a quarter of budget.{unit}" in stopped.error
    assert len(server.requests) <= 8 + 2 + 1

    server.script = lambda _: returning(1)
    server.requests.clear()
    resumed = result(go(*settings))

    assert (resumed["status"], resumed["spend"]["calls"]) == ("finished", 8)
    assert len(server.requests) == 8 - good_replies


def test_a_byte_that_is_not_utf_8_spoils_one_character(go, server):
    reply = b'{"choices": [{"message": {"content": "caf\xe9\\n```python\\ndef solve(): return 4\\n```"}}]}'
    server.script = lambda _: Answer(body=reply)
    [step] = result(go("budget.calls=1"))["steps"]
    assert (step["score"], step["raw_response"][:4]) == (4, "caf\ufffd")


@pytest.mark.parametrize("field", ["model=other", "n=4", "stream=true", "messages=[]"])
def test_extra_body_cannot_make_the_record_untrue(go, server, field):
    with pytest.raises(BenchError, match=f"model.extra_body sets `{field.split('=')[0]}`"):
        go(f"++model.extra_body.{field}")
    assert server.requests == []


class Brief(Sampler):
    def search(self, initial, rng):
        yield Proposal([initial], sampling={"max_completion_tokens": 9})


@pytest.mark.parametrize("field", ["max_completion_tokens", "max_tokens"])
def test_a_samplers_own_limit_is_sent_under_the_servers_name_for_it(go, server, field):
    [step] = result(go(*sampler_of(Brief), f"model.max_tokens_field={field}"))["steps"]
    for request in (step["parameters"], *server.requests):
        assert {name: value for name, value in request.items() if name.startswith("max_")} == {field: 9}
