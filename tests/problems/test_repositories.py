"""Problems whose programs are folders, from the folder to the score."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.core import BenchError, program_files
from autoresearch_bench.core.program_files import join_files, split_files
from autoresearch_bench.sandbox import Sandbox
from tests.problems.folders import load, write
from tests.support.repository import PROGRAM, REPOSITORY, changed

TRAINING = {
    "spec.yaml": "editable: train.py\nprinted_score: val_bpb\nmaximize: false\nisolation: shared\n",
    "prepare.py": "def loss(depth):\n    return 4 / depth\n",
    "train.py": "from prepare import loss\nprint('val_bpb: 9')\n"
    "print(f'val_bpb:   {loss(8):.6f}\\ndepth: 8')\n",
}


@pytest.fixture(scope="module")
def score():
    with Sandbox() as sandbox:
        yield lambda problem, code=None: sandbox.evaluate(
            problem.evaluator, problem.limits, code or problem.initial_program, 0
        )


def test_a_package_runs_beside_its_fixed_files_and_sees_no_others(score, tmp_path):
    problem = load(tmp_path, REPOSITORY)
    assert split_files(problem.initial_program) == PROGRAM
    assert score(problem).score == 10
    failed = score(problem, changed({"pkg/parts.py": "def value():\n    return open('answers.txt')\n"}))
    assert failed.error.endswith("(pkg/parts.py, line 2: return open('answers.txt'))")
    assert "(pkg/parts.py, line 1: def (" in score(problem, changed({"pkg/parts.py": "def (\n"})).error
    assert "is a fixed file" in score(problem, changed({"scale.py": "SCALE = 99\n"})).error


def test_fixed_files_are_written_once_and_no_program_changes_them_for_the_next(score, tmp_path):
    problem = load(tmp_path, REPOSITORY)
    written_at = "import os\ndef value():\n    return os.stat('data/scale.txt').st_mtime_ns % 10**12\n"
    replacing = (
        "import os\nos.remove('data/scale.txt')\nopen('data/scale.txt', 'w').write('7')\nvalue = lambda: 1"
    )
    first = score(problem, changed({"pkg/parts.py": written_at})).score
    assert score(problem, changed({"pkg/parts.py": "open('data/scale.txt', 'w')"})).outcome == "crashed"
    assert score(problem, changed({"pkg/parts.py": replacing})).score == 7
    assert first and score(problem, changed({"pkg/parts.py": written_at})).score == first


@pytest.mark.parametrize(
    "files",
    [
        {
            "spec.yaml": "output_type: callable\n",
            "evaluator.py": "def evaluate(solve):\n    return {'valid': True, 'score': solve()}\n",
        },
        {"spec.yaml": "harness: harness.py\n", "harness.py": "def run(function):\n    return function()\n"},
        {
            "spec.yaml": "",
            "evaluator.py": "import runpy\ndef evaluate(program_path):\n"
            "    assert 'pkg/parts.py' in open(program_path).read()\n"
            "    return {'combined_score': runpy.run_path(program_path)['solve']()}\n",
        },
        {
            "spec.yaml": "",
            "evaluator.py": "def evaluate(program_path):\n    from pkg.solver import solve\n"
            "    return {'combined_score': solve()}\n",
        },
    ],
    ids=["callable", "harness", "path", "import"],
)
def test_an_evaluator_that_calls_the_program_stays_apart_from_all_its_files(score, tmp_path, files):
    problem = load(tmp_path, REPOSITORY | files | {"spec.yaml": REPOSITORY["spec.yaml"] + files["spec.yaml"]})
    looking = "import os, sys\nvalue = lambda: 2 + len({'evaluator', 'harness'} & {*sys.modules})"
    assert score(problem).score == 10
    assert score(problem, changed({"pkg/parts.py": f"{looking} + os.path.exists('answers.txt')"})).score == 20


def test_a_build_and_a_fixed_script_see_the_editable_files(score, tmp_path):
    files = {
        "spec.yaml": "editable: lib/*.py\ncandidate_files: lib\n"
        "build: cp lib/n.txt m.txt\nrun: python lib/go.pyw\n",
        "evaluator.py": "def evaluate(output):\n    return {'valid': True, 'score': int(output)}\n",
        "lib/go.pyw": "from model import N\nprint(N * int(open('m.txt').read()))\n",
        "lib/model.py": "N = 3\n",
        "lib/n.txt": "5",
    }
    assert score(load(tmp_path, files)).score == 15


def test_a_training_repository_needs_only_a_spec(score, tmp_path):
    problem = load(tmp_path, TRAINING)
    done = score(problem)
    assert (done.score, done.metrics["depth"], problem.evaluator.isolation) == (0.5, 8, "shared")
    assert not any("own score" in caution for caution in problem.cautions)
    for printed, error in (
        ("val_bpb: 1\\nval_bpb: nan", "`val_bpb: nan` last"),
        ("best_val_bpb: 1", "no `val"),
    ):
        assert error in score(problem, join_files({"train.py": f"print('{printed}')"})).error
    with pytest.raises(BenchError, match="set `isolation: shared`"):
        load(tmp_path, TRAINING, isolation="apart")


def test_evaluate_takes_a_folder_however_its_files_were_saved(tmp_path, capsys):
    write(tmp_path / "problem", REPOSITORY)
    parts = "# é\r\ndef value():\r\n    return 3".encode("utf-16")
    write(tmp_path / "copy", REPOSITORY | {"pkg/parts.py": parts, "pkg/.DS_Store": b"\0", "out.log": "x"})
    assert main(["evaluate", str(tmp_path / "problem"), str(tmp_path / "copy"), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)[0]["score"] == 30


def test_settings_that_hold_a_key_reach_no_prompt(tmp_path):
    problem = load(tmp_path, REPOSITORY | {"pkg/llm.yaml": "api_key: sk-" + "aB3d" * 10, "pkg/.env": "A=1"})
    assert split_files(problem.initial_program) == PROGRAM


def test_the_hash_covers_the_fixed_files_and_not_the_program(tmp_path):
    variants = {}, {"pkg/parts.py": "value = int\n"}, {"data/scale.txt": "2"}
    first, same, other = (load(tmp_path, REPOSITORY | files).evaluator.hash for files in variants)
    assert first == same != other


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"spec.yaml": "editable: [pkg, pkh]"}, "`pkh` is no file or folder"),
        ({"spec.yaml": "editable: evaluator.py"}, "that a program could change"),
        ({"spec.yaml": "editable: '*.rs'"}, "matches no file"),
        ({"pkg/weights.bin": b"\0\1"}, r"add '!\*\*/weights.bin' to `editable`"),
        ({f"pkg/m{n}.py": "" for n in range(9)}, "past the limit of 10 files"),
        ({"spec.yaml": "printed_score: loss"}, "takes the place of evaluator.py"),
    ],
)
def test_a_fault_of_the_folder_is_named(tmp_path, monkeypatch, files, message):
    monkeypatch.setattr(program_files, "MAX_PROGRAM_FILES", 10)
    with pytest.raises(BenchError, match=message):
        load(tmp_path, REPOSITORY | files)
