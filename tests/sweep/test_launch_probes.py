"""The probes of a launch's checks lie within the bound on the bill."""

import asyncio

import pytest

from autoresearch_bench.engine import Run, room_for_probes
from autoresearch_bench.llm import ProbeAllowance
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.services import SweepServices
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.processes import bench
from tests.support.scripted_server import Answer, ScriptedServer, is_probe
from tests.support.toy import climbing, result_of, write_toy

NO_LIST = Answer(body={"data": []})


@pytest.mark.parametrize(("budget", "probes"), [("tokens=100", 1), ("tokens=200", 2), ("usd=0.0001", 1)])
def test_checks_stop_at_the_bound_of_the_run_with_least_room(tmp_path, budget, probes):
    """The model is not listed and calls no tool, which would take four probes to find."""
    settings = ["model.usd_per_million_input=1", "model.usd_per_million_output=1"]
    settings += ["sampler=mini_swe_agent", f"budget.{budget},1000000"]
    with ScriptedServer(lambda request: Answer("OK", tokens=(100, 100))) as server:
        server.listing = NO_LIST
        specs = make_plan(expand([*server.overrides, *settings], multirun=True)).runs
        bills = [Run(spec, tmp_path / spec.name).meter.bill for spec in specs]
        services = SweepServices(specs, ProbeAllowance(lambda: room_for_probes(bills)))
        try:
            asyncio.run(services.connect_models())
        finally:
            services.close()

    assert len(server.requests) == probes


@pytest.mark.parametrize(
    ("failure", "probes"),
    [
        (Answer(status=500, body={"error": "broken"}), 1),
        (Answer(drop=True), 1),
        (Answer(status=503, body={"error": "loading"}), 2),
    ],
    ids=["an error without usage", "no answer", "turned away"],
)
def test_only_a_probe_that_failed_for_free_is_sent_again(failure, probes):
    answers = iter([failure, Answer("OK")])
    with ScriptedServer(lambda request: next(answers)) as server:
        server.listing = NO_LIST
        specs = make_plan(expand([*server.overrides, "budget.tokens=100000"], multirun=False)).runs
        services = SweepServices(specs, ProbeAllowance(lambda: {"tokens": 100_000}))
        try:
            asyncio.run(services.connect_models())
        finally:
            services.close()

    assert len(server.requests) == probes


@pytest.mark.sweeps
def test_a_probe_that_fails_without_usage_is_charged_at_a_reservation(tmp_path, outputs):
    def script(request):
        return Answer(status=500, body={"error": "broken"}) if is_probe(request) else climbing(request)

    with ScriptedServer(script) as server:
        server.listing = NO_LIST
        settings = ["budget.tokens=100000", "budget.calls=2", "model.max_tokens=3000", "sweep_name=s"]
        bench("run", *server.overrides, *write_toy(tmp_path / "toy"), *settings, cwd=tmp_path)

    assert list(map(is_probe, server.requests)) == [True, False, False]
    [run] = (outputs / "s").glob("toy-*")
    overspend = result_of(run)["overspend"]
    assert overspend["calls"] == 1 and overspend["tokens"] > 3000


@pytest.mark.sweeps
def test_resuming_a_run_that_is_at_its_bound_costs_nothing(tmp_path, outputs):
    def script(request):
        return Answer("OK", tokens=(20, 1)) if is_probe(request) else Answer("", None, "error", (100, 100))

    with ScriptedServer(script) as server:
        server.listing = NO_LIST
        settings = [*server.overrides, *write_toy(tmp_path / "toy"), "sweep_name=s"]
        bench("run", *settings, "budget.tokens=100", status=1, cwd=tmp_path)
        assert list(map(is_probe, server.requests)) == [True, False]

        resumed = bench("resume", outputs / "s", status=1)

    assert len(server.requests) == 2 and "resume with a larger budget.tokens" in resumed.stderr
