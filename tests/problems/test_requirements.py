"""Problems with their own environment, which uv builds from wheels that are made here."""

import json
import shutil

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.problems.requirements import locked
from tests.problems.folders import load, write
from tests.support import wheels
from tests.support.processes import bench
from tests.support.scripted_server import Answer, ScriptedServer, fenced
from tests.support.toy import results_of

pytestmark = wheels.needs_own_settings

PROGRAM = "import tiny\ndef solve():\n    return tiny.VALUE\n"
MINE = {
    "spec.yaml": "description: Return much.\nrequirements: [tiny]\n",
    "evaluator.py": "import tiny\ndef evaluate(x):\n    return {'score': x + tiny.VALUE, 'valid': True}\n",
    "initial_program.py": PROGRAM,
}
FROM_FILE = {**MINE, "spec.yaml": "requirements: requirements.txt\n"}


@pytest.fixture(autouse=True)
def release(tmp_path, monkeypatch):
    """Releases a version of `tiny`, whose VALUE is that version, where pip's settings look. 1 is out."""
    monkeypatch.chdir(tmp_path)
    wheels.clear_settings(tmp_path, monkeypatch)(f"no-index = yes\nfind-links = {tmp_path}/index")
    wheels.write_wheel(tmp_path / "index", "base", "0.5", "")

    def release(version, folder="index"):
        return wheels.write_wheel(
            tmp_path / folder, "tiny", version, f"import base\nVALUE = {version}", ["base"]
        )

    release(1)
    return release


@pytest.fixture
def evaluate(tmp_path, capsys):
    """Gives the result of the folder's initial program, or else the command's error."""

    def run(files, *arguments):
        status = main(["evaluate", str(write(tmp_path / "mine", files)), "--json", *arguments])
        out, err = capsys.readouterr()
        return json.loads(out)[0] if status == 0 else err

    return run


def environments(home):
    return list(home.glob(".cache/autoresearch-bench/problems/packages-*/packages.json"))


def test_it_is_built_once_and_keeps_its_versions_until_the_requirements_change(evaluate, release, notes):
    assert evaluate(MINE)["score"] == 2
    release(5)
    assert evaluate(MINE)["score"] == 2
    assert [note.partition(" into")[0] for note in notes if "Installing" in note] == [
        "Installing base==0.5 tiny==1"
    ]
    assert evaluate(MINE, "--requirements", "tiny>1")["score"] == 10


@pytest.mark.parametrize("module", ["numpy", "scipy.optimize", "yaml", "autoresearch_bench.core"])
def test_it_has_none_of_our_packages(evaluate, notes, module):
    result = evaluate({**MINE, "initial_program.py": f"import {module}\n{PROGRAM}"})
    assert result["outcome"] == "crashed" and "No module named" in result["error"]
    assert "Add it to the problem's `requirements`" in notes[-1]


CALLS_IN_A_CHILD = """\
import subprocess, sys
def evaluate(program_path):
    code = f"import runpy; print(sum(runpy.run_path({program_path!r})['solve']()))"
    return {"combined_score": float(subprocess.check_output([sys.executable, "-c", code]))}
"""


@pytest.mark.parametrize(
    ("spec", "evaluator", "program"),
    [
        (
            "output_type: callable",
            "import os\ndef evaluate(f):\n    values, pid = f([0.5] * 99)\n"
            "    return {'score': sum(values), 'valid': pid == 'apart'}",
            "import sys, tiny\ndef solve(items):\n"
            "    return [*items, tiny.VALUE / 2], 'shared' if 'evaluator' in sys.modules else 'apart'",
        ),
        ("", CALLS_IN_A_CHILD, "import tiny\ndef solve():\n    return [tiny.VALUE / 2] * 100"),
        (
            "run: python candidate.py",
            "def evaluate(output):\n    return {'score': float(output), 'valid': True}",
            "import tiny\nprint(50 * tiny.VALUE)",
        ),
    ],
    ids=["callable", "path", "command"],
)
def test_each_way_of_running_a_program_works_without_numpy(evaluate, spec, evaluator, program):
    files = {
        "spec.yaml": f"requirements: tiny\n{spec}",
        "evaluator.py": evaluator,
        "initial_program.py": program,
    }
    result = evaluate(files)
    assert result["score"] == 50, result


def test_a_file_that_merely_lies_there_installs_nothing_and_is_named(evaluate, tmp_path):
    files = {**MINE, "spec.yaml": "maximize: true", "requirements.txt": "tiny"}
    error = evaluate(files)
    assert "No module named 'tiny'" in error and "`requirements: requirements.txt`" in error
    assert "pip install" not in error and not environments(tmp_path)
    assert evaluate(files, "--requirements", "requirements.txt")["score"] == 2


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "# É\r\ntiny==1  # why\r\n".encode("utf-16")},
        {"requirements.txt": "\ufefftiny<2\r\n"},
        {"requirements.txt": "-r more/base.txt", "more/base.txt": "tiny==1"},
        {
            "spec.yaml": "requirements: pyproject.toml",
            "pyproject.toml": "[project]\nname = 'mine'\nversion = '1'\ndependencies = ['tiny<2']",
        },
    ],
)
def test_files_of_requirements(tmp_path, release, files):
    release(5)
    assert locked(load(tmp_path / "mine", FROM_FILE | files)).evaluator.lock.pins == ("base==0.5", "tiny==1")


def test_the_identity_is_that_of_the_versions(tmp_path, release):
    def identity(folder, text):
        files = {**FROM_FILE, "requirements.txt": "-r ../shared.txt"}
        (tmp_path / "shared.txt").write_text(text)
        return locked(load(tmp_path / folder, files)).evaluator.hash

    first = identity("a", "tiny")
    release(5)
    assert identity("copy", "tiny # the same") == first == identity("a", "tiny==1")
    assert identity("a", "tiny>0") != first != load(tmp_path / "a", {}, requirements=[]).evaluator.hash


def test_the_folders_own_wheels_are_found_and_a_rebuilt_one_is_noticed(evaluate, release, tmp_path):
    release(7, "mine/wheels")
    assert evaluate({**FROM_FILE, "requirements.txt": "-f wheels\ntiny"})["score"] == 14
    files = {**FROM_FILE, "requirements.txt": "./wheels/tiny-7-py3-none-any.whl"}
    assert evaluate(files)["score"] == 14
    wheels.write_wheel(tmp_path / "mine/wheels", "tiny", 7, "VALUE = 8")
    assert evaluate(files)["score"] == 16


@pytest.mark.parametrize(
    ("requirements", "message"),
    [
        ("[tiny==9]", "environment of mine cannot be built"),
        ("[tiny 2]", "neither a requirement"),
        ("[--pre]", "neither a requirement"),
        ("uv.lock", "neither a requirement"),
        ("absent.txt", "absent.txt, which does not exist"),
        ("source.txt", "has no fixed version"),
        ("[tiny]\nevaluator_dependencies: [tiny>1]", "needs tiny>1, but version 1 is installed"),
    ],
)
def test_faults_are_named(evaluate, requirements, message):
    source = {"source.txt": "-e ./lib", "lib/pyproject.toml": "[project]\nname = 'lib'\nversion = '1'"}
    assert message in evaluate({**MINE, **source, "spec.yaml": f"requirements: {requirements}"})


def test_a_dry_run_installs_only_when_told_to(tmp_path, notes):
    command = ["run", "--dry-run", "problem=folder", f"problem.path={write(tmp_path / 'mine', MINE)}"]
    assert main(command) == 0
    assert "Add --install to install tiny" in notes[-1] and not list(tmp_path.glob(".cache/*/problems"))
    assert main([*command, "--install"]) == 0
    assert environments(tmp_path)


def test_a_lock_prepares_another_machine_which_then_needs_no_packages(evaluate, release, tmp_path):
    assert main(["problems", "install", str(write(tmp_path / "mine", MINE))]) == 0
    [built] = environments(tmp_path)
    shutil.move(built.with_name("lock.json"), tmp_path)
    shutil.rmtree(built.parent)
    release(5)
    assert main(["problems", "install", "lock.json"]) == 0
    shutil.rmtree(tmp_path / "index")
    assert environments(tmp_path) == [built]
    assert main(["evaluate", "./mine"]) == 0


@pytest.mark.sweeps
def test_a_sweep_records_its_versions_and_keeps_them_on_another_machine(tmp_path, outputs, release, capsys):
    write(tmp_path / "mine", {**FROM_FILE, "requirements.txt": "tiny"})

    def move_to_a_new_machine():
        shutil.rmtree(tmp_path / ".cache")

    with ScriptedServer(lambda _: Answer(fenced(PROGRAM.replace("return", "return 10 *")))) as server:
        launch = ["run", *server.overrides, "problem=./mine", "budget.calls=1"]
        failed = bench(*launch, "problem.requirements=absent", cwd=tmp_path, status=2)
        assert "cannot be built" in failed.stderr and not server.requests
        bench(*launch, "sweep_name=one", cwd=tmp_path)
        release(5)
        move_to_a_new_machine()
        bench("resume", outputs / "one", "budget.calls=2", cwd=tmp_path)
    [result] = results_of(outputs / "one").values()
    assert [step["score"] for step in result["steps"]] == [11, 11]
    assert result["packages"] == {"base": "0.5", "tiny": "1"}

    move_to_a_new_machine()
    assert main(["bundle", str(outputs / "one"), "--output", "study.zip"]) == 0
    for study in "study.zip", str(outputs / "one"):
        assert main(["verify", study]) == 2
        assert "--install to install base==0.5 tiny==1" in capsys.readouterr().out and not environments(
            tmp_path
        )
        assert main(["verify", study, "--install"]) == 0
        move_to_a_new_machine()


def test_no_package_is_suggested_from_an_imports_name(evaluate):
    evaluator = "import importlib\nimportlib.import_module('initial' + '_program')\ndef evaluate(output): ..."
    error = evaluate({**MINE, "spec.yaml": "maximize: true", "evaluator.py": evaluator})
    assert "No module named 'initial_program'" in error and "reaches the evaluator" in error
    assert error.count("initial_program") == 1 and "pip" not in error


def test_an_index_that_the_file_names_serves_each_machine_and_a_login_is_refused(evaluate, release, tmp_path):
    release(3, "served/tiny")
    wheels.write_wheel(tmp_path / "served/base", "base", "0.5", "")
    with wheels.serving(tmp_path / "served") as url:
        # Its own `index-url` stands in for the public one, which a test must not ask.
        (tmp_path / ".config/pip/pip.conf").write_text(f"[global]\nindex-url = {url}/none\nextra-index-url =")
        project = "[project]\nname = 'mine'\nversion = '1'\ndependencies = ['tiny']\n"
        project += f"[[tool.uv.index]]\nname = 'own'\nurl = '{url}'"
        assert (
            evaluate({**MINE, "spec.yaml": "requirements: pyproject.toml", "pyproject.toml": project})[
                "score"
            ]
            == 6
        )
        error = evaluate(
            {
                **FROM_FILE,
                "requirements.txt": f"--extra-index-url {url.replace('://', '://me:s3cret@')}\ntiny",
            }
        )
    assert "holds a login" in error and "s3cret" not in error
