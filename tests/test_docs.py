"""The manual's examples run, and it has each sampler's settings. `make docs` checks links and references."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.samplers.loading import plugin_settings
from tests.support.processes import Launched
from tests.support.scripted_server import ScriptedServer

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
MARKED = re.compile(r"^<!-- (?:test|file: (\S+)) -->\n```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
RUNNERS = {"bash": ["bash", "-euo", "pipefail", "-c"], "python": [sys.executable, "-c"]}


def text_of(page):
    return page.read_text("utf-8")


def name_of(page):
    return page.name


@pytest.mark.parametrize("page", [page for page in PAGES if "<!-- test" in text_of(page)], ids=name_of)
@pytest.mark.sweeps
def test_the_examples_of_a_page_run_in_order(page, tmp_path, outputs):
    blocks = MARKED.findall(text_of(page))
    assert len(blocks) == len(re.findall(r"<!-- (?!\[\[\[)", text_of(page)))  # Any other comment is cog's.
    with ScriptedServer() as server:
        env = {"VLLM_BASE_URL": server.url, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        for file, language, code in blocks:
            if file:
                (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / file).write_text(code)
                continue
            with Launched([*RUNNERS[language], code], cwd=tmp_path, env=env) as example:
                assert example.wait() == 0, f"{code}\n{example.stdout}\n{example.stderr}"


@pytest.mark.parametrize("name", SAMPLERS.names())
def test_the_samplers_page_has_each_samplers_settings(name):
    section = text_of(ROOT / "docs/samplers.md").partition(f"\n## {name}\n")[2].partition("\n## ")[0]
    rows = re.findall(r"^\| `(\w+)` \| `?(.*?)`? \|", section, re.MULTILINE)

    rows = [row for row in rows if row[0] not in ("num_samples", "num_steps")]  # Settings of the run.
    settings = json.loads(json.dumps(plugin_settings(name)))
    del settings["_target_"]
    if settings.pop("defaults", None):  # Hydra's list of the options that it builds on, for `inner`.
        del settings["inner"]
    assert {key: yaml.safe_load(default.replace("none", "null")) for key, default in rows} == settings
