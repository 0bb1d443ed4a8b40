"""A framework's requests on their way through the meter, without HTTP or a process."""

import asyncio

import pytest

from autoresearch_bench.gateway.apis.chat import read_request
from autoresearch_bench.store.journal.journal import Journal
from tests.support.scripted_server import Answer
from tests.support.strategies import constant
from tests.support.toy import journal_of

CHAT = read_request({"model": "theirs", "seed": 1, "messages": [{"role": "user", "content": "return 1"}]}, {})


def test_a_flood_gets_exactly_the_calls_of_the_budget_and_its_programs_are_still_scored(launch, server):
    async def flood(session):
        replies = await asyncio.gather(*(session.complete({**CHAT, "n": 2}) for _ in range(10)))
        return sum(map(len, filter(None, replies))), await session.evaluate(constant(4))

    (answered, evaluation), meter = launch(flood, "budget.calls=5")

    assert (answered, len(server.requests), meter.gate.ended_by()) == (5, 5, "calls")
    assert len({request["seed"] for request in server.requests}) == 5
    assert {request["model"] for request in server.requests} == {"my-model"}
    assert evaluation["score"] == meter.ledger.best_score == 4


def test_a_caller_that_repeats_itself_pays_nothing_twice(launch, server, engine):
    async def twice(session):
        replies = [(await session.complete(CHAT))[0].content for _ in range(2)]
        return replies, (await session.evaluate(constant(4)))["score"]

    first, _ = launch(twice)
    engine.evaluated.clear()
    again, meter = launch(twice, replay=True)

    assert again == first and first[0][0] != first[0][1]
    assert (len(server.requests), engine.evaluated, meter.ledger.trials) == (2, [], 3)


def test_the_reply_that_crosses_the_budget_is_withheld_until_an_extension(launch, server):
    server.script = lambda _: Answer("Yes.", tokens=(60, 40))

    async def three(session):
        replies = [len(await session.complete(CHAT) or []) for _ in range(3)]
        return replies, (await session.evaluate(constant(1)))["score"]

    assert launch(three, "budget.tokens=150")[0] == ([1, 0, 0], 1)
    assert launch(three, "budget.tokens=300")[0][0] == [1, 1, 1]
    assert len(server.requests) == 3


def test_tools_and_tool_calls_are_journalled_whole(launch, server, tmp_path):
    calls = [{"id": "a", "type": "function", "function": {"name": "bash", "arguments": '{"command": "ls"}'}}]
    server.script = lambda _: Answer(body={"choices": [{"message": {"content": None, "tool_calls": calls}}]})
    messages = [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_call_id": "a", "content": "x"},
    ]
    body = {"messages": messages, "tools": [{"type": "function", "function": {"name": "bash"}}]}

    [reply], _ = launch(lambda session: session.complete(body))

    [line] = journal_of(tmp_path / "run", "reply")
    assert list(reply.tool_calls) == line["reply"]["tool_calls"] == calls
    assert server.requests == [{**line["parameters"], "messages": messages}]
    assert line["parameters"]["tools"] == body["tools"]


def test_a_caller_that_hangs_up_is_still_charged(launch, server):
    server.script = lambda _: Answer("Late.", delay_s=0.3)

    async def impatient(session):
        call = asyncio.create_task(session.complete(CHAT))
        while not server.requests:
            await asyncio.sleep(0.01)
        call.cancel()

    assert launch(impatient)[1].ledger.spend.calls == 1


@pytest.mark.parametrize(("budget", "scored"), [("evaluations=7", 7), ("calls=7", 100)])
def test_evaluations_alone_come_to_an_end(launch, budget, scored):
    async def tuning(session):
        return [await session.evaluate(constant(n % 2)) for n in range(110)]

    evaluations, meter = launch(tuning, f"budget.{budget}")

    assert len(list(filter(None, evaluations))) == meter.ledger.spend.evaluations == scored


def test_a_recheck_reaches_no_budget(launch):
    async def rechecked(session):
        await session.evaluate(constant("__import__('random').random()"))
        await session._meter.evaluate_winners()

    _, meter = launch(rechecked, "budget.evaluations=2")

    meter.update_ledger()
    assert len(set(Journal(meter.journal.directory).reevaluations["recheck", 0].scores)) == 3
    assert (meter.ledger.spend.evaluations, meter.ledger.ended_by) == (1, None)


def test_a_caller_that_retries_after_a_fault_buys_nothing_more(launch, server):
    server.script = lambda _: Answer("Yes.", tokens=None)

    async def stubborn(session):
        assert await session.complete(CHAT) is None
        assert "no token usage" in str(session.fault)
        return await session.complete(CHAT)

    assert (launch(stubborn, "budget.tokens=1000")[0], len(server.requests)) == (None, 1)


def test_the_place_of_a_deleted_line_is_filled(launch, server, tmp_path):
    async def six(session):
        return sum([len(await session.complete(CHAT) or []) for _ in range(6)])

    launch(six, "budget.calls=3")
    path = tmp_path / "run" / "journal.jsonl"
    path.write_text("".join(line for line in path.read_text().splitlines(True) if '"index":1,' not in line))

    assert (launch(six, "budget.calls=4")[0], len(server.requests)) == (4, 5)
