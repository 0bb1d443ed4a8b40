"""Where a call's dollars come from."""

import sys

import pytest

from autoresearch_bench import BenchError, Question, Sampler
from autoresearch_bench.cli.sweep.ceilings import concurrency_notes, summarise_ceilings
from autoresearch_bench.config import ModelConfig
from autoresearch_bench.llm.apis.usage import read_usage
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan import price_list
from autoresearch_bench.sweep.plan.resume import plan_resume
from tests.engine.test_billing import USAGE, billed, result
from tests.support.model_pool import connect
from tests.support.scripted_server import Answer
from tests.support.strategies import sampler_of

needs_the_library = pytest.mark.skipif(sys.version_info < (3, 11), reason="genai-prices needs Python 3.11")
SONNET = ["model=anthropic", "model.name=claude-sonnet-4-5"]
OWN = {
    "usd_per_million_input": 3,
    "usd_per_million_output": 15,
    "usd_per_million_cached_input": 0.3,
    "usd_per_million_cache_write": 3.75,
    "price_tiers": [{"above_tokens": 200_000, "input": 6, "output": 22.5}],
}
CACHED = {"cache_read_input_tokens": 90_000}


@pytest.mark.parametrize("source", ["own", pytest.param("listed", marks=needs_the_library)])
@pytest.mark.parametrize(
    ("usage", "usd"),
    [
        ({"prompt_tokens": 100_000, "prompt_tokens_details": {"cached_tokens": 0}, **CACHED}, 0.057),
        ({"input_tokens": 10_000, **CACHED}, 0.057),
        ({"input_tokens": 100_000, "input_tokens_details": {"cached_tokens": 90_000}}, 0.057),
        ({"prompt_tokens": 100_000, "cache_creation_input_tokens": 100_000}, 0.375),
        ({"prompt_tokens": 100_000, "prompt_tokens_details": {"cache_write_tokens": 100_000}}, 0.375),
        ({"prompt_tokens": 200_000}, 0.6),
        ({"prompt_tokens": 300_000}, 1.8),
    ],
)
def test_cache_reads_cache_writes_and_long_prompts_have_their_prices(source, usage, usd):
    listed = {"listed_prices": price_list._look_up("anthropic", "claude-sonnet-4-5")}
    model = ModelConfig(**(OWN if source == "own" else listed))
    assert model.cost(read_usage({**usage, "completion_tokens": 0})) == pytest.approx(usd)


@needs_the_library
@pytest.mark.parametrize(
    ("own", "reported", "usd"),
    [
        ([], {}, 0.00105),
        ([], {"cost": 0.5}, 0.5),
        ([], {"cost": 0.05, "is_byok": True, "cost_details": {"upstream_inference_cost": 1}}, 1.05),
        (["model.usd_per_million_input=1e6", "model.usd_per_million_output=0"], {"cost": 0.5}, 100),
    ],
)
def test_own_prices_come_first_then_the_servers_cost_then_the_list(go, server, own, reported, usd):
    server.models, server.script = ["claude-sonnet-4-5"], lambda _: billed(USAGE | reported)
    found = result(go("model.provider=anthropic", "budget.calls=1", "evaluation.rechecks=0", *own))
    assert found["spend"]["usd"] == pytest.approx(usd)


def test_a_reported_cost_keeps_a_budget_without_any_prices(go, server):
    server.script = lambda _: billed(USAGE | {"cost": 0.3})
    found = result(go("model.provider=openrouter", "budget.usd=1", "evaluation.rechecks=0"))
    assert (found["ended_by"], found["spend"]["calls"], len(server.requests)) == ("usd", 3, 4)

    server.script = lambda _: billed(USAGE)
    assert "reported no cost" in go("model.provider=openrouter", "budget.usd=1", name="other").error


@needs_the_library
def test_a_sweep_keeps_the_prices_of_its_first_launch(engine, tmp_path, monkeypatch):
    plan = engine.plan(tmp_path / "sweep", *SONNET, "budget.usd=1")
    SweepFolder(plan).release()
    monkeypatch.setattr(price_list, "_look_up", lambda *_: ())

    [resumed] = plan_resume(tmp_path / "sweep", []).runs

    assert resumed.config.model.prices == plan.runs[0].config.model.prices
    assert [tier.input for tier in resumed.config.model.prices] == [3, 6]


def test_a_budget_in_dollars_is_refused_for_a_model_that_is_not_listed(engine, tmp_path):
    with pytest.raises(BenchError, match="has none for `no-such-model`"):
        engine.plan(tmp_path / "sweep", "model=openai", "model.name=no-such-model", "budget.usd=1")


@needs_the_library
def test_launch_says_what_can_be_spent_and_when_that_limits_concurrency(engine, tmp_path):
    small, large = (
        [engine.plan(tmp_path / "s", *SONNET, f"budget.usd={n}").runs[0].config] for n in (1, 100)
    )
    assert "$2.50" in summarise_ceilings(small * 2)
    assert "at most 4 calls at a time" in concurrency_notes(small)[0]
    assert concurrency_notes(large) == []


class Wordy(Sampler):
    def search(self, initial, rng):
        yield Question("one more word " * 2000)


@pytest.mark.parametrize(("counted", "outcome"), [(2048, "context_overflow"), (6000, "answered")])
def test_a_prompt_that_the_server_cut_in_silence_is_an_overflow(go, server, counted, outcome):
    server.script = lambda _: Answer("Yes.", tokens=(counted, 2))
    [step] = result(go(*sampler_of(Wordy), "evaluation.rechecks=0"))["steps"]
    assert (step["outcome"], step["total_tokens"]) == (outcome, counted + 2)


def test_a_reply_limit_that_fills_the_context_is_refused(server):
    with pytest.raises(BenchError, match="leaves no room for a prompt"):
        connect(server.url, max_tokens=server.context)
