import codecs
from pathlib import Path

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.sweep.compose.experiment_file import read_experiment
from autoresearch_bench.sweep.plan.planner import make_plan

TEXT = """\
vllm:
  base_url: http://127.0.0.1:9/v1
  api_key: secret
models:
  - name: qwen3.5-32b
problems:
  - combinatorics/cap_set
samplers:
  - type: random
    num_samples: 10
  - type: iterative
    mode: edit
    num_steps: 3
runs:
  seeds: [7]
llm_params:
  temperature: 0.001
output_dir: résultats de Noël
"""


@pytest.fixture
def plan(tmp_path):
    def plan(content, *overrides):
        path = tmp_path / "my experiment.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return [run.config for run in make_plan(read_experiment(path, overrides)).runs]

    return plan


def test_the_file_gives_the_runs_that_its_tool_would(plan):
    random, iterative = plan(TEXT)

    assert (random.sampler.name, random.mode, random.budget.calls, random.seed) == (
        "random",
        "full_rewrite",
        10,
        7,
    )
    assert (iterative.sampler.name, iterative.mode, iterative.budget.calls) == ("iterative", "edit", 15)
    model = random.model
    assert (model.name, model.key, model.max_concurrency, model.temperature) == (
        "Qwen/Qwen3.5-32B",
        "secret",
        8,
        0.001,
    )
    assert Path(random.output_dir).name == "résultats de Noël"


def test_sections_may_be_left_out_or_empty(plan):
    [run] = plan("vllm:\nmodels: m\nproblems: knapsack\nsamplers: iterative\n")

    assert (run.seed, run.budget.calls, run.model.base_url) == (42, 50, ("http://localhost:8000/v1",))
    assert run.output_dir.endswith("experiments/results")


def test_the_command_line_adds_what_the_format_lacks(plan):
    assert {run.tracking.experiment for run in plan(TEXT, "tracking.experiment=nightly")} == {"nightly"}


def test_the_shipped_example_plans(plan):
    assert len(plan((Path(__file__).parents[3] / "examples" / "experiment.yaml").read_text())) == 20


@pytest.mark.parametrize(
    "saved",
    [
        codecs.BOM_UTF8 + TEXT.encode(),
        TEXT.replace("\n", "\r\n"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-32"),
        TEXT.encode("cp1252"),
        TEXT.replace("10", '"10"').replace("0.001", "'0.001'"),
        TEXT.replace("10", "010"),
        TEXT.replace("0.001", "1e-3"),
        TEXT.replace("random", "Random").replace("edit", "EDIT"),
        TEXT.replace("[7]", "7").replace("\n  - combinatorics", " combinatorics"),
    ],
    ids=[
        "bom",
        "crlf",
        "utf-16",
        "utf-32",
        "cp1252",
        "quoted",
        "zeros",
        "exponent",
        "case",
        "single",
    ],
)
def test_it_reads_the_same_however_it_was_saved(plan, saved):
    assert plan(saved) == plan(TEXT)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("num_samples", "num_sample", "line 10: .*Did you mean `num_samples`"),
        ("llm_params", "llm_param", "line 16: .*Did you mean `llm_params`"),
        ("type: random", "type: randon", "line 9: .*Did you mean `random`"),
        ("0.001", "0,8", "line 17: .*comma"),
        ("  api_key", "\tapi_key", "line 3: .*tab"),
        ("runs:", "models: [x]\nruns:", "line 14: `models` is already set on line 4"),
        ("combinatorics/cap_set", "all", "line 7: .*is not installed"),
        ("[7]", "[]", "no `runs.seeds`"),
    ],
)
def test_what_is_wrong_is_named_with_the_file_and_line(plan, old, new, message):
    with pytest.raises(BenchError, match=rf"my experiment\.yaml.*{message}"):
        plan(TEXT.replace(old, new))


def test_a_budget_key_of_another_sampler_is_refused(plan):
    with pytest.raises(BenchError, match="line 13: `num_samples` has no effect on iterative"):
        plan(TEXT.replace("num_steps: 3", "num_samples: 6"))
