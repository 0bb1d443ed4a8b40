"""What a server reports of its weights reaches the journal, the result and the report."""

import asyncio

import pytest

from autoresearch_bench.config.settings import ModelConfig
from autoresearch_bench.llm.endpoint import Endpoint
from autoresearch_bench.llm.preflight import check_server
from tests.support.processes import bench
from tests.support.scripted_server import MODEL, Answer, ScriptedServer
from tests.support.toy import climbing, journal_of, result_of, write_toy


def listing(**entry):
    return Answer(body={"object": "list", "data": [{"id": MODEL, **entry}]})


@pytest.mark.parametrize(
    ("entry", "weights"),
    [
        ({"root": "org/base"}, "org/base"),
        ({"root": "/models/base, tuned"}, "/models/base,tuned"),
        ({"meta": {"n_params": 1500, "size": 3000}}, "1,500 parameters in 3,000 bytes"),
        ({"root": None, "meta": None}, None),
    ],
    ids=["vLLM", "a comma in the path", "llama.cpp", "unreported"],
)
def test_the_list_of_models_gives_the_weights(entry, weights):
    model = ModelConfig(name=MODEL)
    with ScriptedServer() as server:
        server.listing = listing(**entry)
        state = asyncio.run(check_server(Endpoint(server.url, None, model), model, probe=None))
    assert state.weights == weights


@pytest.mark.sweeps
def test_other_weights_under_the_same_name_are_recorded_and_reported(tmp_path, outputs):
    toy = write_toy(tmp_path / "toy")
    with ScriptedServer(climbing) as server:
        for sweep, sampler, root in [("may", "random", "org/base"), ("june", "iterative", "org/tuned")]:
            server.listing = listing(root=root)
            settings = [f"sampler={sampler}", "budget.calls=2", f"sweep_name={sweep}"]
            bench("run", *server.overrides, *toy, *settings, cwd=tmp_path)

            run = outputs / sweep / f"toy-{sampler}-seed0"
            [launch] = journal_of(run, "launch")
            assert launch["weights"] == result_of(run)["weights"] == {"default": root}

    report = " ".join(bench("compare", outputs, cwd=tmp_path).stdout.split())
    assert f"different weights for {MODEL}: org/base in may; org/tuned in june." in report
