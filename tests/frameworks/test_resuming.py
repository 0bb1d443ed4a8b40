"""A command goes on by replay, from its own checkpoint, or not at all. No reply is bought twice."""

import pytest

from autoresearch_bench import compare_runs
from tests.support.scripted_server import Answer
from tests.support.toy import HELD_OUT, delete_line, returning, trials_of, write_toy

NEVER_THE_SAME = """
    state = Path("count")
    count = int(state.read_text()) if state.exists() else 0
    while True:
        ask(f"{time.time()} return {count}")
        count += 1
        score(constant(count))
        state.write_text(str(count))
"""


def test_an_extended_run_is_the_run_that_was_never_stopped(go, server):
    go("climb()", "budget.tokens=700")
    extended = go("climb()", "budget.tokens=1500")
    bought = len(server.requests)

    assert trials_of(extended) == trials_of(go("climb()", "budget.tokens=1500", name="whole"))
    assert bought == extended["spend"]["calls"] + extended["overspend"]["calls"]
    assert extended["framework"]["checkpoint_resumes"] == 0


def test_one_that_does_not_repeat_itself_goes_on_from_its_checkpoint_with_the_meter(go, server):
    for calls in 2, 4, 5:
        result = go(NEVER_THE_SAME, f"budget.calls={calls}", "sampler.checkpoints=true")

    assert [step["score"] for step in result["steps"] if step["kind"] == "candidate"] == [1, 2, 3, 4, 5]
    assert (len(server.requests), result["framework"]["checkpoint_resumes"]) == (5, 2)


def test_after_a_checkpoint_process_ids_are_new_and_a_repeated_program_counts(go, server):
    script = """
        while True:
            ask(f"{time.time()} pid {os.getpid()} return 1")
            score(constant(1))
    """
    for calls in 1, 2, 3:
        result = go(script, f"budget.calls={calls}", "sampler.checkpoints=true")

    assert len({request["messages"][0]["content"].split()[2] for request in server.requests}) == 3
    assert result["spend"]["evaluations"] == 3


def test_with_neither_it_fails_clearly_and_loses_nothing(go, server, tmp_path):
    first = go(NEVER_THE_SAME, "budget.calls=2")

    refused = go(NEVER_THE_SAME, "budget.calls=4")

    assert refused["status"] == "failed" and "did not repeat the requests" in refused["error"]
    assert (tmp_path / "sweep/run/workspace/count").read_text() == "2"
    assert f"resume {tmp_path}/sweep/run budget.calls=2" in refused["error"]
    again = go(NEVER_THE_SAME, "budget.calls=2")
    assert (again["status"], trials_of(again), len(server.requests)) == ("finished", trials_of(first), 2)


@pytest.mark.parametrize("index", [0, 2])
def test_a_command_that_had_exited_starts_again_for_a_lost_line(go, tmp_path, index):
    script = "for value in 1, 2, 3:\n    score(constant(value))"
    expected = trials_of(go(script))
    delete_line(tmp_path / "sweep/run", f'"type":"outcome","index":{index},')

    assert trials_of(go(script)) == expected


def test_a_program_that_takes_the_place_of_a_lost_one_gets_its_own_test(go, tmp_path):
    script = "score(constant(time.time()))"
    first = go(script, "budget.evaluations=1", **HELD_OUT)
    delete_line(tmp_path / "sweep/run", '"type":"outcome","index":0,')

    second = go(script, "budget.evaluations=1", **HELD_OUT)

    assert second["test_score"] == second["best_score"] != first["best_score"]


def test_a_report_names_what_equal_calls_left_unequal(go, engine, server, tmp_path):
    generous = NEVER_THE_SAME + "        score(constant(-count)), score(constant(-10 * count))\n"
    generous += "        if count == 3:\n            sys.exit(1)\n"
    for calls in 1, 6:
        go(generous, f"budget.calls={calls}", "sampler.checkpoints=true", "sampler.departures=one island")
    server.script = lambda request: returning(1) if len(server.requests) < 7 else Answer("No.")
    engine.run(tmp_path / "baseline", *server.overrides, *write_toy(tmp_path / "toy"), "budget.calls=6")

    comparison = compare_runs(tmp_path / "sweep/run", tmp_path / "baseline/run")

    [group] = (it for it in comparison.document["problems"][0]["groups"] if it["framework"])
    assert (group["median"], group["budget_share"], group["early_ends"]) == (3, 0.5, {"crashed": 1})
    assert group["versus"][0]["unequal_resources"]["evaluations"] == 3
    for text in repr(comparison), comparison.to_html():
        for words in (
            "3.0x the evaluations",
            "1 finished early, 1 from a checkpoint",
            "(crashed)",
            "one island",
        ):
            assert words in text
        assert "udget spent" in text
