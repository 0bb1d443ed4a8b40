import json
import resource
import signal
import subprocess
import sys

import pytest

from autoresearch_bench import BenchError
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import End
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
