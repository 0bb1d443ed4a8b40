import json
import os
import shutil
from pathlib import Path

import pytest

from autoresearch_bench import BenchError, compare_runs, load_results
from autoresearch_bench.cli.main import main
from autoresearch_bench.core import digest
from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.store import prompt_text, reply_text
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.records import CommandEnd, CommandStart
from autoresearch_bench.store.lock import LOCK, take_lock
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from tests.support.foreign_results import KEY, store_foreign
from tests.support.stored_runs import store_run


@pytest.fixture
def show(capsys):
    def call(*arguments, status=0):
        assert main(["show", *map(str, arguments)]) == status
        printed = capsys.readouterr()
        return printed.err if status else printed.out

    return call


def overlap(circle):
    return Evaluation("invalid", error=f"circle {circle} overlaps\x1b[2J")


def test_a_sweep_has_its_runs_and_each_strategys_errors(tmp_path, show):
    first = store_run(tmp_path, [1.0, overlap(1), None])
    store_run(tmp_path, [overlap(2), 3.0, 2.0], seed=1, status="failed", started_at=2e9)
    store_run(tmp_path, [1.0, 2.0, 3.0], sampler="iterative")
    planned = [PlannedRun("later", {"budget": {}}, {})]
    write_manifest(tmp_path, Manifest(tmp_path.name, digest(tmp_path.name), 0, planned))

    lines = [" ".join(line.split()) for line in show(tmp_path).splitlines()]
    assert lines[0] == f"{tmp_path.name}: 4 runs, 2 finished, 1 failed, 1 not started."
    assert f"{first.name} finished 3/3 calls 33% 0 1 0" in lines
    assert any(line.endswith("seed1 failed. it broke") for line in lines)
    at = lines.index("random: 3 of 6 trials failed")
    assert lines[at + 2] == f"2 invalid {first.name} 1 circle * overlaps\\x1b[2J"
    assert "6 calls: 0.50 scored programs for each, and 0 cut off." in lines

    [sweep] = json.loads(show(tmp_path, "--json"))["sweeps"]
    assert {it["strategy"]: it["failed"] for it in sweep["strategies"]} == {"iterative": 0, "random": 3}


def test_a_framework_that_stopped_early_has_its_last_words(tmp_path, show):
    journal = Journal(store_run(tmp_path, [1.0], ended_by="crashed"))
    journal.append(CommandStart(0, {}, [], from_checkpoint=False))
    journal.append(CommandEnd(0, "crashed", 1, "starting\nKeyError: 'llm'\n"))
    assert "finished early. Its command crashed.\n  starting\n  KeyError: 'llm'\n" in show(tmp_path)


def test_swept_settings_tell_strategies_apart_and_problems_do_not(tmp_path, show):
    for prompt, size in (("a", 1), ("a", 2), ("b", 1)):
        swept = {"prompt.template_file": f"/prompts/{prompt}.jinja", "problem.parameters.n": size}
        store_run(tmp_path, [None], header={"swept": swept})
    [sweep] = json.loads(show(tmp_path, "--json"))["sweeps"]
    assert {it["strategy"]: it["failed"] for it in sweep["strategies"]} == {
        "random prompt.template_file=a.jinja": 2,
        "random prompt.template_file=b.jinja": 1,
    }


@pytest.mark.parametrize("missing", ["journal.jsonl", "result.json"])
def test_a_trial_is_printed_whole(tmp_path, show, missing):
    run = store_run(tmp_path, [1.0, 5.0, 2.0], chained=True)
    stored = json.loads((run / "result.json").read_text())["steps"][1]
    (run / missing).unlink()
    text = show(run, "best")
    assert text.startswith(f"{run.name}, trial 1: scored 5, the run's best")
    assert "--- trial 0\n+++ trial 1\n" in text
    assert "-    return 1.0\n+    return 5.0" in text
    assert "== Prompt ==\n[user]\nImprove it.\n\n== Reply ==\ndef solve():\n    return 5.0" in text
    assert json.loads(show(run, 1, "--json")) == stored
    assert "return 0.0" in show(run, "initial") == show(run, -1)


def test_requests_with_parts_and_tool_calls_read_as_text():
    call = {"id": "1", "function": {"name": "bash", "arguments": '{"cmd": "ls"}'}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "Look."}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
    ]
    entry = {"prompt_messages": messages, "raw_response": "Again.", "tool_calls": [call]}
    assert prompt_text(entry) == '[user]\nLook.\n\n[assistant]\n[tool call] bash({"cmd": "ls"})'
    assert reply_text(entry) == 'Again.\n[tool call] bash({"cmd": "ls"})'


def test_a_run_without_an_end_is_running_only_while_its_sweep_is_held(tmp_path, show):
    store_run(tmp_path, [1.0], seed=1)
    journal = store_run(tmp_path, [1.0, 2.0]) / "journal.jsonl"
    journal.write_text(journal.read_text().rpartition('{"type":"end"')[0] + '{"type":"reply","ind')
    lock = os.open(tmp_path / LOCK, os.O_RDWR | os.O_CREAT)
    take_lock(lock, tmp_path)
    try:
        assert "1 running" in show(tmp_path)
        assert "0 to 1 so far" in show(journal.parent, 2, status=2)
        assert {run["status"] for run in load_results(tmp_path)} == {"running", "finished"}
        assert [run["reason"] for run in compare_runs(tmp_path).document["set_aside"]] == ["running"]
    finally:
        os.close(lock)
    assert "1 interrupted" in show(tmp_path)


def test_released_and_foreign_runs_are_shown(tmp_path, show):
    shutil.copytree(next(Path(__file__).parents[1].glob("fixtures/format*1")), tmp_path / "old")
    run = next((tmp_path / "old").rglob("journal.jsonl")).parent
    assert "== Reply ==" in show(run, 0, "--html", tmp_path / "old.html")
    theirs = store_foreign(tmp_path / "theirs", [2.0, None])
    text = show(theirs, 1, "--direction", "max", "--html", tmp_path / "theirs.html")
    assert "== Error ==\noverlap" in text
    assert KEY not in text


def test_load_results_can_include_the_texts(tmp_path):
    store_run(tmp_path, [None])
    [step] = load_results(tmp_path, per="step", texts=True)
    assert (step["error"], step["prompt"]) == ("no", "[user]\nImprove it.")
    assert step["code"] == step["reply"] == "def solve():\n    return None\n"
    assert "prompt" not in load_results(tmp_path, per="step")[0]
    with pytest.raises(BenchError, match="per='step'"):
        load_results(tmp_path, texts=True)


def test_mistakes_name_the_fix(tmp_path, show):
    assert "No run has begun" in show(tmp_path, status=2)
    run = store_run(tmp_path, [None], initial_score=None)
    other = store_run(tmp_path, [1.0], seed=1)
    assert "Name its folder" in show(tmp_path, 0, status=2)
    assert "Its trials are 0 to 0." in show(run, 7, status=2)
    assert "no program has a score" in show(run, "best", status=2)
    assert "a number, `best` or `initial`" in show(run, "first", status=2)
    assert "a run's own file" in show(run, "--html", run / "journal.jsonl", status=2)
    (other / "journal.jsonl").write_text("damaged\n")
    assert "line 1 is damaged" in show(tmp_path, status=1)
