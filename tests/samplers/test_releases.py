"""Stored runs of a built-in sampler are pooled with new ones only while its code is the same."""

import json

import pytest

from autoresearch_bench import Question, build_sampler, compare_runs
from autoresearch_bench.config.settings import SamplerConfig
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.samplers.identity import sampler_hash
from autoresearch_bench.store.migrations.sampler_hashes import migrate_sampler_hash
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.support.simulated_search import program, search
from tests.support.stored_runs import store_run
from tests.support.tracked_history import TrackedHistory

OURS = "autoresearch_bench.samplers."
# Each row has a class, its arguments, and the hash and the digest of requests that release 0.2.0 gave.
# When a sampler's code changes, its stored runs become another row: delete its rows here.
RELEASED = [
    ("Random", {}, "0677238f09122d9e", "076a8be91f877072"),
    ("Iterative", {}, "c7326f9584981000", "b72a6a86308f8575"),
    ("Sequential", {}, "508b13ac3d97daa4", "545ec3179217938d"),
    ("Islands", {}, "913bb534f05657d8", "c76c2c7923bf1f75"),
    ("MapElites", {}, "4375b16231c97394", "10c7c5a03ca81a13"),
    ("EpsilonGreedy", {}, "24570eb034524350", "934a391a2dfbc808"),
    ("Puct", {}, "9f0970bca3f13114", "47e5eab483cb8067"),
    ("AbMcts", {}, "486febaec58d1c8a", "f85a266d71bb00ed"),
    ("Eoh", {}, "c0202cf750f23d64", "4ed060f56a8300ef"),
    ("ReEvo", {}, "c32ae81d7bc111c6", "a6db7e1e5b0354aa"),
    ("Aide", {}, "c720beebb32f7667", "8d450c5ada07fd06"),
    ("Random", {"from_task": True}, "0677238f09122d9e", "be73076af7a3441a"),
    ("Sequential", {"from_task": True, "restart_every": 3}, "508b13ac3d97daa4", "085d598e202538d2"),
    ("Halving", {"inner": {"_target_": f"{OURS}IterativeSampler"}}, "b442b3b8c4eb002b", "38644a7dca2e41cc"),
    ("Halving", {"inner": {"_target_": f"{OURS}PuctSampler"}}, "4b066e0974e3e7ca", "36c593e9eba23bc0"),
]


def requests_digest(settings):
    def child(index, proposal, rng):
        score = rng.choice([None, 1.0, rng.random(), index / 50])
        code = f"x = {rng.randrange(100)}" + " + y" * rng.randrange(9)
        return program(index, score, code) if rng.random() < 0.9 else None

    def answer(index):
        return [f"Idea: {index}\nPlan: {index}", f"Try {index}.\n```", ""][index % 3]

    def described(request):
        programs = [] if isinstance(request, Question) else ["parents", "inspirations"]
        return vars(request) | {name: [one.index for one in getattr(request, name)] for name in programs}

    searches = (search(build_sampler(settings), 150, child, seed, answer=answer) for seed in range(3))
    return digest([described(trial.proposal) for trials in searches for trial in trials])


@pytest.mark.parametrize(("name", "arguments", "stored_hash", "requests"), RELEASED)
def test_a_built_in_makes_the_released_requests_in_the_same_row(name, arguments, stored_hash, requests):
    settings = {"_target_": f"{OURS}{name}Sampler", **arguments}
    assert requests_digest(settings) == requests
    assert migrate_sampler_hash(stored_hash) == sampler_hash(SamplerConfig(**settings))


def iterative_as(hash_):
    hashes = {"prompt": "p", "initial_program": "i", "evaluator": "e", "sampler": hash_}
    return {"sampler": "iterative", "header": {"hashes": hashes}}


@pytest.fixture
def released_today_and_edited():
    [stored] = [row[2] for row in RELEASED if row[0] == "Iterative"]
    return stored, sampler_hash(SamplerConfig(_target_=f"{OURS}IterativeSampler")), "0123456789abcdef"


def test_a_comparison_pools_stored_runs_with_todays_and_not_with_an_edited_samplers(
    tmp_path, released_today_and_edited
):
    for seed, hash_ in enumerate(released_today_and_edited):
        store_run(tmp_path / f"sweep{seed}", [1], seed=seed, **iterative_as(hash_))
    [problem] = json.loads(compare_runs(tmp_path).to_json())["problems"]
    assert sorted(row["seeds"] for row in problem["groups"]) == [1, 2]


def test_a_trend_keeps_its_history_and_names_only_the_edit(tmp_path, released_today_and_edited):
    history = TrackedHistory(tmp_path)
    for day, hash_ in enumerate(released_today_and_edited):
        history.sweep(day, [day], **iterative_as(hash_))
    points = RunTrendAnalyzer(tracking_uri=history.uri).load_points("toy")
    assert [point.changes for point in points] == [{}, {}, {"hash.sampler": released_today_and_edited[1:]}]
