"""A budget in tokens or dollars bounds the bill that the server itself keeps."""

import asyncio
import json
import random
from contextlib import suppress

import pytest

from autoresearch_bench import Question, Sampler
from autoresearch_bench.engine.meter import Meter
from autoresearch_bench.engine.run import Run
from autoresearch_bench.gateway.session import GatewaySession
from autoresearch_bench.llm import retries
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.reader import cost_of
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan import planner
from tests.support.scripted_server import Answer, is_probe, refusal
from tests.support.strategies import sampler_of
from tests.support.toy import result_of, write_toy

MAX_TOKENS = 200
SETTINGS = [
    "model.usd_per_million_input=3",
    "model.usd_per_million_output=15",
    f"model.max_tokens={MAX_TOKENS}",
    "model.stream=false",
    "evaluation.rechecks=0",
]
FAULTS = [
    lambda tokens: Answer("", finish_reason="error", tokens=tokens),
    lambda _: Answer(drop=True),
    lambda _: refusal(500, "It broke."),
    lambda _: refusal(504, "The gateway timed out."),
]


class Till:
    """A script that bills every request that it works on, whether or not it then says so."""

    def __init__(self, rng, fault_rate):
        self.rng, self.fault_rate = rng, fault_rate
        self.bills = {"tokens": [], "usd": []}

    def __call__(self, request):
        rng = self.rng
        if rng.random() < self.fault_rate / 4:
            return refusal(rng.choice([429, 503]), "Busy.")
        prompt = len(json.dumps(request["messages"])) // rng.choice([1, 4])
        output = 1 if is_probe(request) else rng.choice([5, MAX_TOKENS])
        self.bills["tokens"].append(prompt + output)
        self.bills["usd"].append((3 * prompt + 15 * output) / 1e6)
        is_fault = rng.random() < self.fault_rate
        answer = rng.choice(FAULTS)((prompt, output)) if is_fault else Answer("Yes.", tokens=(prompt, output))
        answer.delay_s = rng.uniform(0, 0.01)
        return answer


def bursts(rng):
    """Small prompts, and then large ones, 64 at once."""
    while True:
        yield ["?"] * rng.randint(1, 4)
        yield ["?" * rng.choice([10, 1000, 20_000])] * 64


class Bursts(Sampler):
    def search(self, initial, rng):
        for prompts in bursts(random.Random(initial.code)):
            yield [Question(prompt) for prompt in prompts]


class Command:
    """Sends the same bursts through the gateway."""

    def __init__(self, meter: Meter):
        self.meter, self.replay = meter, meter.update_ledger

    async def search(self, on_progress):
        session, at_once = GatewaySession(self.meter, False, 0, lambda: None), True
        try:
            for prompts in bursts(random.Random(self.meter.spec.config.seed)):
                requests = ({"messages": [{"role": "user", "content": prompt}]} for prompt in prompts)
                if not all(await asyncio.gather(*map(session.complete, requests))):
                    at_once = False
                    break
        finally:
            await session.close(at_once=at_once)
        if session.fault:
            raise session.fault
        return self.meter.gate.ended_by()


@pytest.fixture
def launch(engine, server, tmp_path, monkeypatch):
    """Returns a function that plans a run, and gives one that launches it and may kill it."""
    monkeypatch.setattr(retries, "_FIRST_BACKOFF_S", 0.002)
    monkeypatch.setattr(retries, "_LONGEST_BACKOFF_S", 0.002)

    def plan(searcher, *overrides):
        toy = write_toy(tmp_path / "toy")
        plan = engine.plan(
            tmp_path / "s", *server.overrides, *toy, *sampler_of(Bursts), *SETTINGS, *overrides
        )
        [spec], folder = plan.runs, SweepFolder(plan)
        folder.release()

        async def drive(run, kill_at):
            async with engine.services(spec) as services:
                task = asyncio.create_task(run.drive(folder.header(spec), services, 0, lambda: None))
                while not task.done() and (kill_at is None or len(server.requests) < kill_at):
                    await asyncio.sleep(0.001)
                left = run.journal.path.read_bytes()
                task.cancel()
                with suppress(asyncio.CancelledError):
                    await task
                run.journal.path.write_bytes(left)  # A killed process writes nothing more.

        def launch(kill_after=None):
            run = Run(spec, tmp_path / "run", *([Command] if searcher == "command" else []))
            run.replay()
            asyncio.run(drive(run, kill_after and len(server.requests) + kill_after))
            return run

        return launch

    return plan


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("searcher", ["sampler", "command"])
def test_the_bill_is_at_most_a_quarter_over_plus_one_call(launch, server, searcher, seed):
    rng = random.Random(f"{searcher} {seed}")
    unit, limit = rng.choice([("tokens", 3000), ("tokens", 30_000), ("usd", 0.02), ("usd", 0.2)])
    server.script = till = Till(random.Random(seed), fault_rate=[0, 0.1, 0.5, 1][seed % 4])
    again = launch(searcher, f"budget.{unit}={limit}", f"seed={seed}")

    for kill_after in [*rng.choices([None, 1, 3, 8], k=12), None]:
        run = again(kill_after)
        assert run.status != "failed" or "a quarter" in run.error
        if run.status == "finished":
            break

    bills, journal = till.bills[unit], Journal(run.journal.directory)
    assert 0 < sum(bills) <= 1.25 * limit + max(bills)
    recorded = [*map(journal.call, journal.calls), *journal.overspend_records()]
    assert sum(getattr(cost_of(each), unit) for each in recorded) >= sum(bills) * (1 - 1e-9)


@pytest.mark.parametrize("searcher", ["sampler", "command"])
def test_resumes_share_the_quarter_until_the_budget_is_raised(launch, server, searcher):
    server.script = lambda _: Answer("", finish_reason="error", tokens=(100, 100))
    again = launch(searcher, "budget.tokens=1000")

    errors = [again().error for _ in range(9)]

    assert len(server.requests) == 7
    assert "Resume once the server works" in errors[0]
    assert "resume with a larger budget.tokens" in errors[-1]
    server.script = lambda _: Answer("Yes.", tokens=(100, 100))
    assert launch(searcher, "budget.tokens=6000", "budget.calls=3")().status == "finished"


def test_under_a_stopping_rule_the_advice_is_for_the_whole_sweep(launch, server, monkeypatch):
    server.script = lambda _: Answer("", finish_reason="error", tokens=(100, 1500))
    monkeypatch.setattr(planner, "make_rule", lambda _: None)  # One run has nothing to be compared with.
    again = launch("sampler", "budget.tokens=1000", "study.stop_early=true")

    errors = [again().error for _ in range(2)]

    assert "resume the whole sweep with a larger budget.tokens" in errors[-1]
    assert "--at" not in errors[-1]


@pytest.mark.parametrize("searcher", ["sampler", "command"])
def test_a_kill_counts_what_was_in_flight_and_leaves_the_whole_budget(launch, server, searcher):
    server.script = lambda _: Answer("Yes.", tokens=(50, 200), delay_s=0 if len(server.requests) < 6 else 60)
    again = launch(searcher, "budget.tokens=100000", "budget.calls=30")
    killed = again(kill_after=6)
    in_flight = len(Journal(killed.journal.directory).reservations)
    server.script = lambda _: Answer("Yes.", tokens=(50, 200))

    result = result_of(again().journal.directory)

    assert (result["status"], result["spend"]["calls"]) == ("finished", 30)
    assert result["overspend"]["calls"] == in_flight >= 1
    assert 250 * in_flight < result["overspend"]["tokens"] <= 25_000


@pytest.mark.parametrize(("limit", "at_once"), [(10**7, 8), (1000, 1)])
def test_the_bound_wins_over_concurrency(launch, server, limit, at_once):
    server.script = lambda _: Answer("Yes.", tokens=(10, 10), delay_s=0.1 if at_once > 1 else 0.01)
    launch("command", f"budget.tokens={limit}", "budget.calls=20", "model.max_concurrency=8")()
    assert server.most_in_flight == at_once


@pytest.mark.parametrize(("status", "lost"), [(429, 0), (503, 0), (500, 1), (504, 1)])
def test_a_request_that_was_turned_away_is_free(launch, server, status, lost):
    server.script = lambda _: Answer("Yes.") if server.requests[1:] else refusal(status, "No.")
    result = result_of(launch("sampler", "budget.tokens=100000", "budget.calls=1")().journal.directory)
    assert (result["spend"]["tokens"], result["overspend"]["calls"]) == (120, lost)
