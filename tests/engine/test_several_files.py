"""Whole searches on a program of several files."""

import json

import pytest

from autoresearch_bench.cli.main import main
from autoresearch_bench.plugins import SAMPLERS
from tests.problems.folders import write
from tests.support.commands import write_command
from tests.support.repository import PARTS, REPOSITORY, SOLVER
from tests.support.scripted_server import Answer
from tests.support.toy import result_of

NEW = "from pkg.new import N\n\ndef value():\n    return N\n"
REWRITE = f"pkg/parts.py\n```python\n{NEW}```\npkg/new.py\n```python\nN = 4\n```\nDELETE pkg/old.py"
WINNER = {"pkg/__init__.py": "", "pkg/new.py": "N = 4\n", "pkg/parts.py": NEW, "pkg/solver.py": SOLVER}


@pytest.fixture
def search(engine, server, tmp_path):
    problem = ["problem=folder", f"problem.path='{write(tmp_path / 'repository', REPOSITORY)}'"]
    server.script = lambda _: Answer(REWRITE)
    return lambda *more: engine.run(tmp_path / "sweep", *server.overrides, *problem, *more).journal.directory


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*.*")}


@pytest.mark.parametrize(
    ("mode", "asked"),
    [("full_rewrite", "its path"), ("edit", "+++ b/pkg/solver.py"), ("search_replace", "SEARCH")],
)
def test_a_run_prompts_saves_and_shows_by_file(search, server, capsys, mode, asked):
    folder = search("sampler=iterative", f"mode={mode}", "budget.calls=1")

    prompt = server.requests[-1]["messages"][-1]["content"]
    assert f"pkg/parts.py\n```python\n{PARTS}```" in prompt and asked in prompt
    assert "are fixed: data/scale.txt, scale.py" in prompt
    assert (result_of(folder)["best_score"], files_in(folder / "best_program")) == (40, WINNER)
    assert main(["show", str(folder), "0"]) == 0
    diff = capsys.readouterr().out.partition("== Diff ==")[2].partition("== Program ==")[0]
    assert "--- /dev/null\n+++ pkg/new.py (trial 0)" in diff and "solver.py" not in diff
    assert "--- pkg/old.py (the initial program)\n+++ /dev/null" in diff


@pytest.mark.parametrize("sampler", SAMPLERS.names())
def test_every_sampler_improves_it(search, sampler):
    assert result_of(search(f"sampler={sampler}", "budget.calls=2"))["best_score"] == 40


def test_an_agent_edits_a_folder_and_a_framework_edits_one_text(search, tmp_path):
    body = """
        def evaluate():
            return subprocess.run(["./evaluate", "program"], capture_output=True, text=True).stdout

        Path("program/pkg/parts.py").write_text("value = lambda: 5")
        Path("program/pkg/old.py").unlink()
        Path("program/out.log").write_text("of a local run")
        folder = evaluate()
        Path("program/scale.py").write_text("SCALE = 99")
        text = score(Path("initial_program.py").read_text().replace("return 1", "return 3"))
        report(folder=folder, fixed=evaluate(), text=text["score"])
    """
    folder = search(*write_command(tmp_path, body), "budget.calls=5")

    seen = json.loads((folder / "workspace/report.json").read_text())
    assert (seen["folder"], seen["text"]) == ("score: 50.0\n", 30)
    assert "`scale.py` is a fixed file" in seen["fixed"]
    assert [*sorted(files_in(folder / "best_program"))] == [
        "pkg/__init__.py",
        "pkg/parts.py",
        "pkg/solver.py",
    ]
