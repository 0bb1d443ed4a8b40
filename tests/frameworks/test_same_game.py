"""The gateway does for a framework what the engine does for our samplers."""

import pytest

from autoresearch_bench.store import RunFollower
from tests.support.landscape import SIGNATURE
from tests.support.scripted_server import Answer, refusal


def test_a_field_that_the_run_leaves_out_is_not_sent(go, server):
    nulls = ["model.temperature=null", "+model.extra_body.stop=null"]

    go("ask('hello', temperature=0.7, top_p=0.5, stop=['x'])", *nulls)

    [request] = server.requests
    assert (request.keys() & {"temperature", "stop"}, request["top_p"]) == (set(), 0.5)


def test_reasoning_reaches_a_framework_in_fields_of_its_own(go, server, reported):
    said = ["<think>\ndraft\n</think>\n\nanswer", "<think>\ndraft, cut off", "`</think>` is a tag"]

    def script(request):
        message = {"content": request["messages"][0]["content"], "reasoning_details": SIGNATURE}
        return Answer(body={"choices": [{"message": message}]})

    server.script = script
    bodies = [{"messages": [{"role": "user", "content": text}]} for text in said]

    result = go(f"report(got=[post(CHAT, body)['choices'][0]['message'] for body in {bodies}])")

    got = reported()["got"]
    assert [message["content"] for message in got] == ["answer", "", said[2]]
    assert ["draft" in message.get("reasoning_content", "") for message in got] == [True, True, False]
    assert got[0]["reasoning_details"] == SIGNATURE
    assert [step["raw_response"] for step in result["steps"]] == said


@pytest.mark.parametrize(("tries", "refused"), [(60, 1), (10**6, 4)])
def test_a_refused_request_is_repeated_free_unless_the_framework_is_stuck(go, server, tries, refused):
    too_long = refusal(400, "This model's maximum context length is 10 tokens.")
    server.script = lambda request: (
        too_long if request["messages"][0]["content"] == "long" else Answer("Yes.")
    )
    script = f"""
        ask("short")
        for _ in range({tries}):
            try:
                ask("long")
            except urllib.error.HTTPError as error:
                assert json.load(error)["error"]["code"] == "context_length_exceeded"
        while True:
            ask("short")
    """

    go(script, "budget.calls=3")
    result = go(script, "budget.calls=5")

    assert (result["ended_by"], len(server.requests)) == ("calls", 5)
    assert [step["outcome"] for step in result["steps"]].count("context_overflow") == refused


def test_cut_replies_are_counted_with_those_that_had_asked_for_more(go, server, tmp_path):
    server.script = lambda request: Answer("So", finish_reason=request["messages"][0]["content"])
    script = """
        ask("length"), ask("length", max_tokens=500), ask("length", max_tokens=501)
        ask("stop", max_tokens=501)
    """

    go(script, "model.max_tokens=500")

    ledger = RunFollower(tmp_path / "sweep/run").poll().ledger()
    assert (ledger.cut_off, ledger.cut_below_asked, ledger.refused) == (3, 1, 0)


@pytest.mark.parametrize(
    ("maximize", "initial", "scores", "weights"),
    [
        (False, 4, [4, 8, 2, -4], [1, 0.5, 1.5, 3]),
        (False, None, [4e6, 8e6, 2e6], [1, 0.5, 1.5]),
        (True, -4, [-8, 4], [0.5, 3]),
        (True, 4, [2, 8], [2, 8]),
    ],
)
def test_openevolves_form_has_a_positive_fitness_in_the_same_order(
    go, reported, maximize, initial, scores, weights
):
    script = f"""
        import evaluator
        def metrics(value):
            Path("it.py").write_text(constant(value))
            return evaluator.evaluate("it.py")
        report(got=[metrics(value) for value in {scores}])
    """

    go(script, maximize=maximize, initial=f"def solve():\n    return {initial}\n")

    assert [each["combined_score"] for each in reported()["got"]] == weights
    assert [float(each["exact_score"]) for each in reported()["got"]] == scores
