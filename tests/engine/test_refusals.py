"""One bad request is a trial. A server that is down, or a setting that it refuses, stops the run."""

import pytest

from autoresearch_bench.engine.meter import request_seed
from tests.support.scripted_server import Answer, is_probe, refusal
from tests.support.toy import climbing, journal_of, result_of, returning

FILTERED = refusal(400, "The prompt triggered our content management policy.")


def result(run):
    return result_of(run.journal.directory)


def seed_of(index):
    return request_seed(0, "toy", {}, index)


def poisoning(index, answer):
    return lambda request: answer if request["seed"] == seed_of(index) else climbing(request)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (FILTERED, "content management policy"),
        (refusal(403, "Your input was flagged"), "flagged"),
        (Answer(status=413, body=b"<html>Entity Too Large</html>"), "Too Large"),
        (refusal(429, "Request too large for gpt on tokens per min"), "Request too large"),
        (Answer(body={"error": {"code": 403, "message": "moderation"}}), "moderation"),
    ],
    ids=["filter", "moderation", "413", "over a minute's allowance", "in a 200"],
)
def test_a_request_that_is_rejected_alone_is_a_trial_and_its_probe_is_overspend(go, server, answer, words):
    server.script = poisoning(1, answer)
    settings = ["sampler=iterative", "sampler.samples_per_step=1", "budget.calls=3"]

    found = result(go(*settings, "model.usd_per_million_input=1e6", "model.usd_per_million_output=0"))

    step = found["steps"][1]
    assert (found["status"], found["spend"]["calls"]) == ("finished", 3)
    assert (step["outcome"], step["total_tokens"]) == ("refused", 0)
    assert words in step["error"]
    assert found["overspend"] == {"calls": 1, "tokens": 13, "usd": 12}
    assert [is_probe(request) for request in server.requests] == [False, False, True, False]
    probe, sent = server.requests[2], server.requests[1]
    assert probe | {"messages": 0, "seed": 0} == sent | {"messages": 0, "seed": 0}


def test_an_extension_does_not_send_a_refused_request_again(go, server):
    server.script = poisoning(0, FILTERED)
    go("budget.calls=2")

    found = result(go("budget.calls=3"))

    assert (found["steps"][0]["outcome"], len(server.requests)) == ("refused", 4)
    assert found["overspend"]["calls"] == 1


@pytest.mark.parametrize(
    "words",
    [
        "You passed 9000 input tokens. However, the model's context length is only 8192 tokens",
        "Input length (9000 tokens) exceeds the maximum allowed length (8186 tokens).",
        "prompt is too long: 210000 tokens > 200000 maximum",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
    ],
    ids=["vLLM", "SGLang", "Anthropic", "Gemini"],
)
def test_an_overflow_is_known_in_each_servers_words(go, server, words):
    server.script = poisoning(0, refusal(400, words))
    [step] = result(go("budget.calls=1"))["steps"]
    assert (step["outcome"], step["error"], len(server.requests)) == ("context_overflow", words, 1)


def test_an_error_for_one_seed_is_mended_by_another_which_is_recorded(go, server):
    server.script = poisoning(0, refusal(500, "could not parse the output"))

    run = go("budget.calls=1", "model.max_retries=0")

    [step] = result(run)["steps"]
    assert step["outcome"] != "refused"
    assert step["parameters"]["seed"] == server.requests[-1]["seed"] != seed_of(0)


@pytest.mark.parametrize(
    ("answer", "words"),
    [
        (FILTERED, "content management"),
        (refusal(503, "down"), "HTTP 503: down"),
        (refusal(500, "broken"), "HTTP 500: broken"),
        (refusal(429, "You exceeded your current quota"), "quota"),
        (refusal(402, "Insufficient credits"), "credits"),
    ],
    ids=["400", "503", "500", "429", "402"],
)
def test_when_every_request_fails_the_run_does_and_no_trial_is_recorded(go, server, answer, words):
    server.script = lambda _: answer

    run = go("budget.calls=4", "model.max_retries=0", "model.outage_s=0.2")

    assert run.status == "failed"
    assert words in run.error
    assert journal_of(run.journal.directory, "reply") == []


def test_replies_from_before_an_account_ran_dry_are_no_evidence(go, server):
    dry = refusal(400, "Your credit balance is too low")
    server.script = lambda _: returning(1, delay_s=0.2) if len(server.requests) <= 2 else dry

    run = go("budget.calls=6")

    replies = journal_of(run.journal.directory, "reply")
    assert (run.status, [line["reply"]["finish_reason"] for line in replies]) == ("failed", ["stop"] * 2)


@pytest.mark.parametrize(
    ("refuses", "words", "setting"),
    [
        ({"seed"}, 'Unknown name "seed": Cannot find field.', "++model.extra_body.seed=null"),
        ({"temperature", "top_p"}, "`temperature` and `top_p` cannot both be set", "model.top_p=null"),
        (
            {"max_tokens"},
            "Use 'max_completion_tokens', not 'max_tokens'",
            "model.max_tokens_field=max_completion_tokens",
        ),
    ],
    ids=["Gemini", "Claude", "OpenAI"],
)
def test_a_refused_field_names_the_setting_that_leaves_it_out(go, server, refuses, words, setting):
    server.script = lambda request: refusal(400, words) if refuses <= request.keys() else returning(1)

    assert setting in go("budget.calls=1").error
    assert go("budget.calls=1", setting, name="mended").status == "finished"


def test_a_server_that_takes_no_system_message_stops_the_run(go, server):
    server.script = lambda request: FILTERED if request["messages"][0]["role"] == "system" else returning(1)
    assert go("budget.calls=1", "prompt.system=Hello").status == "failed"


def test_a_run_that_never_had_a_reply_fails_and_a_resume_asks_again(go, server):
    server.script = lambda request: climbing(request) if is_probe(request) else FILTERED
    run = go("budget.calls=2")
    assert (run.status, "never replied" in run.error, "content management" in run.error) == (
        "failed",
        True,
        True,
    )

    server.script = lambda _: returning(7)
    found = result(go("budget.calls=2"))
    assert (found["status"], found["best_score"], found["spend"]["calls"]) == ("finished", 7, 2)
