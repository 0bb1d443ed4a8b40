"""Composing and planning, which start nothing."""

import subprocess
import sys

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.sweep.compose.composer import CONF
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.toy import write_toy

SERVED = ["model=vllm", "model.name=m"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def plan(*overrides, **options):
    return make_plan(expand(overrides, multirun=True, **options)).runs


def names(*overrides, **options):
    return [run.name for run in plan(*overrides, **options)]


@pytest.mark.parametrize(
    "choice",
    [
        f"{group}={path.relative_to(CONF / group).with_suffix('')}"
        for group in ("model", "sampler", "cluster")
        for path in (CONF / group).rglob("*.yaml")
    ]
    + [f"sampler={name}" for name in SAMPLERS.names()],
)
def test_every_shipped_config_composes(choice):
    needs = {
        "model=azure": ["model.base_url=http://127.0.0.1/v1"],
        "sampler=command": ["sampler.command=python"],
        **{
            f"sampler={name}": ["model=vllm", "model.max_tokens=32000"]
            for name in ("claude_code", "codex", "opencode")
        },
    }
    [run] = plan(choice, "model.name=m", *needs.get(choice, []))
    assert run.config.budget.calls > 0


def test_the_presets_leave_room_for_reasoning():
    runs = plan("model=gpt_oss_120b,qwen3_5_32b")
    assert [run.config.model.name for run in runs] == ["openai/gpt-oss-120b", "Qwen/Qwen3.5-32B"]
    assert all(run.config.model.max_tokens > 4096 and run.config.model.timeout_s > 600 for run in runs)


def test_a_dry_run_prints_runs_and_calls_and_starts_nothing(capsys, tmp_path):
    assert main(["run", "-m", *SERVED, "sampler=random,iterative", "seed=range(3)", "dry_run=true"]) == 0

    output = capsys.readouterr().out
    assert "knapsack-iterative-seed2" in output
    assert "6 runs, 300 calls" in output
    assert not list(tmp_path.iterdir())


def test_the_ready_study_is_five_strategies_at_one_budget_and_can_be_narrowed(capsys):
    runs = plan("+experiment=baselines", *SERVED)
    assert len({run.config.sampler.name for run in runs}) == 5
    assert {run.config.budget.calls for run in runs} == {100}
    assert len(runs) == 160

    assert (
        main(["run", "+experiment=baselines", "problem=cap_set", "seed=1", "budget.calls=4", "--dry-run"])
        == 0
    )
    assert "5 runs, 20 calls" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("overrides", "calls"),
    [
        ([], 50),
        (["sampler.num_samples=7"], 7),
        (["sampler=iterative", "sampler.num_steps=3"], 15),
        (["sampler=iterative", "sampler.num_steps=3", "sampler.samples_per_step=2"], 6),
        (["sampler.num_samples=7", "budget.calls=9"], 9),
        (["budget.tokens=1e6"], None),
    ],
)
def test_the_default_budget(overrides, calls):
    assert plan(*SERVED, *overrides)[0].config.budget.calls == calls


def test_names_hold_what_tells_the_runs_apart():
    assert names(*SERVED, "mode=edit,full_rewrite", "model.temperature=0.2,1") == [
        "knapsack-random-edit-temperature=0.2-seed0",
        "knapsack-random-edit-temperature=1.0-seed0",
        "knapsack-random-full_rewrite-temperature=0.2-seed0",
        "knapsack-random-full_rewrite-temperature=1.0-seed0",
    ]
    assert len(set(names("model=vllm", "model.name=a/x,b/x,b/X"))) == 3


def test_a_samplers_setting_goes_to_the_swept_samplers_that_have_it():
    assert names("sampler=random,iterative", "sampler.samples_per_step=2,3") == [
        "knapsack-random-seed0",
        "knapsack-iterative-samples_per_step=2-seed0",
        "knapsack-iterative-samples_per_step=3-seed0",
    ]


def test_so_does_a_setting_that_is_added_with_a_plus():
    added = ["sampler.command=python", "+sampler.env.X=1", "++sampler.num_islands=3", "mode=edit"]
    random, islands, command = (run.config.sampler for run in plan("sampler=random,islands,command", *added))

    assert (random.arguments.get("env"), islands.arguments["num_islands"]) == (None, 3)
    assert (command.arguments["env"], command.arguments.get("num_islands")) == ({"X": 1}, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# To do\n", "mine.yaml is empty"),
        ("defaults: [iterative, _self_]\nsamples_per_step:\u00a09\n", "mine.yaml, line 2: .*non-breaking"),
        ("defaults:\n\u00a0\u00a0- iterative\n", "mine.yaml, line 2: .*non-breaking"),
    ],
)
def test_a_fault_in_a_samplers_file_is_named(tmp_path, text, message):
    (tmp_path / "sampler").mkdir()
    (tmp_path / "sampler" / "mine.yaml").write_text(text, "utf-16")

    assert plan("sampler=random", config_dir=tmp_path)
    with pytest.raises(BenchError, match=message):
        plan("sampler=mine", config_dir=tmp_path)


def test_a_framework_alone_may_take_its_task_from_a_template(tmp_path):
    (tmp_path / "mine.jinja").write_text("{% block task %}You have {{ cores }} core.{% endblock %} Go.")
    [run] = plan("sampler=gepa", "prompt.template_file=mine.jinja")
    assert run.prompter.task() == "You have 1 core."


def test_a_sampler_is_swept_against_halving_over_it():
    runs = plan("sampler=puct,halving", "sampler@sampler.inner=puct")
    alone, halving = (run.config.sampler for run in runs)
    assert halving.arguments["inner"] == {"_target_": alone.target, **alone.arguments}


def test_a_run_that_is_asked_for_twice_is_run_once():
    assert names("seed=1,1,2") == ["knapsack-random-seed1", "knapsack-random-seed2"]


def test_a_setting_may_depend_on_the_seed():
    runs = plan("seed=3,4", "prompt.system='You are number ${seed}.'")
    assert [run.config.prompt.system for run in runs] == ["You are number 3.", "You are number 4."]


def test_all_and_globs_select_problems():
    assert len(names("problem=all")) >= 12
    assert len(names("problem=glob(autocorrelation_*)")) == 3


def test_parameters_reach_the_problem():
    [run] = plan("problem=cap_set", "++problem.parameters.n=5")
    assert run.problem.evaluator.parameters["n"] == 5


def test_a_library_id_without_the_library_runs_its_built_in_twin_and_says_so(notes):
    [run] = plan("problem=combinatorics/cap_set")
    assert run.problem.id == run.config.problem.id == "cap_set"
    assert "built-in cap_set" in notes[0]


def test_the_users_own_config_groups_are_found(tmp_path):
    (tmp_path / "conf" / "sampler").mkdir(parents=True)
    (tmp_path / "conf" / "sampler" / "wide.yaml").write_text(
        "defaults: [iterative, _self_]\nsamples_per_step: 9\n"
    )

    [run] = plan("sampler=wide", config_dir=tmp_path / "conf")

    assert (run.config.sampler.name, run.config.sampler.arguments["samples_per_step"]) == ("wide", 9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["model.temprature=1"], "Did you mean `model.temperature`?"),
        (["temperature=1"], "Did you mean `model.temperature`?"),
        (["+model.temprature=1"], "Did you mean `temperature`?"),
        (["sampler=itertive"], "Did you mean `iterative`?"),
        (["problem=capset"], "Did you mean `cap_set`?"),
        (["problem=geometry/tammes_n14"], "pip install"),
        (["model=Qwen3-8B"], "model=vllm model.name=Qwen3-8B"),
        (["mode=rewrite"], "'full_rewrite', 'edit' or 'search_replace'"),
        (["sampler=random,iterative"], "Add -m"),
        (["seed=range(3)"], "Add -m"),
        (["model.temperature=0,8"], "Add -m"),
        (["-m", "seed=range(0)"], "no runs"),
        (["-m", "problem=glob(nothing/*)"], "no runs"),
        (["-m", "seed=range(1000000000)"], "limit of 100,000 runs"),
        (["-m", "output_dir=a,b"], "cannot be swept"),
        (["budget.calls=0"], "`budget.calls` should be greater than or equal to 1"),
        (["budget.calls=many"], "`budget.calls` should be a valid integer"),
        (["budget.calls=true"], "`budget.calls` should be a number"),
        (["seed=1.5"], "`seed` should be a valid integer"),
        (["model.top_p=2"], "`model.top_p` should be less than or equal to 1"),
        ([*SERVED, "budget.usd=5"], "needs prices"),
        (["model=vllm"], "Set model.name"),
        ([*SERVED, "model.base_url=localhost:8000"], "should be a URL"),
        (["model.base_url=http://127.0.0.1:1/v1"], "Add model=vllm"),
        (["problem=cap_set", "problem.parameters.n=6"], "++problem.parameters.n="),
        (["problem=folder"], "add problem.path=DIR"),
        (["problem.path=toy"], "Add problem=folder"),
        (["problem=toy", "problem.path=toy"], "which `problem.path` would replace"),
        (["experiment=baselines"], "+experiment="),
        (["+mode=edit"], "without the plus"),
        (["sampler.samples_per_step=2"], "another sampler"),
        (["-m", "sampler=random,islands", "sampler.samples_per_step=2"], "another sampler"),
        (["sampler=iterative", "sampler.samples_per_step=0"], "samples_per_step"),
        (["prompt.template='{{ descripton }}'"], "description"),
        (["prompt.template_file=absent.jinja"], "Cannot read absent.jinja"),
        (["prompt.system=Be (very) brief"], "quote it"),
        (["prompt.system=${oc.env:NOT_SET_ANYWHERE}"], "NOT_SET_ANYWHERE"),
        (["experiment.yaml"], "--config experiment.yaml"),
        (["-m", "sampler=random,islands", "+sampler.env.X=1"], "none of the samplers has"),
        (["sampler=gepa", "mode=edit"], "`mode` would have no effect"),
        (["sampler=gepa", "prompt.template='{{ description }}'"], "`prompt.template` would have no effect"),
        ([*SERVED, "model.context=8192"], "`model.context` would have no effect"),
        ([*SERVED, "model.usd_per_million_input=1"], "both the input and the output price"),
        (["cluster=auto", "cluster.cpus=2"], "`cluster.cpus` would have no effect"),
        (["sampler=iterative", "sampler.num_steps=2", "sampler.num_samples=3"], "num_steps sets the budget"),
        (["models.cheap.name=m", "models.cheap.embedded=true"], "`models.cheap` would have no effect"),
        (["--resolve"], "without --cfg"),
        (["-m", "sampler=random,islands", "--cfg", "job"], "Give one value"),
        (["-m", "problem=./suite/*,!./suite/x", "--cfg", "job"], "Give one value"),
        (["sweep_name=../up"], "plain folder name"),
        (["hydra/launcher=joblib"], "cluster.address"),
        (["output_dir=toy/spec.yaml/out"], "Set output_dir"),
    ],
)
def test_a_mistake_gets_one_message_with_the_fix(arguments, message, capsys, tmp_path):
    write_toy(tmp_path / "toy")

    assert main(["run", *arguments, *([] if "output_dir" in message else ["--dry-run"])]) == 2

    output, error = capsys.readouterr()
    assert not output
    assert error.startswith("error: ")
    assert error.count("error: ") == 1
    assert message in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        ["run", "--help"],
        ["problems"],
        ["run", "budget.cals=1"],
        ["run", "--dry-run"],
        ["run", "--cfg", "job"],
    ],
)
def test_help_listings_and_mistakes_import_neither_ray_nor_mlflow(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "autoresearch_bench", *arguments]
    done = subprocess.run(command, capture_output=True, text=True)

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == (2 if "budget.cals=1" in arguments else 0)
    assert "autoresearch_bench.version" in imported
    assert not imported & {"ray", "mlflow", "openai"}
    assert not [name for name in imported if name.startswith("scipy.special")]


@pytest.mark.parametrize("key", ["sk-one\ntwo", "\u201csk-one\u201d", "sk-one two"])
def test_a_key_that_was_pasted_badly_is_named_and_not_shown(key, monkeypatch, capsys):
    monkeypatch.setenv("VLLM_API_KEY", key)

    assert main(["run", *SERVED]) == 2
    error = capsys.readouterr().err
    assert "VLLM_API_KEY" in error
    assert "sk-one" not in error
