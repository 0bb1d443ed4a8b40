import pytest

from autoresearch_bench.config.settings import SamplerConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.samplers import IslandsSampler
from autoresearch_bench.samplers.loading import build_sampler

OURS = "autoresearch_bench.samplers."
MINE = """\
from autoresearch_bench import Proposal, Sampler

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
