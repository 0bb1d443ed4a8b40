"""`sampler.source` runs a checkout or a wheel as it is at the launch, in a row of its own."""

import re
import subprocess

import pytest

from autoresearch_bench import BenchError, compare_runs
from autoresearch_bench.cli.main import main
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.sweep.plan.planner import make_plan
from tests.frameworks.test_identity import SCRIPT, tiny  # noqa: F401
from tests.frameworks.test_presets import plan

PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
# A build backend that needs no package index.
BACKEND = """\
import pathlib, zipfile

def build_wheel(folder, *_, **__):
    name = "my_tiny-2-py3-none-any.whl"
    files = {str(path): path.read_text() for path in pathlib.Path().rglob("*.py") if path.stem != "backend"}
    files["my_tiny-2.dist-info/METADATA"] = "Metadata-Version: 2.1\\nName: my_tiny\\nVersion: 2\\n"
    files["my_tiny-2.dist-info/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as wheel:
        for path, text in {**files, "my_tiny-2.dist-info/RECORD": ",,\\n".join([*files, ""])}.items():
            wheel.writestr(path, text)
    return name
"""


@pytest.fixture
def checkout(tmp_path, tiny):  # noqa: F811
    (folder := tmp_path / "my checkout").mkdir()
    for name, text in {
        "pyproject.toml": PYPROJECT,
        "backend.py": BACKEND,
        "tiny.py": "PROMPT = 'One'",
    }.items():
        (folder / name).write_text(text)
    return folder


def test_an_edit_takes_effect_at_the_next_launch_in_another_row(go, server, tiny, checkout, tmp_path):  # noqa: F811
    fork = [SCRIPT, tiny, f"sampler.source='{checkout}'"]
    go(SCRIPT, tiny, "budget.calls=1", name="original")
    go(*fork, "budget.calls=1", name="one")
    (checkout / "tiny.py").write_text("PROMPT = 'Two'")
    two = go(*fork, "budget.calls=1", name="two")

    assert [request["messages"][0]["content"] for request in server.requests] == ["Hello", "One", "Two"]
    comparison = compare_runs(*(tmp_path / name / "run" for name in ("original", "one", "two")))
    labels = sorted({group["label"] for group in comparison.document["problems"][0]["groups"]})
    assert [label.split()[0] for label in labels] == ["command", "command_fork", "command_fork"]
    with pytest.raises(BenchError, match=r"`command_fork` has changed.*my checkout"):
        go(*fork, "budget.calls=1", name="one")
    (checkout / "README.md").write_text("It is not installed, so it is no other method.")
    assert go(*fork, "budget.calls=2", name="two")["hashes"] == two["hashes"]


def test_a_key_in_a_forks_source_is_not_stored_when_it_is_used(go, server, tiny, checkout, tmp_path):  # noqa: F811
    (checkout / "tiny.py").write_text("API_KEY = 'made-up-1234'")
    script = (
        "import tiny; print('Using', tiny.API_KEY, flush=True); report(key=tiny.API_KEY); ask(tiny.API_KEY)"
    )

    go(script, tiny, f"sampler.source='{checkout}'", "budget.calls=1")

    stored = b"".join(path.read_bytes() for path in (tmp_path / "sweep").rglob("*") if path.is_file())
    assert server.requests[0]["messages"][0]["content"] == "made-up-1234"
    assert b"Using ***" in stored and b"made-up-1234" not in stored


def test_a_fork_and_its_original_are_one_sweep_and_planning_again_changes_nothing(checkout):
    runs = plan("sampler=random,gepa", f"sampler.source=null,'{checkout}'").runs
    [by_url] = plan("sampler=gepa", f"sampler.requirements='gepa @ {checkout.as_uri()}'").runs

    assert [run.config.sampler.name for run in (*runs, by_url)] == [
        "random",
        "gepa",
        "gepa_fork",
        "gepa_fork",
    ]
    assert make_plan([runs[-1].config]).runs[0].config == runs[-1].config


def test_secrets_results_and_leftovers_are_no_part_of_a_fork(checkout):
    subprocess.run(["git", "init", "-q"], cwd=checkout, check=True)
    (checkout / ".gitignore").write_text("results/\n")
    files = ".env results/a.py build/lib/tiny.py env/pyvenv.cfg outputs/s/sweep.json pkg/build/a.py"
    for name in files.split():
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        (checkout / name).touch()

    [run] = plan("sampler=gepa", f"sampler.source='{checkout}'").runs

    kept = {name.removeprefix("my checkout/") for name in command_of(run.config.sampler).source_files()}
    assert kept == {"pyproject.toml", "backend.py", "tiny.py", "pkg/build/a.py"}


def test_install_prepares_a_fork_and_shows_that_it_loads(checkout, capsys):
    install = ["frameworks", "install", "gepa", f"sampler.source='{checkout}'"]

    assert main(install) == 2
    assert "No module named 'gepa'" in capsys.readouterr().err
    (checkout / "gepa").mkdir()
    (checkout / "gepa/optimize_anything.py").write_text("GEPAConfig = optimize_anything = None")
    assert main(install) == 0
    assert re.search(r"gepa_fork .* yes", capsys.readouterr().out)
    (checkout / "backend.py").write_text("1 / 0")
    assert main(install) == 2
    assert "Cannot build the fork" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (["sampler=gepa", "sampler.source=absent"], "absent does not exist"),
        (["sampler=gepa", "sampler.source=/usr"], "has no pyproject.toml"),
        (["sampler=command", "sampler.command=x", "sampler.source=."], "Name it first"),
    ],
)
def test_a_mistake_is_named(settings, cause):
    with pytest.raises(BenchError, match=cause):
        plan(*settings)
