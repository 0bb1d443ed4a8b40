"""Bundles of what the plain study lacks: other languages, instances, stray files, and a changed test."""

import json
import shutil
import zipfile

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.store.redaction import Redactor
from tests.engine.conftest import engine, server  # noqa: F401
from tests.problems.folders import write
from tests.support.repository import REPOSITORY
from tests.support.scripted_server import Answer
from tests.support.toy import delete_line, result_of, returning, write_toy

HF_TOKEN = "hf_" + "aB3d" * 9
PROGRAM = '#include <cstdio>\n#include "step.h"\nint main() { int n; scanf("%d", &n); printf("%d", n); }\n'
CPP = {
    "spec.yaml": "instances: inputs\ncandidate_files: [step.h]\n"
    "parameters: {first: 1}\ntest_parameters: {first: 5}\n",
    "evaluator.py": "def inputs(first): return [str(first), str(first + 2)]\n"
    "def evaluate(output): return dict(valid=True, score=int(output))\n",
    "step.h": "const int STEP = 10;\n",
    "initial_program.cpp": PROGRAM,
}
SPLIT = "def evaluate(output, split): return dict(valid=True, score=output + split)\n"


@pytest.fixture
def run(engine, server, tmp_path):  # noqa: F811
    server.script = lambda _: returning(7)

    def run(name, *overrides):
        settings = [*server.overrides, "budget.calls=1", "evaluation.rechecks=0", *overrides]
        return result_of(engine.run(tmp_path / "outputs" / name, *settings).journal.directory)

    return run


def bundle(tmp_path):
    return main(["bundle", str(tmp_path / "outputs"), "--output", str(tmp_path / "study.zip")])


def contents(tmp_path):
    with zipfile.ZipFile(tmp_path / "study.zip") as archive:
        return {name.rpartition("/")[2]: archive.read(name).decode() for name in archive.namelist()}


def verified(path, capsys):
    capsys.readouterr()
    status = main(["verify", str(path), "--json"])
    return status, [(c["verdict"], *c["scores"]) for c in json.loads(capsys.readouterr().out)["scores"]]


def test_a_program_of_several_files_is_verified_without_its_folder(run, server, tmp_path, capsys):  # noqa: F811
    server.script = lambda _: Answer("pkg/parts.py\n```python\nvalue = lambda: 7\n```")
    run("a", "problem=folder", f"problem.path='{write(tmp_path / 'repository', REPOSITORY)}'")
    assert bundle(tmp_path) == 0
    shutil.rmtree(tmp_path / "repository")
    assert verified(tmp_path / "study.zip", capsys) == (0, [("same", 70)])


@pytest.mark.skipif(not shutil.which("g++"), reason="needs g++")
def test_a_cpp_program_with_instances_a_header_and_a_test_is_verified(run, server, tmp_path, capsys):  # noqa: F811
    server.script = lambda _: Answer(f"```cpp\n{PROGRAM.replace(', n)', ', n * STEP)')}```")
    run("a", "problem=folder", f"problem.path='{write(tmp_path / 'cpp', CPP)}'")
    assert bundle(tmp_path) == 0
    shutil.rmtree(tmp_path / "cpp")

    assert verified(tmp_path / "study.zip", capsys) == (0, [("same", 20), ("same", 60)])


def test_an_interrupted_run_is_packed_with_a_caution(run, tmp_path, capsys):
    toy = write_toy(tmp_path / "toy")
    run("a", *toy)
    assert bundle(tmp_path) == 0
    assert "Caution" not in capsys.readouterr().err

    delete_line(tmp_path / "outputs/a/run", '"type":"end"')
    (tmp_path / "outputs/a/run/result.json").unlink()
    assert bundle(tmp_path) == 0
    assert "Caution: 1 interrupted run," in capsys.readouterr().err


def test_each_run_is_verified_on_the_test_that_it_had(run, tmp_path, capsys):
    for split in (1, 2):
        spec = f"parameters: {{split: 0}}\ntest_parameters: {{split: {split}}}\n"
        run(f"sweep{split}", *write_toy(tmp_path / "toy", evaluator=SPLIT, spec=spec))
    assert bundle(tmp_path) == 0

    for path in (tmp_path / "study.zip", tmp_path / "outputs"):
        assert verified(path, capsys) == (0, [("same", 7), ("same", 8), ("same", 7), ("same", 9)])


def test_only_files_that_reach_the_evaluator_are_packed_and_they_are_named(
    run, tmp_path, capsys, monkeypatch
):
    monkeypatch.setenv("GRADER_TOKEN", "granted-by-the-spec")
    printing = "import os\ndef solve():\n    print(os.environ['GRADER_TOKEN'])\n    return 0\n"
    toy = write_toy(tmp_path / "toy", initial=printing, spec="env: [GRADER_TOKEN]\n")
    strays = {
        "night.log": "POST http://gpu7.lab.example/v1",
        "nohup.out": "POST http://gpu7.lab.example/v1",
        "launch.sh": "export MY_TOKEN=of-no-known-shape\n",
        "README.md": f"Log in with {HF_TOKEN}.",
    }
    write(
        tmp_path / "toy",
        strays | {".autoresearchignore": "launch.sh", "notes.md": "Call hf_hub_download_with_3_retries."},
    )
    run("a", *toy)
    assert "granted-by-the-spec" not in (tmp_path / "outputs/a/run/journal.jsonl").read_text()

    assert bundle(tmp_path) == 0

    files = contents(tmp_path)
    assert (files.keys() & strays.keys(), "notes.md" in files) == (set(), True)
    assert "granted-by-the-spec" not in files["journal.jsonl"]
    assert "from toy: evaluator.py, notes.md." in capsys.readouterr().err
    assert verified(tmp_path / "study.zip", capsys) == (0, [("same", 7)])


@pytest.mark.parametrize(
    "files",
    [{".autoresearchignore": "!.env", ".env": "MY_TOKEN=of-no-known-shape"}, {"logs/a.txt": HF_TOKEN}],
)
def test_a_key_in_a_file_that_the_hash_covers_stops_the_command(run, tmp_path, capsys, files):
    toy = write_toy(tmp_path / "toy")
    write(tmp_path / "toy", files)
    run("a", *toy)

    assert bundle(tmp_path) == 2
    assert "holds a key" in capsys.readouterr().err
    assert not (tmp_path / "study.zip").exists()


@pytest.mark.parametrize(
    "settings",
    [
        {"sampler": {"command": "python search.py --api-key private-words --seed 12345678"}},
        {"sampler": {"command": ["python", "search.py", "--hub-token=private-words", "--seed", "12345678"]}},
        {"problem": {"parameters": {"login": HF_TOKEN, "secret": "12345678"}}},
    ],
)
def test_a_key_within_a_setting_is_hidden(settings):
    redactor = Redactor([])

    packed = redactor.without_keys(json.dumps(redactor.settings(settings)))

    assert packed == json.dumps(settings).replace("private-words", "***").replace(HF_TOKEN, "***")
