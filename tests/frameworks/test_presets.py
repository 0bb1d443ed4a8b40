"""What is settled before a framework is installed or started."""

import re
from pathlib import Path

import pytest
import yaml

from autoresearch_bench import BenchError
from autoresearch_bench.cli.main import main
from autoresearch_bench.frameworks import Command, Environment
from autoresearch_bench.sweep.compose.composer import CONF
from autoresearch_bench.sweep.compose.grid import expand
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.support.toy import write_toy

MANUAL = (Path(__file__).parents[2] / "docs/frameworks.md").read_text()


def plan(*overrides):
    return make_plan(expand(["model=vllm", "model.name=m", *overrides], multirun=True))


def test_a_frameworks_own_settings_pass_over_the_samplers_of_a_sweep():
    settings = ["+sampler.config.database.num_islands=2", "sampler.config.llm.timeout=9"]

    random, openevolve = (run.config.sampler for run in plan("sampler=random,openevolve", *settings).runs)

    assert "config" not in random.arguments
    config = openevolve.arguments["config"]
    assert (openevolve.name, config["database"], config["llm"]) == (
        "openevolve",
        {"num_islands": 2},
        {"timeout": 9},
    )


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ([], "`sampler.command` should say what to run"),
        (["sampler.command=x", "sampler.files=absent.py"], "cannot read .*absent.py"),
        (["sampler.command=x", "sampler.requirements='--index-url x'"], "should be a requirement"),
        (["sampler.command=x", "sampler.requirements='npm:--global@1'"], "should be a requirement"),
        (["sampler.command=x", "+sampler.max_cpu=1"], "Did you mean `max_cpu_s`"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(BenchError, match=cause):
        plan("sampler=command", *settings)


def test_a_language_that_the_framework_lacks_is_refused(tmp_path):
    toy = write_toy(tmp_path)
    (tmp_path / "initial_program.py").rename(tmp_path / "initial_program.c")

    with pytest.raises(BenchError, match=r"`shinka` cannot evolve the \.c programs"):
        plan("sampler=shinka", *toy)


def test_the_manual_has_each_setting_and_the_versions_that_are_listed(capsys):
    settings = yaml.safe_load((CONF / "sampler/command.yaml").read_text())
    rows = re.findall(r"^\| `([\w.]+)` \| `(.*?)` \|", MANUAL.partition("### Settings")[2], re.MULTILINE)
    del settings["_target_"]
    settings |= {f"needs.{key}": value for key, value in settings.pop("needs").items()}
    assert {key: yaml.safe_load(default) for key, default in rows} == settings

    assert main(["frameworks"]) == 0
    listed = re.findall(r"^(\w+) +(?:npm:)?(\S+?)(?:==|@)(\S+)", capsys.readouterr().out, re.MULTILINE)
    assert listed == re.findall(r"^\| `(\w+)` \| (\S+) ([\d.]+) \|", MANUAL, re.MULTILINE) != []


def test_an_npm_package_without_npm_names_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    environment = Environment(Command(command="x", requirements="npm:tiny-PLATFORM@1.0.0"))

    with pytest.raises(BenchError, match=r"tiny-\w+-\w+@1.0.0 without npm, which comes with Node.js"):
        environment.install()

    assert not environment.is_installed
