"""Long conversations in the journal."""

import json

import pytest
from hypothesis import given, settings, strategies as st

from autoresearch_bench.core import Reply
from autoresearch_bench.store import Call, Journal, Rollback

TOOLS = [{"name": "bash", "description": "Runs a command. " * 500}]


def call(index, messages, **parameters):
    return Call(
        index=index,
        at=1.0,
        kind="question",
        messages=messages,
        parameters=parameters,
        reply=Reply("."),
        usd=None,
    )


def record(folder, requests):
    """Appends each and reads it back, as a run does. Returns the journal."""
    journal = Journal(folder)
    for index, messages in enumerate(requests):
        journal.append(call(index, messages, tools=TOOLS, seed=index))
        assert journal.call(index).messages == messages
    return journal


def agents(turns, names="ab"):
    """Agents that take turns. Each has the time in its first message, and a cache mark on its last."""
    for turn in range(turns):
        for name in names:
            history = [{"role": "user", "content": f"{name} {n} " * 100} for n in range(2 * turn + 1)]
            history[-1]["cache_control"] = {"type": "ephemeral"}
            yield [{"role": "system", "content": f"It is {turn}."}, *history]


def test_twice_the_turns_take_twice_the_space_and_read_back_whole_in_any_order(tmp_path):
    short, long = (record(tmp_path / str(turns), agents(turns)) for turns in (100, 200))

    assert long.path.stat().st_size < 2.1 * short.path.stat().st_size
    requests, reopened = list(agents(100)), Journal(short.directory)
    for index in (199, 3, 120, 121, 119, 198):
        found = reopened.call(index)
        assert (found.messages, found.parameters) == (requests[index], {"tools": TOOLS, "seed": index})


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.lists(st.sampled_from("aab"), min_size=7, max_size=14), max_size=8))
def test_any_requests_read_back_as_they_were(tmp_path_factory, texts):
    requests = [[{"role": "user", "content": it} for it in each] for each in texts]
    reopened = Journal(record(tmp_path_factory.mktemp("run"), requests).directory)

    assert [reopened.call(index).messages for index in reversed(range(len(requests)))] == requests[::-1]


def test_a_rollback_leaves_each_reply_with_its_own_request(tmp_path):
    old, new = list(agents(10, "a")), list(agents(10, "b"))
    journal = record(tmp_path, old)
    journal.append(Rollback(1.0, 7))
    for index, messages in [(7, old[7]), (8, new[8]), (9, new[9])]:
        journal.append(call(index, messages))

    for each in (journal, Journal(tmp_path)):
        assert [each.call(index).messages for index in (9, 8, 7)] == [new[9], new[8], old[7]]
        assert [it.messages for it in each.overspend_records()] == old[8:]


def test_what_a_deleted_line_held_is_marked_as_lost_and_is_stored_again(tmp_path):
    requests = list(agents(12, "a"))
    path = record(tmp_path, requests[:10]).path
    path.write_text("".join(it for it in path.read_text().splitlines(True) if json.loads(it)["index"] != 7))

    journal = Journal(tmp_path)
    after = journal.call(9).messages
    assert len(after) == 20 and after[-4:] == requests[9][-4:] and "deleted" in after[1]["content"]
    journal.append(call(7, requests[10]))
    journal.append(call(10, requests[11]))
    reopened = Journal(tmp_path)
    assert [reopened.call(index).messages for index in (10, 9, 7)] == [requests[11], after, requests[10]]


@pytest.mark.parametrize("spans", [[[0, 10**30]] * 50, [[10**30, 10**31]], [[-5, -1]]])
def test_made_up_spans_cannot_swell_a_request(tmp_path, spans):
    path = record(tmp_path, agents(6, "a")).path
    *lines, last = map(json.loads, path.read_text().splitlines())
    last["continues"]["messages"] = spans
    path.write_text("".join(json.dumps(line) + "\n" for line in [*lines, last]))

    assert len(Journal(tmp_path).call(5).messages) <= 14
