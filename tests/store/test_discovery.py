import json
import shutil

import pytest

from autoresearch_bench.store.discovery import load_runs
from autoresearch_bench.store.manifest import Manifest, PlannedRun, write_manifest
from autoresearch_bench.store.results.result_file import MAX_RESULT_MB
from tests.support.foreign_results import store_foreign
from tests.support.stored_runs import store_run


def load(*paths):
    return load_runs(paths, lambda _: True)


def test_each_run_is_found_once_however_it_is_named(tmp_path):
    ours, theirs = store_run(tmp_path / "a", [1]), store_foreign(tmp_path / "b", [1])
    shutil.copytree(tmp_path / "b", tmp_path / "copy")
    shutil.copy(ours / "result.json", tmp_path / "result.json")
    (tmp_path / "a" / "loop").symlink_to(tmp_path)
    loaded = load(theirs, ours / "result.json", tmp_path, ours / "journal.jsonl")
    assert [(run.path, run.foreign) for run in loaded.runs] == [(ours, False), (theirs.parent, True)]
    assert loaded.faults == []


def test_the_journal_is_the_truth_and_the_result_stands_in_for_it(tmp_path):
    folder = store_run(tmp_path, [1, None, 3, 2], chained=True, recheck=[3])
    view = (folder / "result.json").read_text()
    (folder / "result.json").write_text("stale")
    from_journal = load(folder / "result.json")
    (folder / "result.json").write_text(view)
    (folder / "journal.jsonl").unlink()
    assert load(tmp_path) == from_journal
    assert sorted(from_journal.runs[0].programs) == [-1, 0, 1, 2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "Upgrade autoresearch-bench"),
        ({"best_score": "high"}, "`best_score`"),
        ({"config": {}}, "'budget' is missing"),
        ({"initial_score": float("nan")}, "damaged"),
        ({"recheck": {"score": "high"}}, "damaged"),
        ({"steps": [{"step": 4, "outcome": "scored", "score": 1}]}, "count from 0"),
    ],
)
def test_a_bad_result_of_ours_is_named(tmp_path, change, message):
    folder = store_run(tmp_path, [1])
    (folder / "journal.jsonl").unlink()
    result = folder / "result.json"
    result.write_text(json.dumps(json.loads(result.read_text()) | change))
    [fault] = load(tmp_path).faults
    assert str(result) in fault
    assert message in fault


def test_other_json_is_passed_over(tmp_path):
    store_run(tmp_path, [1])
    files = {
        "problem/data.json": "[1, 2",
        "problem/result.json": '{"accuracy": 1}',
        "Physics_003_20250101_000000/_meta.json": "{}",
        "Physics_003_20250101_000000/outputs/result.json": "{",
        "problem/sweep.json": '{"angles": [1]}',
        ".venv/result.json": "{",
        "notes.json": '{"about": {"sampler_type": "random"}}',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert (len(load(tmp_path).runs), load(tmp_path).faults) == (1, [])
    assert "is not the result of a run" in load(tmp_path / "notes.json").faults[0]


def test_planned_runs_that_never_began_are_told_from_damaged_ones(tmp_path):
    done, torn, damaged = (store_run(tmp_path, [1], seed=seed) for seed in range(3))
    (torn / "journal.jsonl").write_text('{"type": "ru')
    with (damaged / "journal.jsonl").open("a") as file:
        file.write("nonsense\n")
    planned = [PlannedRun(name, {}, {}) for name in (done.name, torn.name, damaged.name, "absent")]
    write_manifest(tmp_path, Manifest("sweep", load(done).runs[0].sweep_id, 0.0, planned))
    loaded = load(tmp_path)
    assert [run.path for run in loaded.runs] == [done]
    assert [run.path.name for run in loaded.unstarted] == ["absent", torn.name]
    assert len(loaded.faults) == 1
    assert "line 7 is damaged" in loaded.faults[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "not valid JSON"),
        ('{"sampler_type": "random", "steps": [{"sc', "cut short"),
        ('{"sampler_type": "random", "seed": 1, "seed": 2}', "`seed` is set twice"),
        ('{"sampler_type": ' + "[" * 150 + "]" * 150 + "}", "limit of 100 levels"),
        ("[" * 200_000, "limit of 100 levels"),
    ],
    ids=["empty", "cut", "repeated", "deep", "very deep"],
)
@pytest.mark.parametrize("flat", [False, True])
def test_an_unreadable_file_is_named_and_the_rest_load(tmp_path, text, message, flat):
    store_foreign(tmp_path, [1], seed=1)
    path = store_foreign(tmp_path, [1], flat=flat)
    path.write_text(text)
    loaded = load(tmp_path)
    assert len(loaded.runs) == len(loaded.faults) == 1
    assert str(path) in loaded.faults[0]
    assert message in loaded.faults[0]


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "result.json").open("wb") as file:
        file.truncate(MAX_RESULT_MB * 2**20 + 1)
    assert "limit of 512 MB" in load(tmp_path).faults[0]
