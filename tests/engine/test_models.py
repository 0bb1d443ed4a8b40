"""Several models in one run, and the manual's strategy that uses two."""

import random
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings, strategies as st

from autoresearch_bench import BenchError, compare_runs, load_results
from autoresearch_bench.store.results.run_result import RunFollower
from autoresearch_bench.tracking.fields import points_of
from tests.support.leaks import holders_of_a_secret
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, journal_of, result_of, returning, trials_of, write_toy

PRICES = {"default": (300, 1500), "cheap": (10, 50)}
MANUAL = Path(__file__).parents[2] / "docs" / "writing-samplers.md"


def sometimes_broken(request):
    return returning("0 / 0") if random.Random(request["seed"] + 1).random() < 0.2 else climbing(request)


@pytest.fixture
def cheap():
    with ScriptedServer(sometimes_broken, models=("small",), key="its-own") as cheap:
        yield cheap


@pytest.fixture
def two(server, cheap):
    server.script = sometimes_broken
    prices = [
        f"{section}.usd_per_million_{side}={price}"
        for section, name in (("model", "default"), ("models.cheap", "cheap"))
        for side, price in zip(("input", "output"), PRICES[name], strict=True)
    ]
    own = ["name=small", f"base_url={cheap.url}", "api_key=its-own", "max_tokens=300", "max_concurrency=2"]
    return ["+model@models.cheap=vllm", *(f"models.cheap.{setting}" for setting in own), *prices]


@pytest.fixture
def reflective(tmp_path, monkeypatch):
    source = re.search(r"file: reflective.py -->\n```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    assert len(source.splitlines()) < 50
    (tmp_path / "reflective.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    return ["~sampler", "sampler._target_=reflective.Reflective"]


def bill(server, name):
    """What the server itself would charge for the requests that it got."""
    counts = [sometimes_broken(request).tokens for request in server.requests]
    return (
        sum(tokens * price for pair in counts for tokens, price in zip(pair, PRICES[name], strict=True)) / 1e6
    )


def test_each_model_is_charged_at_its_own_prices(go, server, cheap, two, reflective):
    run = go(*two, *reflective, "budget.calls=40")

    found = result_of(run.journal.directory)
    bills = {"default": bill(server, "default"), "cheap": bill(cheap, "cheap")}
    assert {name: share["usd"] for name, share in found["spend_by_model"].items()} == pytest.approx(bills)
    assert found["spend"]["usd"] == pytest.approx(sum(bills.values()))
    assert all(bills.values()) and {request["max_tokens"] for request in cheap.requests} == {300}
    assert any("Fix it." in step["prompt_messages"][0]["content"] for step in found["steps"])
    assert load_results(run.journal.directory)[0]["spend_by_model.cheap.calls"] == len(cheap.requests)
    assert holders_of_a_secret(run.journal.directory.parent, "its-own") == []


def test_the_manuals_strategy_survives_a_kill_at_any_byte(engine, server, cheap, two, reflective, tmp_path):
    overrides = [*server.overrides, *write_toy(tmp_path / "toy"), *two, *reflective, "budget.usd=0.3"]
    plan = engine.plan(tmp_path / "sweep", *overrides, "budget.calls=14", "evaluation.rechecks=1")
    whole = engine.run(tmp_path / "sweep", plan=plan)
    folder, data = whole.journal.directory, whole.journal.path.read_bytes()
    expected, bought = result_of(folder), len(server.requests) + len(cheap.requests)
    line_ends = [at + step for at, byte in enumerate(data) if byte == ord("\n") for step in (0, 1)]

    @settings(max_examples=25, suppress_health_check=list(HealthCheck))
    @given(st.integers(0, len(data)) | st.sampled_from(line_ends))
    def check(cut):
        shutil.rmtree(folder)
        folder.mkdir()
        (folder / "journal.jsonl").write_bytes(data[:cut])
        kept = len(journal_of(folder, "reply"))
        in_flight = len(journal_of(folder, "reservation")) - len(journal_of(folder, "release"))
        server.requests.clear(), cheap.requests.clear()

        engine.run(tmp_path / "sweep", plan=plan)

        found = result_of(folder)
        assert trials_of(found) == trials_of(expected)
        assert found["spend"]["usd"] == expected["spend"]["usd"]
        assert found["overspend"]["calls"] == expected["overspend"]["calls"] + in_flight
        assert len(server.requests) + len(cheap.requests) == bought - kept

    check()


def test_compare_ranks_the_manuals_strategy_against_random_at_equal_dollars(go, two, reflective, tmp_path):
    for seed in range(7):
        shared = [*two, "budget.usd=0.4", f"seed={seed}", "evaluation.rechecks=0"]
        go(*(each for each in shared if "cheap" not in each.partition("=")[0]), name=f"random{seed}")
        go(*shared, *reflective, name=f"reflective{seed}")

    comparison = compare_runs(*tmp_path.glob("r*[0-9]"))

    [problem] = comparison.document["problems"]
    baseline, ours = problem["groups"]
    assert (problem["at"], ours["seeds"], ours["versus"][0]["verdict"]) == ({"usd": 0.4}, 7, "better")
    assert 0.2 < ours["usd"] <= 0.4 and 0.2 < baseline["usd"] <= 0.4
    assert sum(share["usd"] for share in ours["spend_by_model"].values()) == pytest.approx(ours["usd"])
    assert "Reflective models.cheap.name=small, per run by model: cheap" in " ".join(str(comparison).split())


def test_weights_mix_the_models_for_any_sampler_by_the_runs_seed(go, server, cheap, two):
    def models(name, *overrides):
        run = go(*two, "model_weights.default=1", "model_weights.cheap=3", *overrides, name=name)
        return [step["model"] for step in result_of(run.journal.directory)["steps"]]

    first = models("a", "budget.calls=40")

    assert 22 <= first.count("cheap") == len(cheap.requests) == 40 - len(server.requests) <= 37
    assert models("b", "budget.calls=12", "sampler=iterative") == first[:12]
    assert models("c", "budget.calls=12", "seed=1") != first[:12]


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (["model_weights.chep=1"], "Did you mean `cheap`"),
        (["model_weights={default:0}"], "Every weight"),
        (["models.cheap.name=null"], "Set models.cheap.name"),
        (["models.cheap.temprature=1"], "Did you mean `temperature`"),
        (["models.cheap.usd_per_million_input=null", "budget.usd=1"], "models.cheap.usd_per_million_input"),
        (["+model@models.default=vllm"], "not `default`"),
    ],
)
def test_a_mistake_names_the_model(go, two, mistake, message):
    with pytest.raises(BenchError, match=message):
        go(*two, *mistake)


def test_with_one_model_unpriced_no_view_gives_a_part_of_the_dollars_as_the_whole(go, two, reflective):
    unpriced = [f"models.cheap.usd_per_million_{side}=null" for side in ("input", "output")]
    folder = go(*two, *reflective, *unpriced, "budget.calls=4").journal.directory

    found, [row] = result_of(folder), load_results(folder)
    metrics = {point.metric for point in points_of(RunFollower(folder).poll(), 0)}
    [group] = compare_runs(folder).document["problems"][0]["groups"]
    assert (
        found["spend"]["usd"] is row["usd"] is group["usd"] is found["spend_by_model"]["cheap"]["usd"] is None
    )
    assert found["spend_by_model"]["default"]["usd"] == group["spend_by_model"]["default"]["usd"] > 0
    assert {name for name in metrics if name.endswith("usd")} == {"models/default/usd"}


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_sampler_searches_and_resumes_in_another_api(go, server, api):
    server.script = lambda _: replace(returning(len(server.requests)), cached_tokens=5, tokens=(100, 20))
    settings = [f"model.api={api}", "sampler=iterative", "prompt.system=Be good."]

    go(*settings, "budget.calls=2")
    run = go(*settings, "budget.calls=4")

    steps = result_of(run.journal.directory)["steps"]
    assert [request.api for request in server.requests] == [api] * 4
    assert sorted(step["score"] for step in steps) == [1, 2, 3, 4]
    assert steps[0]["prompt_messages"][0] == {"role": "system", "content": "Be good."}
    assert (steps[0]["api"], steps[0]["cached_tokens"], "system" in steps[0]["parameters"]) == (api, 5, False)
