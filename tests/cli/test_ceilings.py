import re
from importlib import resources

import pytest

from autoresearch_bench.cli.sweep.ceilings import describe_ceilings
from autoresearch_bench.config.settings import RunConfig

PRICED = {"usd_per_million_input": 1, "usd_per_million_output": 10}
NONE = "no bound"


def config(budget, model=None, target="autoresearch_bench.samplers.IterativeSampler", **settings):
    sections = {"model": model or {}, "sampler": {"_target_": target}, "problem": {}, "budget": budget}
    return RunConfig.model_validate(sections | settings)


def halving(inner):
    return {"_target_": "autoresearch_bench.samplers.HalvingSampler", "inner": {"_target_": inner}}


def rows(*configs):
    return [re.split(r"  +", line) for line in describe_ceilings(configs).splitlines()[1:6]]


@pytest.mark.parametrize(
    ("run", "calls", "tokens", "usd", "evaluations"),
    [
        (config({"calls": 10}, PRICED), "20", NONE, NONE, "20"),
        (config({"calls": 10}, {"embedded": True, "context": 1000}), "20", "20,000", NONE, "20"),
        (config({"tokens": 10**6}, PRICED), NONE, "2,500,000", "$25.00", NONE),
        (config({"usd": 3, "evaluations": 5}, PRICED), NONE, "7,500,000", "$7.50", "10"),
        (config({"tokens": 10**6}, PRICED, models={"free": {}}), NONE, "2,500,000", NONE, NONE),
        (config({"calls": 1}, target="mine.Tuner"), "2", NONE, NONE, "402"),
        (config({"calls": 1}, sampler=halving("mine.Tuner")), "2", NONE, NONE, "402"),
        (config({"calls": 1}, sampler=halving("autoresearch_bench.samplers.Other")), "2", NONE, NONE, "2"),
    ],
)
def test_the_most_that_two_runs_can_spend(run, calls, tokens, usd, evaluations):
    assert [row[1] for row in rows(run, run)] == [calls, tokens, usd, evaluations, NONE]


def test_one_run_without_a_bound_leaves_the_sweep_without_one():
    tokens = rows(config({"tokens": 100}), config({"calls": 1}))[1]

    assert tokens[1:] == [NONE, "in 1 run, no setting limits the length of a prompt: set budget.tokens"]


def test_no_built_in_sampler_asks_for_a_candidate_as_the_bound_on_evaluations_assumes():
    sources = (file for file in resources.files("autoresearch_bench.samplers").iterdir() if file.is_file())

    assert [file.name for file in sources if "Candidate(" in file.read_text("utf-8")] == []
