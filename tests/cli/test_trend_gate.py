"""What the gate does with the nights of a real job, on a real store."""

import json

import pytest

from autoresearch_bench.analysis.trend.analyzer import review_sweep
from autoresearch_bench.cli.main import main
from tests.support.tracked_history import TrackedHistory, mlflow_runs

SEEDS = [100.2, 99.1, 101.0, 100.5, 99.4]


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return TrackedHistory(tmp_path / "outputs")


@pytest.fixture
def gate(capsys):
    def run(*arguments):
        return main(["trend", "--fail-on-regression", *map(str, arguments)]), capsys.readouterr().out

    return run


def near(level):
    return [level - 0.5, level, level + 0.5]


def summary(history, sweep_id):
    return "\n".join(review_sweep(history.uri, "autoresearch", sweep_id))


def held_out_night(history, day, test_scores):
    for seed, score in enumerate(test_scores):
        sweep_id = history.sweep(day, SEEDS[seed], first_seed=day * 100 + seed, tests={0: score})
    return sweep_id


@pytest.mark.parametrize("tonight", [[None] * 5, [None] * 4 + [102], [1] * 5], ids=str)
def test_a_collapse_on_the_held_out_test_fails(history, gate, tonight):
    for day in range(4):
        held_out_night(history, day, SEEDS)
    assert gate()[0] == 0
    sweep_id = held_out_night(history, 4, tonight)
    status, out = gate("--plot", "trend.svg")
    assert (status, "test_score" in out, "began at day4" in out) == (1, True, True)
    assert summary(history, sweep_id) in out
    assert "REGRESSION" in summary(history, sweep_id)
    assert "NaN" not in gate("--json")[1]
    assert gate("--metric", "best_score")[0] == 0


@pytest.mark.parametrize("seeds", [1, 3])
def test_a_night_without_a_valid_program_fails_and_cannot_be_accepted(history, gate, seeds):
    history.sweeps([[level] * seeds for level in SEEDS[:4]] + [[None] * seeds])
    status, out = gate()
    assert (status, f"{seeds} of {seeds} runs of the newest point have no best_score" in out) == (1, True)
    assert gate("--accept")[0] == 1
    assert gate("--threshold", 5)[0] == 2


def test_the_recheck_is_followed_where_scores_do_not_repeat(history, gate):
    for day, score in enumerate([72, 68, 64]):
        history.sweep(day, 90, recheck=[score])
    status, out = gate()
    assert (status, "recheck_score 72 -> 64" in out) == (1, True)


def test_the_same_replies_that_now_score_zero_fail_until_they_score_again(history, gate):
    def night(day, scores):
        for seed, score in enumerate(scores):
            history.sweep(day, score, first_seed=seed, recheck=[score], code="pass")

    night(0, [1, 9, 4])  # Too spread for any test to call one night a fall.
    night(1, [1, 9, 4])
    assert gate()[0] == 0
    for day in 2, 3:
        night(day, [0, 0, 0])
        status, out = gate()
        assert (status, "the same seeds and replies now score worse" in out) == (1, True)
    night(4, [1, 9, 4])
    assert gate()[0] == 0


@pytest.mark.parametrize(
    ("status", "cause"), [("failed", "failed (it broke)"), ("interrupted", "did not finish")]
)
def test_a_night_whose_runs_did_not_finish_is_not_passed(history, gate, status, cause):
    history.sweeps([near(100)] * 2)
    sweep_id = history.sweep(2, near(100), status=status)
    code, out = gate()
    assert (code, f"not judged: in day2, 3 of 3 runs {cause}" in out) == (2, True)
    assert cause in summary(history, sweep_id)
    assert json.loads(gate("--json")[1])["trend"]["status"] == gate("--accept")[0] == 2
    history.sweep(3, near(100))
    assert gate()[0] == 0


def test_a_changed_evaluator_holds_the_gate_until_it_is_accepted(history, gate):
    history.sweep(0, near(100))
    assert gate()[0] == 0
    for day in 1, 2, 3:
        history.sweep(day, near(5), header={"hashes": {"evaluator": "new"}})
        status, out = gate("--window", 2)
        assert (status, "the evaluator or its data changed" in out) == (2, True)
    assert gate("--accept")[0] == gate()[0] == 0


def test_a_new_evaluator_under_which_every_run_fails_is_not_passed(history, gate):
    history.sweeps([near(100)] * 2)
    history.sweep(2, near(100), status="failed", header={"hashes": {"evaluator": "new"}})
    status, out = gate()
    assert (status, "3 of 3 runs failed" in out) == (2, True)
    assert gate("--accept")[0] == 2
    history.sweep(3, near(100))
    assert gate()[0] == 0


@pytest.mark.parametrize(("nights_then", "status"), [(1, 2), (2, 0)])
def test_an_evaluator_that_an_earlier_release_judged_needs_no_accepting(history, gate, nights_then, status):
    then, changed = {"revisions": {"metering": 2}}, {"header": {"hashes": {"evaluator": "new"}}}
    history.sweep(0, 100, **then)
    for day in 1, 2, 3:
        history.sweep(day, SEEDS[day], **changed, **(then if day <= nights_then else {}))
    assert gate()[0] == status


def test_a_worse_model_is_judged_against_the_one_it_replaced(history, gate):
    for day in range(3):
        history.sweep(day, near(100), model="big")
        history.sweep(day, near(20), model="kept")
    history.sweep(3, near(20), model="kept")
    sweep_id = history.sweep(3, near(60), model="small")
    status, out = gate()
    assert (status, out.count("REGRESSION"), "changed model: big -> small" in out) == (1, 1, True)
    assert "changed model: big -> small" in summary(history, sweep_id)
    history.sweep(4, near(100), model="big")
    assert gate()[0] == 0


@pytest.mark.parametrize("end", ["recovers", "is accepted"])
def test_a_regression_stays_beyond_the_window_until_it_ends(history, gate, end):
    history.sweeps([near(13.25), near(10), near(4)])
    assert gate()[0] == 1
    for day in range(3, 7):
        sweep_id = history.sweep(day, near(2.75))
        assert gate()[0] == gate("--window", 3)[0] == 1
    assert "REGRESSION" in summary(history, sweep_id)
    if end == "recovers":
        history.sweep(7, near(13))
    else:
        assert gate("--accept")[0] == 0
        assert mlflow_runs(history.uri, "tags.sweep = 'day6' and tags.`trend.regression` = 'true'") == []
        assert summary(history, history.sweep(7, near(2.75))) == ""
    assert gate()[0] == 0
    history.sweep(8, near(-20))
    assert gate()[0] == 1


def test_one_of_ten_series_of_one_seed_collapses(history, gate):
    for problem in "abcdefghij":
        history.sweeps(SEEDS[:4] + ([0.3, -0.4] if problem == "a" else SEEDS[:2]), problem=problem)
    status, out = gate()
    assert (status, out.count("REGRESSION")) == (1, 1)


@pytest.mark.parametrize(
    "other",
    [["--metric", "valid_rate"], ["--window", 2], ["--days", 1e6], ["--threshold", 9], ["--by", "mode"]],
)
def test_other_settings_leave_the_tags(history, gate, other):
    history.sweeps([72, 68, 64])
    gate()
    tags = [run.data.tags for run in mlflow_runs(history.uri)]
    history.sweep(3, 60)
    gate(*other)
    *earlier, newest = [run.data.tags for run in mlflow_runs(history.uri)]
    assert (earlier, tags[-1]["trend.regression"], "trend.direction" in newest) == (tags, "true", False)


def test_a_series_with_settings_of_its_own_is_tagged_only_by_those(history, gate):
    history.sweeps([72, 68], settings={"trend": {"threshold": 1}})
    gate()
    assert "trend.direction" not in mlflow_runs(history.uri)[-1].data.tags
    gate("--threshold", 1)
    assert mlflow_runs(history.uri)[-1].data.tags["trend.regression"] == "true"
