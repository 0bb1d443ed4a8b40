import inspect
import subprocess
import sys
from pathlib import Path

import pytest

from autoresearch_bench.config.settings import SamplerConfig
from autoresearch_bench.config.yaml_file import read_yaml
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.samplers import IslandsSampler
from autoresearch_bench.samplers.loading import build_sampler, sampler_hash
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.execute.folder import SweepFolder
from autoresearch_bench.sweep.plan.resume import plan_launch, plan_resume

CONF = Path(__file__).parents[2] / "conf" / "sampler"
OURS = "autoresearch_bench.samplers."
MINE = """\
from autoresearch_bench.core.trials import Proposal, Sampler

class Mine(Sampler):
    def __init__(self, depth: int, rate=1, copy="a", width: int = 2):
        self.arguments = depth, rate, copy
        self.width = width
        assert depth < 10, "too deep"

    def ask(self, rng):
        return Proposal([self.initial])
"""


def config(target, **arguments):
    return SamplerConfig(_target_=target, **arguments)


@pytest.fixture
def write_module(tmp_path, monkeypatch):
    """Writes a module into the current folder, and forgets earlier imports of it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    names = set()

    def write(name, text):
        names.add(name)
        (tmp_path / f"{name}.py").write_bytes(text.encode())
        forget()

    def forget():
        for name in names:
            sys.modules.pop(name, None)

    yield write
    forget()


@pytest.mark.parametrize(
    "name",
    [
        *("random", "iterative", "sequential", "islands", "map_elites"),
        *("epsilon_greedy", "puct", "ab_mcts", "eoh", "reevo", "aide"),
    ],
)
def test_each_config_lists_every_argument_with_its_default(name):
    settings = SamplerConfig(**read_yaml(CONF / f"{name}.yaml").data)
    parameters = inspect.signature(type(build_sampler(settings))).parameters
    listed = {key: tuple(v) if isinstance(v, list) else v for key, v in settings.arguments.items()}
    assert listed == {key: parameter.default for key, parameter in parameters.items()}


def test_budget_settings_stay_out_and_quoted_numbers_count():
    assert build_sampler(config(f"{OURS}IterativeSampler", num_steps=9, samples_per_step="7")).width == 7


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("Islands", {"num_island": 2}, "`sampler.num_island` is not a setting. Did you mean `num_islands`"),
        ("Islands", {"temperature": 0}, r"`sampler.temperature` should be greater than 0 \(it is 0\)"),
        ("Islands", {"temperature": float("inf")}, "finite"),
        ("Islands", {"temperature": "1,5"}, "has a comma"),
        ("Random", {"width": 0}, "`sampler.width` should be greater than or equal to 1"),
        ("Random", {"width": True}, "should be a number"),
        ("Iterative", {"samples_per_step": 2.5}, "valid integer"),
        ("Sequential", {"restart_every": 0}, "`sampler.restart_every` should be greater"),
        ("MapElites", {"exploration": 2}, "less than or equal to 1"),
        ("MapElites", {"features": []}, "`sampler.features`.*at least 1"),
        ("EpsilonGreedy", {"epsilon": 20}, "`sampler.epsilon` should be less than or equal to 1"),
        ("Eoh", {"operators": []}, "`sampler.operators` is empty"),
        ("Eoh", {"operators": ["e3"]}, "should be 'e1', 'e2', 'm1', 'm2' or 'm3'"),
        ("Halving", {"inner": "puct"}, "write sampler@sampler.inner=puct"),
    ],
)
def test_a_bad_argument_is_named(name, arguments, message):
    with pytest.raises(BenchError, match=message):
        build_sampler(config(f"{OURS}{name}Sampler", **arguments))


def test_a_class_for_the_released_arguments_of_random_can_use_its_file(write_module):
    write_module(
        "narrow",
        "from autoresearch_bench.samplers import RandomSampler\n"
        "class Narrow(RandomSampler):\n"
        "    def __init__(self, width):\n"
        "        super().__init__(width=1)\n",
    )
    settings = read_yaml(CONF / "random.yaml").data | {"_target_": "narrow.Narrow"}
    assert type(build_sampler(settings)).__name__ == "Narrow"


def test_arguments_are_checked_in_python_too():
    with pytest.raises(BenchError, match="num_islands"):
        IslandsSampler(num_islands=0)


def test_a_class_in_the_current_folder_is_built(write_module):
    write_module("mine", MINE)
    assert build_sampler(config("mine.Mine", depth="3", rate="0.5", copy="7")).arguments == (3, 0.5, "7")


def test_a_subclass_may_pass_arguments_on_or_be_a_dataclass(write_module):
    write_module(
        "mine",
        "from dataclasses import dataclass\n"
        "from autoresearch_bench.samplers import RandomSampler\n"
        "class Passes(RandomSampler):\n"
        "    def __init__(self, **rest):\n"
        "        super().__init__(**rest)\n"
        "@dataclass\n"
        "class Data(RandomSampler):\n"
        "    width: int = 1\n",
    )
    assert build_sampler(config("mine.Passes", width="3")).width == 3
    assert build_sampler(config("mine.Data", width="4")).width == 4


@pytest.mark.parametrize(
    ("source", "target", "arguments", "message"),
    [
        (MINE, "Mine", {}, "should name a module and a class"),
        (MINE, "mine.py", {}, "should name a module and a class"),
        (MINE, "dir/mine.Mine", {}, "should name a module and a class"),
        (MINE, "nine.Mine", {}, "no module `nine`. Start from the folder that holds nine.py"),
        (MINE, "mine.Mien", {}, "has no `Mien`.*Mine"),
        (MINE, "mine.Proposal", {}, "should be a subclass"),
        (MINE.replace("def ask", "def propose"), "mine.Mine", {}, "with an `ask` or a `search` method"),
        (MINE, "mine.Mine", {}, "`sampler.depth` is missing"),
        (MINE, "mine.Mine", {"depth": 11}, r"AssertionError: too deep \(mine.py, line 7\)"),
        (MINE, "mine.Mine", {"depth": 1, "width": 0}, "Mine.width should be"),
        (MINE.replace("rate", "num_steps"), "mine.Mine", {"depth": 1}, "cannot take `num_steps`"),
        ("\nimport absent_thing", "mine.Mine", {}, r"No module named 'absent_thing' \(mine.py, line 2\)"),
        ("\nclass Mine(", "mine.Mine", {}, r"SyntaxError: .*mine.py, line 2"),
    ],
)
def test_a_fault_in_the_users_sampler_is_named(write_module, source, target, arguments, message):
    write_module("mine", source)
    with pytest.raises(BenchError, match=message):
        build_sampler(config(target, **arguments))


def test_the_hash_follows_the_source_of_the_class_and_its_bases(write_module):
    def hash_with(base, **arguments):
        write_module("mine", base)
        write_module("child", "from mine import Mine\nclass Child(Mine): pass\n")
        return sampler_hash(config("child.Child", **arguments))

    assert hash_with(MINE) == hash_with("\ufeff" + MINE.replace("\n", "\r\n"), depth=2)
    assert hash_with(MINE) != hash_with(MINE.replace("10", "200"))


def test_the_hash_of_halving_follows_the_sampler_inside_it(write_module):
    def hash_with(source):
        write_module("mine", source)
        return sampler_hash(config(f"{OURS}HalvingSampler", inner={"_target_": "mine.Mine"}))

    assert hash_with(MINE) == hash_with(MINE) != hash_with(MINE.replace("10", "200"))


def test_an_edit_to_the_sampler_inside_halving_is_named_on_resume(write_module, tmp_path):
    settings = ["model=vllm", "model.name=m", "sampler=halving", "sampler@sampler.inner=random"]
    settings += ["sampler.inner._target_=mine.Mine", "+sampler.inner.depth=1", "sweep_name=sweep"]
    write_module("mine", MINE.replace("width: int = 2", "width: int = 2, **_"))
    folder = SweepFolder(plan_launch(expand(settings, multirun=False)))
    folder.save()
    folder.release()
    write_module("mine", MINE.replace("width: int = 2", "width: int = 3, **_"))

    with pytest.raises(BenchError, match="the sampler's source has changed"):
        plan_resume(folder.path, [])


def test_a_class_without_a_file_has_a_hash_that_follows_its_code():
    def hash_of(source):
        script = (
            f"{source}\nfrom autoresearch_bench.config.settings import SamplerConfig\n"
            "from autoresearch_bench.samplers.loading import sampler_hash\n"
            "print(sampler_hash(SamplerConfig(_target_='__main__.Mine')))"
        )
        return subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout

    assert hash_of(MINE) == hash_of(f"\n\n{MINE}") != hash_of(MINE.replace("10", "20"))
