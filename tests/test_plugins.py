"""Plug-ins, from packages that are really installed."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.problems.folders import LIBRARY_FORMAT, write
from tests.support.installed import install_package
from tests.support.processes import bench
from tests.support.scripted_server import ScriptedServer
from tests.support.toy import climbing, results_of, write_toy

GROUP = "autoresearch_bench.samplers"
DRY = ["model=vllm", "model.name=m", "--dry-run"]
MINE = """\
import math
from autoresearch_bench import Proposal, Sampler

class Mine(Sampler):
    def __init__(self, hint: str = "Be brief.", sizes=(1, 2), limit: int = None, cap=math.inf, text="${x}"):
        assert (limit, cap, text) == (None, math.inf, "${x}")
        self.hint = hint

    def ask(self, rng):
        return Proposal([self.initial], instructions=self.hint)

class Needy(Mine):
    def __init__(self, depth: int):
        pass
"""


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    good = {"mine": "good:Mine", "needy": "good:Needy", "twice": "good:Mine"}
    install_package(folder, "good-samplers", {"good.py": MINE}, {GROUP: good})
    bad = {"broken": "bad:Any", "absent": "nowhere:Any", "function": "math:sin"}
    bad |= dict.fromkeys(["twice", "puct", "openevolve"], "good:Mine")
    files = {"bad.py": "print('IMPORTED')\nraise SystemExit('no licence')\n"}
    return {"PYTHONPATH": str(install_package(folder, "bad-samplers", files, {GROUP: bad}))}


def test_a_plug_in_is_an_option_whose_settings_are_its_arguments(env):
    shown = bench("run", "sampler=mine", "sampler.hint=Hurry", "--cfg", "job", "-p", "sampler", env=env)
    expected = {"_target_": "good.Mine", "hint": "Hurry", "sizes": [1, 2], "limit": None}
    assert yaml.safe_load(shown.stdout) == expected | dict.fromkeys(["name", "num_samples", "num_steps"])


def test_it_works_wherever_a_built_in_does_and_no_other_is_imported(env, tmp_path):
    (tmp_path / "sampler").mkdir()
    (tmp_path / "sampler/hasty.yaml").write_text("defaults: [mine, _self_]\nhint: Hurry\n")
    (tmp_path / "sampler/broken.yaml").write_text("defaults: [random]\n")
    settings = ["sampler=mine,hasty,halving,broken", "sampler@sampler.inner=mine"]
    launched = bench("run", "-cd", tmp_path, "-m", *settings, *DRY, env=env)
    assert all(f"knapsack-{name}-seed0" in launched.stdout for name in ("mine", "hasty", "halving", "broken"))
    assert "IMPORTED" not in launched.stdout


def test_the_help_lists_plug_ins_without_importing_them(env):
    shown = bench("run", "--help", env=env).stdout
    assert "mine, " in shown and "broken, " in shown and "IMPORTED" not in shown


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("sampler=broken", "(bad:Any) of the package bad-samplers cannot be loaded: SystemExit: no licence"),
        ("sampler=absent", "No module named 'nowhere'"),
        ("sampler=function", "it should be a subclass of autoresearch_bench.Sampler"),
        ("sampler=twice", "The packages bad-samplers and good-samplers each offer a sampler `twice`"),
        ("sampler=puct", "The packages autoresearch-bench and bad-samplers each offer"),
        ("sampler=openevolve", "autoresearch-bench has a preset of that name"),
        ("sampler=needy", "sampler.depth"),
        ("sampler=mien", "Did you mean `mine`?"),
        ("sampler=mine sampler.hnit=x", "Did you mean `sampler.hint`?"),
    ],
)
def test_a_fault_is_named(env, overrides, message):
    assert message in bench("run", *overrides.split(), *DRY, env=env, status=2).stderr


@pytest.mark.sweeps
def test_a_sweep_runs_a_plug_in_beside_a_built_in(env, outputs, tmp_path):
    settings = ["sampler=random,mine", "sampler.hint=Hurry", "budget.calls=2", "sweep_name=both"]
    with ScriptedServer(climbing) as server:
        bench("run", "-m", *server.overrides, *write_toy(tmp_path / "toy"), *settings, env=env, cwd=tmp_path)
    prompts = {
        result["sampler_type"]: result["steps"][0]["prompt_messages"][0]["content"]
        for result in results_of(outputs / "both").values()
    }
    assert {name: "Hurry" in prompt for name, prompt in prompts.items()} == {"mine": True, "random": False}


@pytest.mark.sweeps
def test_a_sweep_resumes_after_a_comment_in_its_sampler_and_not_after_an_edit(outputs, tmp_path):
    def install(source):
        site = install_package(tmp_path, "good-samplers", {"good.py": source}, {GROUP: {"mine": "good:Mine"}})
        return {"env": {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}, "cwd": tmp_path}

    with ScriptedServer(climbing) as server:
        settings = [*server.overrides, *write_toy(tmp_path / "toy"), "sampler=mine", "sweep_name=s"]
        bench("run", *settings, "budget.calls=1", **install(MINE))
        resume = ["resume", outputs / "s", "budget.calls=2"]
        refused = bench(*resume, status=2, **install(MINE.replace("=self.hint", "=None")))
        assert "sampler" in refused.stderr and "has changed" in refused.stderr
        bench(*resume, **install(f"# A comment.\n{MINE}"))
    assert [len(result["steps"]) for result in results_of(outputs / "s").values()] == [2]


CONTEST = {
    "task.txt": "Get near 10.",
    "start.py": "def solve(): return 7\n",
    "judge.py": "def score(output): return {'valid': True, 'score': abs(output - 10)}\n",
}


@pytest.fixture(scope="module")
def formats(tmp_path_factory):
    """Installs the manual's reader, and a broken one."""
    manual = (Path(__file__).parents[1] / "docs/writing-samplers.md").read_text()
    files = {"my_format.py": re.search(r"```python\n([^`]*ContestReader.*?)```", manual, re.S)[1]}
    entries = {
        "autoresearch_bench.problem_formats": {"contest": "my_format:ContestReader", "odd": "math:sin"}
    }
    return {
        "PYTHONPATH": str(install_package(tmp_path_factory.mktemp("formats"), "my-format", files, entries))
    }


def test_a_plug_in_reads_a_folder_and_a_broken_one_is_skipped(formats, tmp_path):
    shown = bench("evaluate", write(tmp_path, CONTEST), "--json", env=formats)
    assert json.loads(shown.stdout)[0]["score"] == 3
    assert "`odd` (math:sin) of the package my-format cannot be loaded" in shown.stderr


def test_a_folder_that_fits_two_formats_needs_the_choice(formats, tmp_path):
    folder = write(tmp_path, CONTEST | LIBRARY_FORMAT)
    refused = bench("evaluate", folder, env=formats, status=2)
    assert "fits the formats autoresearch and contest" in refused.stderr
    for name, score in {"contest": 3, "autoresearch": 18}.items():
        shown = bench("evaluate", folder, "--format", name, "--json", env=formats)
        assert json.loads(shown.stdout)[0]["score"] == score
    assert (
        "`recognizes` and `read`" in bench("evaluate", folder, "--format=odd", env=formats, status=2).stderr
    )


def test_importing_the_package_loads_no_sampler_and_no_library():
    script = "import sys, autoresearch_bench; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    heavy = ("pydantic", "importlib.metadata", "autoresearch_bench.samplers.builtin")
    assert [name for name in modules if name.startswith(heavy)] == []
