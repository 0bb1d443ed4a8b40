import json
import resource
import signal
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from autoresearch_bench import BenchError, __version__
from autoresearch_bench.core.records import Evaluation, Reply
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import RECORD_TYPES, Call, End, Launch
from autoresearch_bench.store.results.run_result import RunFollower
from tests.support.stored_runs import store_run


@pytest.fixture
def folder(tmp_path):
    return store_run(tmp_path / "sweep", [1, None, 3])


def test_a_torn_last_line_is_ignored_by_readers_and_replaced_by_the_next_writer(folder):
    path = folder / "journal.jsonl"
    path.write_bytes(torn := path.read_bytes()[:-9])

    journal = Journal(folder)
    assert journal.end is None
    assert path.read_bytes() == torn

    journal.append(End(1.0, "interrupted"))
    assert Journal(folder).end.status == "interrupted"


@pytest.mark.parametrize(
    "damage", [b"\0\0\0", b'{"type": "reply"}', b'{"type": "other"}', b"[]", b"\xff", b""]
)
def test_damage_in_the_middle_is_reported_with_its_line_and_left_alone(folder, damage):
    path = folder / "journal.jsonl"
    lines = path.read_bytes().split(b"\n")
    path.write_bytes(damaged := b"\n".join([*lines[:4], damage, *lines[5:]]))

    with pytest.raises(BenchError, match=r"journal\.jsonl, line 5 is damaged"):
        Journal(folder)
    assert path.read_bytes() == damaged


@pytest.mark.parametrize("error", ["half a pair: \ud83d", "a whole one: \U0001f600", "\0 \u2028 \\"])
def test_any_text_comes_back_as_it_was_written(folder, error):
    Journal(folder).append(End(0.1 + 0.2, "failed", error))

    assert Journal(folder).end == End(0.1 + 0.2, "failed", error)


def test_a_value_of_the_wrong_type_is_reported_with_its_field(folder):
    path = folder / "journal.jsonl"
    path.write_text(path.read_text().replace('"score":3,', '"score":"high",'))

    with pytest.raises(BenchError, match=r"line 9 is damaged \(`evaluation.score`: .*number"):
        Journal(folder)


def test_a_call_comes_back_equal(folder):
    reply = Reply(None, tool_calls=({"id": "a", "function": {"name": "f", "arguments": "{}"}},))
    call = Call(index=3, at=1.0, messages=[{"role": "user", "content": ["x"]}], reply=reply, usd=None)
    Journal(folder).append(call)

    assert Journal(folder).call(3) == call


def test_a_nan_is_refused_and_not_stored_as_null(folder):
    before = (folder / "journal.jsonl").read_bytes()

    with pytest.raises(ValueError, match="JSON"):
        Journal(folder).append(End(float("nan"), "failed"))
    assert (folder / "journal.jsonl").read_bytes() == before


def test_a_result_lists_the_versions_and_weights_of_every_launch(folder):
    journal = Journal(folder)
    for numpy, weights in [("2.0", "a"), ("2.1", "a"), ("2.0", "a")]:
        journal.append(
            Launch(1.0, journal.launch.config, packages={"numpy": numpy}, weights={"default": weights})
        )

    run = RunFollower(folder).poll()

    assert run.package_versions == ["0", __version__]
    assert (run.packages, run.weights) == ({"numpy": "2.0, 2.1"}, {"default": "a"})


@pytest.mark.parametrize(
    ("name", "record_type"), [*RECORD_TYPES.items(), ("reply", Reply), ("outcome", Evaluation)]
)
def test_the_manual_names_every_stored_field(name, record_type):
    """A field's name is its key, so this also catches a rename that has no migration."""
    manual = (Path(__file__).parents[2] / "docs/formats.md").read_text().partition("## journal.jsonl")[2]
    row = next(line for line in manual.splitlines() if line.startswith(f"`{name}` |"))

    assert [field.name for field in fields(record_type) if f"`{field.name}`" not in row] == []


def test_a_newer_format_is_refused_whatever_its_fields(folder):
    (folder / "journal.jsonl").write_text(json.dumps({"format_version": 99, "novel": True}) + "\n")

    with pytest.raises(BenchError, match=r"format 99.*Upgrade"):
        Journal(folder)


def test_a_follower_sees_what_is_appended(folder):
    path = folder / "journal.jsonl"
    whole = path.read_bytes()
    path.write_bytes(whole[: whole.index(b'"index":1,')])
    follower = RunFollower(folder)
    assert (follower.poll().best_score, follower.poll().ended_at) == (1, None)

    path.write_bytes(whole)

    assert [step.score for step in follower.poll().steps] == [1, None, 3]


def test_a_write_that_does_not_fit_is_a_clear_error_and_the_journal_still_opens(folder):
    size = (folder / "journal.jsonl").stat().st_size
    script = """if True:
        import pathlib, sys
        from autoresearch_bench.core.errors import InfrastructureError
        from autoresearch_bench.store.journal.journal import Journal
        from autoresearch_bench.store.journal.records import End
        journal = Journal(pathlib.Path(sys.argv[1]))
        try:
            journal.append(End(1.0, "failed", "x" * 500))
        except InfrastructureError as error:
            print(error)
        journal.append(End(2.0, "failed"))
    """

    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size + 200, size + 200))

    command = [sys.executable, "-B", "-c", script, folder]
    done = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, check=True)

    assert "Cannot write" in done.stdout
    assert Journal(folder).end == End(2.0, "failed")
