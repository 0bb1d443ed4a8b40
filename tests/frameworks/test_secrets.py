"""A command can use its secrets, and at no moment does the run's folder hold one."""

import random
from itertools import pairwise
from urllib.parse import quote

import pytest

from autoresearch_bench.frameworks.masks import Masks
from tests.support.leaks import MARK, holders_of_a_secret
from tests.support.processes import wait_until
from tests.support.toy import climbing

SAVING = """
    import sqlite3
    given = [os.environ["HF_TOKEN"], json.load(open("settings.json"))["config"]["password"]]
    given.append(Path("login.yaml").read_text().split()[1])
    database = sqlite3.connect("state.db", isolation_level=None)
    database.executescript("pragma journal_mode=wal; create table if not exists saved (secret)")
    saved = [row[0] for row in database.execute("select secret from saved")]
    database.execute("insert into saved values (?)", given[2:])
    Path(given[0]).write_text(given[0], "utf-16")
    report(given=[secret[::-1] for secret in given], saved=[secret[::-1] for secret in saved], at=os.getcwd())
    print(given[0], given[2], "printed")
    while True:
        ask(f"{time.time()} {given[2]} return 1")
"""


@pytest.fixture
def go_with(go, tmp_path):
    (tmp_path / "login.yaml").write_text(f"api_key: file-{MARK}\n")

    def go_with(password, *overrides):
        files = f"sampler.files=['{tmp_path}/search.py','{tmp_path}/login.yaml']"
        secrets = [f"+sampler.env.HF_TOKEN=env-{MARK}", f"+sampler.config.password={password}"]
        return go(SAVING, files, *secrets, "sampler.checkpoints=true", *overrides)

    return go_with


def test_none_is_stored_while_the_command_runs_or_afterwards(go_with, server, reported, tmp_path):
    log, seen = tmp_path / "sweep/run/command.log", []

    def look(request):
        wait_until(lambda: log.exists() and "printed" in log.read_text(), "the output is copied", 30)
        seen.append(holders_of_a_secret(tmp_path / "sweep"))
        return climbing(request)

    server.script = look
    result = go_with(f"config-{MARK}", "budget.calls=1")

    assert result["ended_by"] == "calls" and seen == [[]] and holders_of_a_secret(tmp_path / "sweep") == []
    assert [each[::-1] for each in reported()["given"]] == [
        f"{it}-{MARK}" for it in ("env", "config", "file")
    ]
    assert not (tmp_path / reported()["at"]).exists()


def test_a_checkpoint_has_its_secrets_back_and_settings_have_todays(go_with, reported, tmp_path):
    go_with(f"config-{MARK}", "budget.calls=1")

    result = go_with("short", "budget.calls=2")

    assert (result["ended_by"], result["framework"]["checkpoint_resumes"]) == ("calls", 1)
    assert [each[::-1] for each in reported()["given"]] == [f"env-{MARK}", "short", f"file-{MARK}"]
    assert [each[::-1] for each in reported()["saved"]] == [f"file-{MARK}"]
    assert "short" not in (tmp_path / "sweep/run/workspace/settings.json").read_text()
    assert holders_of_a_secret(tmp_path / "sweep") == []


def test_a_checkpoint_keeps_the_files_whose_paths_are_taken_for_secrets(go, reported, tmp_path, monkeypatch):
    script = """
        Path("cache").mkdir(exist_ok=True)
        paths = [Path("login1.json"), Path("cache/cookies1.db")]
        report(found=[path.read_text() for path in paths if path.exists()])
        for path in paths:
            path.write_text("renewed")
        while True:
            ask(f"{time.time()} return 1")
    """
    monkeypatch.chdir(tmp_path)
    (tmp_path / "login1.json").write_text("first")
    settings = ["sampler.files=[search.py,login1.json]", "sampler.checkpoints=true"]
    settings += ["+sampler.env.CREDENTIALS=login1.json", "+sampler.env.COOKIES=cache/cookies1.db"]

    go(script, *settings, "budget.calls=1")
    result = go(script, *settings, "budget.calls=2")

    assert (result["status"], reported()) == ("finished", {"found": ["renewed", "renewed"]})


@pytest.mark.parametrize("way", ["readable", "files"])
def test_nor_is_the_models_key_where_a_file_holds_it(go, reported, tmp_path, way):
    (notes := tmp_path / "notes.txt").write_text(f"key-{MARK}")
    script = f"""
        text = Path({str(notes) if way == "readable" else notes.name!r}).read_text()
        print(text)
        report(text=text, works="n0t" in text)
        ask("return 1")
    """
    files = f"sampler.{way}=['{tmp_path}/search.py','{notes}']"

    go(script, files, f"model.api_key=key-{MARK}")

    assert reported()["works"] and holders_of_a_secret(tmp_path / "sweep") == []


def test_a_command_without_secrets_is_told_none_and_works_in_place(go, reported, tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_TOKEN", f"granted-{MARK}")
    evaluator = """
import os

def evaluate(output):
    return {"score": output, "valid": True, "feedback": os.environ["JUDGE_TOKEN"]}
"""
    script = "report(told=score(constant(5))['feedback'], at=os.getcwd())"

    go(script, "problem.env=JUDGE_TOKEN", evaluator=evaluator)

    assert reported() == {"told": "***", "at": str(tmp_path / "sweep/run/workspace")}


def through(replacer, data, rng):
    cuts = [0, *sorted(rng.choices(range(len(data)), k=rng.randrange(40))), len(data)]
    return b"".join(replacer.feed(data[start:end]) for start, end in pairwise(cuts)) + replacer.end()


def test_masks_hide_each_form_in_any_chunks_and_only_given_secrets_come_back():
    given = {"a": f"s{MARK}s", "b": f"s{MARK}s-and-{MARK}", "c": f'é/"{MARK}'}
    masks, rng = Masks(given, [f"other-{MARK}"]), random.Random(0)
    pieces = [
        b"s",
        b"***",
        b"\n",
        b"sn0t",
        quote(given["c"], safe="").encode(),
        rb"\u00e9/\"" + MARK.encode(),
    ]
    pieces += [
        secret.encode(codec) for secret in given.values() for codec in ("utf-8", "utf-16-be", "utf-32")
    ]
    for _ in range(200):
        data = b"".join(rng.choices(pieces, k=12))

        hidden = through(masks.hiding(), data, rng)

        assert len(hidden) == len(data) and MARK.encode() not in hidden.replace(b"\0", b"")
        assert through(masks.restoring(), hidden, rng) == data
    withheld = masks.hiding().end(f"other-{MARK}".encode())
    assert masks.restoring().end(withheld) == withheld == b"*" * 15
