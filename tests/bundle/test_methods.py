"""A bundle holds the user's code as it was when the sweep ran, and nothing private without consent."""

import base64
import gzip
import json
import re
import shutil
import sys
import zipfile

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.store.method import method_path, read_method, write_method
from autoresearch_bench.sweep.execute.folder import SweepFolder
from tests.engine.conftest import engine, server  # noqa: F401
from tests.support.commands import write_command
from tests.support.toy import write_toy

KEY = "k3y-of-no-known-shape"
SAMPLER = """\
from autoresearch_bench import Proposal, Sampler
from packed_helpers import texts

class Packed(Sampler):
    def ask(self, rng):
        return Proposal(messages=[{"role": "user", "content": texts.PROMPT}])
"""
TEXTS = f'PROMPT = "As in /home/ann/notes/ideas.md"\nAPI_KEY = "{KEY}"\n'


@pytest.fixture
def run(engine, server, tmp_path):  # noqa: F811
    def run(*overrides, **toy):
        common = [*server.overrides, *write_toy(tmp_path / "toy", **toy), "budget.calls=1"]
        assert engine.run(tmp_path / "outputs/a", *common, *overrides).status == "finished"

    return run


def bundle(folder, *flags):
    return main(["bundle", str(folder / "outputs"), "--output", str(folder / "study.zip"), *flags])


def packed(folder):
    with zipfile.ZipFile(folder / "study.zip") as archive:
        return {name.removeprefix("study/"): archive.read(name).decode() for name in archive.namelist()}


def method(files):
    [folder] = json.loads(files["bundle.json"])["methods"]
    return {name.removeprefix(f"{folder}/"): text for name, text in files.items() if name.startswith(folder)}


def test_a_sampler_is_packed_with_its_modules_as_it_ran(run, tmp_path, monkeypatch, capsys):
    (tmp_path / "code/packed_helpers").mkdir(parents=True)
    sources = {"packed.py": SAMPLER, "packed_helpers/__init__.py": "", "packed_helpers/texts.py": TEXTS}
    for name, text in {**sources, "unused.py": ""}.items():
        (tmp_path / "code" / name).write_text(text)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path / "code")])
    run("~sampler", "sampler._target_=packed.Packed")
    shutil.rmtree(tmp_path / "code")

    assert bundle(tmp_path) == 0
    files = packed(tmp_path)
    texts = re.sub(r"/redacted/\d+", "", method(files)["packed_helpers/texts.py"])
    assert texts == 'PROMPT = "As in /ideas.md"\nAPI_KEY = "***"\n'
    assert (method(files).keys(), method(files)["packed.py"]) == (sources.keys(), SAMPLER)
    assert "/home/ann" not in str(files)

    assert main(["show", str(tmp_path / "outputs"), "--html", str(tmp_path / "page.html")]) == 0
    blocks = re.findall(r"H4sI[\w+/=]+", (tmp_path / "page.html").read_text())
    shown = b"".join(gzip.decompress(base64.b64decode(block)) for block in blocks)
    assert b"ideas.md" in shown and b"/home/ann" not in shown

    shutil.unpack_archive(tmp_path / "study.zip", tmp_path / "copy")
    next((tmp_path / "copy").rglob("packed.py")).write_text("edited")
    assert main(["verify", str(tmp_path / "copy")]) == 1
    assert "packed.py differs from its hash" in "".join(capsys.readouterr())


def test_a_command_is_packed_as_it_ran(run, tmp_path):
    run(*write_command(tmp_path, "climb()"), "sampler.grace_s=0.2")
    ran = (tmp_path / "search.py").read_text()
    (tmp_path / "search.py").write_text("edited")
    assert bundle(tmp_path) == 0
    assert method(packed(tmp_path)) == {"search.py": ran}


def test_a_fork_is_kept_as_it_was_at_the_launch(engine, server, tmp_path):  # noqa: F811
    sources = {"fork/pyproject.toml": b"[project]\nname = 'openevolve'\n", "fork/search.py": b"STEP = 1\n"}
    (tmp_path / "fork").mkdir()
    for name, data in {**sources, "fork/.env": KEY.encode()}.items():
        (tmp_path / name).write_bytes(data)
    fork = ["sampler=openevolve", f"sampler.source='{tmp_path}/fork'"]
    plan = engine.plan(tmp_path / "a", *server.overrides, *write_toy(tmp_path / "toy"), *fork)
    SweepFolder(plan).release()
    shutil.rmtree(tmp_path / "fork")
    assert dict(read_method(method_path(tmp_path / "a", plan.shared.stored()["sampler"]))) == sources


def test_a_private_path_that_cannot_be_taken_out_needs_consent(run, tmp_path, capsys):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy/notes.txt").write_text("See /scratch/ann/old")
    run()
    assert (bundle(tmp_path), (tmp_path / "study.zip").exists()) == (2, False)
    assert "`/scratch/ann/old` remains in problems/" in capsys.readouterr().err
    assert bundle(tmp_path, "--allow-private") == 0


def test_keys_leave_files_of_every_kind_and_wheels(tmp_path):
    with zipfile.ZipFile(tmp_path / "fork.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.writestr("fork/client.py", f"connect(api_key='{KEY}', token=os.environ['HF_TOKEN'])")
    files = {
        "fork.whl": (tmp_path / "fork.whl").read_bytes(),
        ".env": f"HF_TOKEN={KEY}\n".encode(),
        "config.yaml": f"llm:\r\n  api_key: {KEY}\r\n".encode("utf-16"),
        "notes.txt": b"given-in-the-settings",
    }
    write_method(tmp_path / "method.zip", files, ["given-in-the-settings"])
    assert dict(read_method(tmp_path / "method.zip")) == {
        "fork.whl/fork/client.py": b"connect(api_key='***', token=os.environ['HF_TOKEN'])",
        ".env": b"HF_TOKEN=***\n",
        "config.yaml": "llm:\r\n  api_key: ***\r\n".encode("utf-16"),
        "notes.txt": b"***",
    }
