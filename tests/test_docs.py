"""The manual's examples run, its links lead somewhere, and its settings are the config classes'."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
import yaml

from autoresearch_bench.config.settings import default_settings, is_overridable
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
    assert len(blocks) == text_of(page).count("<!-- ")
    with ScriptedServer() as server:
        env = {"VLLM_BASE_URL": server.url, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        for file, language, code in blocks:
            if file:
                (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / file).write_text(code)
                continue
            with Launched([*RUNNERS[language], code], cwd=tmp_path, env=env) as example:
                assert example.wait() == 0, f"{code}\n{example.stdout}\n{example.stderr}"


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_to_a_file_and_its_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings], path


def test_the_settings_page_has_every_setting_with_its_default():
    rows = re.findall(
        r"^\| `([\w.]+)`( ↻)? \| ?`?(.*?)`? \|", text_of(ROOT / "docs/settings.md"), re.MULTILINE
    )
    documented = {key: yaml.safe_load(default) for key, _, default in rows if not key.startswith("hydra.")}

    defaults = {}
    for section, value in default_settings().items():
        is_section = isinstance(value, dict) and value
        defaults |= {f"{section}.{key}": it for key, it in value.items()} if is_section else {section: value}
    assert documented == defaults
    # `resume` has its own words for these, and the page does not offer them.
    refused = {"output_dir", "sweep_name", "sampler.num_samples", "sampler.num_steps"}
    assert {key for key, mark, _ in rows if mark} == set(filter(is_overridable, defaults)) - refused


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
