"""A framework's hash covers its installed code."""

import json
import zipfile

import pytest

from autoresearch_bench import BenchError

SCRIPT = "import tiny; ask(tiny.PROMPT); ask(tiny.PROMPT)"


@pytest.fixture
def tiny(tmp_path, monkeypatch):
    """The setting that installs a small package from a wheel."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    files = {
        "tiny.py": "PROMPT = 'Hello'",
        "tiny-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n",
        "tiny-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    with zipfile.ZipFile(path := tmp_path / "tiny-1-py3-none-any.whl", "w") as wheel:
        for name, text in {**files, "tiny-1.dist-info/RECORD": ",,\n".join([*files, ""])}.items():
            wheel.writestr(name, text)
    return f"sampler.requirements='tiny @ {path.as_uri()}'"


def test_edited_installed_code_has_another_hash_and_a_resume_refuses_it(
    go, server, tiny, tmp_path, monkeypatch
):
    first = go(SCRIPT, tiny, "budget.calls=1")["hashes"]["sampler"]
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "elsewhere"))
    assert go(SCRIPT, tiny, "budget.calls=1", name="installed_again")["hashes"]["sampler"] == first

    [installed] = tmp_path.glob("elsewhere/**/site-packages/tiny.py")
    installed.unlink()  # It is a hard link.
    installed.write_text("PROMPT = 'Good day'")

    assert go(SCRIPT, tiny, "budget.calls=1", name="edited")["hashes"]["sampler"] != first
    with pytest.raises(BenchError, match=r"installed code of `command`.*has changed"):
        go(SCRIPT, tiny, "budget.calls=2")
    assert [request["messages"][0]["content"] for request in server.requests] == [
        "Hello",
        "Hello",
        "Good day",
    ]


def test_a_run_whose_stored_hash_lacks_the_installed_code_resumes_and_keeps_it(go, server, tiny, tmp_path):
    stored = go(SCRIPT, tiny, "budget.calls=1")["hashes"]["sampler"]
    planned = json.loads((tmp_path / "sweep/sweep.json").read_text())["runs"][0]["hashes"]["sampler"]
    journal = tmp_path / "sweep/run/journal.jsonl"
    journal.write_text(journal.read_text().replace(stored, planned))

    assert go(SCRIPT, tiny, "budget.calls=2")["hashes"]["sampler"] == planned != stored
    assert len(server.requests) == 2
