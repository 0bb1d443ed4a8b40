import json
import shutil

import pytest

from autoresearch_bench.store.discovery import load_runs
from tests.support.foreign_results import KEY, foreign_result, store_foreign


def load(folder, maximize=True):
    return load_runs([folder], lambda _: maximize)


def load_text(folder, text, encoding="utf-8"):
    (folder / "renamed.json").write_text(text, encoding=encoding)
    return load(folder)


def seeds_by_sweep(folder):
    sweeps = {}
    for run in load(folder).runs:
        sweeps.setdefault((run.sweep, run.sweep_id, run.started_at), []).append(run.seed)
    return list(sweeps.values())


@pytest.mark.parametrize("flat", [False, True])
def test_both_layouts(tmp_path, flat):
    store_foreign(tmp_path, [2, None, float("nan"), 5], flat=flat)
    [run] = load(tmp_path).runs
    assert (run.best_score, run.best_step, run.best_code, run.foreign) == (5, 3, "return 5", True)
    assert [step.outcome for step in run.steps] == ["scored", "invalid", "invalid", "scored"]
    assert run.steps[0].total_tokens == (None if flat else 100)
    assert (run.config["budget"]["calls"], run.config["model"]["temperature"]) == (4, 0.7)
    assert run.started_at == run.ended_at == 1735689600


def test_the_best_score_counts_the_initial_program_in_the_problems_direction(tmp_path):
    store_foreign(tmp_path, [2, 3], initial_score=1.0)
    [run] = load(tmp_path, maximize=False).runs
    assert (run.best_score, run.best_step, run.best_code) == (1, -1, "return 'initial'")


def test_a_failure_has_no_score_whatever_was_stored(tmp_path):
    result = foreign_result([9, 9, 9, 2])
    for step, error in zip(
        result["steps"], ["Timed out", "ValueError: x", "No code extracted"], strict=False
    ):
        step.update(valid=False, error=error, metrics={"gap": float("inf")})
    [run] = load_text(tmp_path, json.dumps(result)).runs
    assert [step.outcome for step in run.steps] == ["timeout", "crashed", "no_code", "scored"]
    assert (run.best_score, run.steps[0].metrics) == (2, {"gap": None})


def test_a_run_against_a_dead_server_is_failed(tmp_path):
    result = foreign_result([None, None], flat=True)
    for step in result["steps"]:
        step.update(raw_response="", generated_code="")
    assert load_text(tmp_path, json.dumps(result)).runs[0].status == "failed"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_files_as_people_save_them(tmp_path, encoding):
    result = foreign_result([2.5, 1], sampler="Random", seed="7", problem="café")
    result["steps"][0].update(score="2.5", valid="true")
    result["steps"].reverse()
    [run] = load_text(tmp_path, json.dumps(result, ensure_ascii=False), encoding).runs
    assert (run.sampler_type, run.seed, run.problem, run.best_score, run.best_step) == (
        "random",
        7,
        "café",
        2.5,
        0,
    )


def test_half_a_surrogate_pair_in_a_reply_is_no_fault(tmp_path):
    result = foreign_result([2])
    result["steps"][0].update(raw_response="\ud83d", generated_code="# \ud83d")
    assert load_text(tmp_path, json.dumps(result)).runs[0].best_score == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"score": 2', '"score": "2,5"', "ambiguous"),
        ('"score": 2', '"scor": 2', "has no `score`"),
        ('"step": 0', '"step": 1', "where step 0 belongs"),
        ('"steps"', '"stesp"', "`steps` is missing"),
        ('"2025-01-01T00:00:00Z"', '"01/02/2025"', "`timestamp`"),
        ('"2025-01-01T00:00:00Z"', '"20250101"', "`timestamp`"),
    ],
)
def test_what_is_ambiguous_is_refused(tmp_path, old, new, message):
    [fault] = load_text(tmp_path, json.dumps(foreign_result([2])).replace(old, new)).faults
    assert message in fault


def test_no_secret_is_kept_or_shown(tmp_path):
    extras = {"OPENAI_API_KEY": KEY, "nested": [{"hf_token": KEY}], "proxy": f"http://u:{KEY}@h/v1?key={KEY}"}
    store_foreign(tmp_path, [1], config={"llm_params": {"max_tokens": 9, **extras}})
    load_text(tmp_path, json.dumps({**foreign_result([1]), "config": f"api_key: {KEY}"}))
    loaded = load(tmp_path)
    assert loaded.runs[0].config["model"]["max_tokens"] == 9
    assert len(loaded.faults) == 1
    assert KEY not in repr(loaded)


def test_ids_survive_a_move(tmp_path):
    store_foreign(tmp_path / "here", [1])
    [before] = load(tmp_path).runs
    shutil.move(tmp_path / "here", tmp_path / "there")
    [after] = load(tmp_path).runs
    assert (before.run_id, before.sweep_id) == (after.run_id, after.sweep_id)


def test_launches_are_told_apart_by_repeats_pauses_settings_and_folders(tmp_path):
    for minute, seed in enumerate([1, 2, 1, 2]):
        store_foreign(tmp_path, [1], seed=seed, timestamp=f"2025-01-01T00:0{minute}:00Z")
    store_foreign(tmp_path, [1], seed=3, timestamp="2025-01-02T00:00:00Z")
    store_foreign(tmp_path, [1], seed=4, timestamp="2025-01-02T00:01:00Z", config={"runs": {"seeds": [4]}})
    store_foreign(tmp_path / "other", [1], seed=5, timestamp="2025-01-02T00:02:00Z")
    assert seeds_by_sweep(tmp_path) == [[1, 2], [1, 2], [3], [4], [5]]


def test_two_entries_of_one_sampler_keep_their_own_settings(tmp_path):
    shapes = [(1, 3), (2, 1), (1, 2)]
    samplers = [{"type": "iterative", "num_steps": steps, "samples_per_step": each} for steps, each in shapes]
    for minute, calls in enumerate([3, 2, 2]):
        at = f"2025-01-01T00:0{minute}:00Z"
        store_foreign(tmp_path, [1] * calls, sampler="iterative", timestamp=at, config={"samplers": samplers})
    assert [run.config["sampler"]["samples_per_step"] for run in load(tmp_path).runs] == [3, 1, 2]
    assert seeds_by_sweep(tmp_path) == [[42, 42, 42]]
