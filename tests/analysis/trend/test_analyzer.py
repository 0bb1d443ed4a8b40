import time
from dataclasses import replace

import pytest

from autoresearch_bench.analysis.trend.analyzer import review_sweep
from autoresearch_bench.config.settings import TrendConfig
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.revisions import CURRENT
from autoresearch_bench.tracking import RunWriter
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.support.tracked_history import (
    DAY,
    FIRST_DAY,
    TrackedHistory,
    mlflow_client,
    mlflow_runs,
    result_of,
)

REGRESSING = "tags.`trend.regression` = 'true'"


@pytest.fixture
def history(tmp_path):
    return TrackedHistory(tmp_path)


def analyzer(history, **options):
    return RunTrendAnalyzer(tracking_uri=history.uri, **options)


def means(history, **options):
    reports = analyzer(history, **options).analyze_all(min_points=1)
    return sorted([point.total_score for point in report.points] for report in reports)


def test_a_point_is_a_sweep_and_points_are_ordered_by_when_they_ran(history):
    for day, scores in [(2, [63, 65]), (0, [71, 73]), (1, [67, 69])]:
        history.sweep(day, scores)
    points = analyzer(history).load_points("toy")
    assert [(point.sweep, point.scores) for point in points] == [
        ("day0", (71, 73)),
        ("day1", (67, 69)),
        ("day2", (63, 65)),
    ]
    assert points[0].timestamp == "2023-11-14T22:13:20Z"
    report = analyzer(history).analyze("toy")
    assert (report.task_id, report.run_count, report.window, report.slope) == ("toy", 3, 10, -4)
    assert report.summary().startswith("▼ REGRESSION [toy]: slope=-4.00 pts/run over last 3 runs (")
    assert analyzer(history).analyze("another") is None


@pytest.mark.parametrize(
    "other",
    [
        {"problem": "another"},
        {"sampler": "another"},
        {"experiment": "another"},
        {"settings": {"mode": "edit"}},
        {"settings": {"budget": {"tokens": 5000}}},
        {"header": {"parameters": {"n": 6}}},
        {"header": {"hashes": {"evaluator": "another"}}},
    ],
)
def test_what_makes_scores_incomparable_makes_another_series(history, other):
    history.sweep(0, 9)
    history.sweep(1, 1, **other)
    assert means(history) == [[1], [9]]
    assert analyzer(history).analyze() is None


def test_a_series_that_a_new_evaluator_began_says_so_until_it_is_accepted_or_given_up(history):
    def sweep(day, evaluator):
        sweep_id = history.sweep(day, 5, header={"hashes": {"evaluator": evaluator}})
        return "".join(review_sweep(history.uri, "autoresearch", sweep_id))

    def unjudged(**options):
        reports = analyzer(history, **options).analyze_all(min_points=1)
        return [report.key.get("hash.evaluator") for report in reports if report.unjudged]

    assert sweep(0, "old") == ""
    assert "a new series began when the evaluator or its data changed (it was old)" in sweep(1, "new")
    assert "(it was new)" in sweep(2, "newer")
    assert (unjudged(), unjudged(by="model")) == (["newer"], [])
    assert sweep(3, "new") != ""
    assert sweep(4, "old") == ""
    assert unjudged() == []


def test_a_new_model_inherits_the_nights_of_the_one_it_replaced_unless_by_keeps_them_apart(history):
    history.sweep(0, 9)
    history.sweep(1, 9, status="failed")
    history.sweep(2, 1, model="another")
    assert means(history) == [[9], [9, 1]]
    assert not any(report.unjudged for report in analyzer(history).analyze_all(min_points=0))
    assert [point.sweep for point in analyzer(history).load_points()] == ["day0", "day2"]
    assert means(history, by="model") == [[1], [9]]


def test_other_changes_are_watched_and_named_where_the_fall_began(history):
    for day in range(5):
        is_late = day >= 3
        history.sweep(
            day,
            [score - 10 * is_late for score in (50, 51, 52)],
            settings={"model": {"temperature": 1.5 if is_late else 0.8, "max_concurrency": day + 1}},
            header={"git_commit": f"c{day}", "hashes": {"prompt": "new" if is_late else "old"}},
        )
    assert analyzer(history).analyze().summary().split("\n")[1:] == [
        "    began at day3 (2023-11-17T22:13:20Z)",
        "    changed model.temperature: 0.8 -> 1.5",
        "    changed hash.prompt: old -> new",
        "    changed git_commit: c2 -> c3",
    ]


def test_a_setting_that_varies_within_a_sweep_joins_the_key(history):
    history.sweeps([1, 2], settings={"model": {"temperature": 0.2}})
    history.sweeps([8, 9], settings={"model": {"temperature": 0.9}})
    history.sweep(2, 5, settings={"model": {"temperature": 0.9}})
    assert means(history) == [[1, 2], [5], [8, 9]]


def test_a_series_goes_on_when_other_samplers_join_its_sweep(history):
    history.sweeps([1, 2])
    history.sweep(1, 7, sampler="iterative", settings={"sampler": {"samples_per_step": 5}})
    assert means(history) == [[1, 2], [7]]


def test_by_follows_a_model_upgrade_but_never_pools_problems_or_one_sweeps_models(history):
    for day, (model, score) in enumerate([("a", 72), ("b", 68), ("c", 64)]):
        history.sweep(day, score, model=model)
    history.sweep(3, 1, problem="another")
    history.sweep(4, 2, model="a")
    history.sweep(4, 3, model="b")
    assert means(history, by="sampler, mode") == [[1], [2], [3], [72, 68, 64]]
    assert "changed model: a -> b" in analyzer(history, by=["sampler"]).analyze().summary()
    with pytest.raises(BenchError, match="Did you mean `sampler`"):
        means(history, by="samplr")


def test_replayed_seeds_count_once(history):
    history.sweeps([[70]] * 5 + [[69]] * 5, first_seed=0)
    report = analyzer(history).analyze()
    assert [point.sweep for point in report.points] == ["day0", "day5"]
    assert (report.direction, report.left_out) == ("stable", {"repeated": 8})


def test_a_revert_ends_its_regression_though_it_only_repeats_old_runs(history):
    good, bad = [70, 71, 72, 73], [10, 11, 12, 13]
    history.sweeps([good, bad], first_seed=0)
    assert analyzer(history).analyze().regression_detected
    history.sweep(2, good, first_seed=0)
    assert means(history) == [[11.5, 71.5]]


def test_failed_unfinished_and_deleted_runs_stay_out_and_are_counted(history):
    history.sweeps([70, 70, 0, None])
    history.sweep(4, 0, status="interrupted")
    running = result_of(history.folder / "now", [0], initial_score=None)
    RunWriter(history.uri, "autoresearch").write(replace(running, ended_at=None))
    history.sweep(5, 0, status="failed")
    [doomed] = mlflow_runs(history.uri, "tags.sweep = 'day2'")
    mlflow_client(history.uri).delete_run(doomed.info.run_id)
    report = analyzer(history).analyze()
    assert [point.scores for point in report.points] == [(70,), (70,), ()]
    assert report.left_out == {"deleted": 1, "unfinished": 2, "failed": 1}
    assert "not judged: in day5, 1 of 1 runs failed" in report.summary()


def test_each_problem_improves_in_its_own_direction_and_the_worst_comes_first(history):
    history.sweeps([1, 2, 3], problem="up")
    history.sweeps([3, 2, 1], problem="down", maximize=False)
    history.sweeps([1, 2, 3], problem="wrong way", maximize=False)
    history.sweeps([2, 3, 2], problem="flat")
    verdicts = [(report.task_id, report.direction) for report in analyzer(history).analyze_all()]
    assert verdicts[:2] == [("wrong way", "worsening"), ("flat", "stable")]
    assert sorted(verdicts[2:]) == [("down", "improving"), ("up", "improving")]


def test_a_falling_valid_rate_is_worse_on_a_minimised_problem_too(history):
    history.sweeps([(1, 1, 1), (1, 1, None), (1, None, None)], maximize=False)
    assert analyzer(history).analyze().direction == "stable"
    assert analyzer(history, metric="valid_rate").analyze().direction == "worsening"


def test_the_window_is_a_number_of_points_or_of_days(history):
    for day in range(5):
        history.sweep(day, day, started_at=time.time() - (4.5 - day) * DAY)
    history.sweep(9, 9, problem="abandoned")
    assert means(history, window=2) == [[3, 4], [9]]
    assert means(history, days=3) == [[2, 3, 4]]


def test_a_lone_drop_is_pointed_out_and_thin_data_is_owned_up_to(history):
    history.sweeps([70, 71, 69, 70, 72, 69, 40])
    history.sweeps([70, 71, 69, 70, 72, 69, 70], problem="flat")
    history.sweeps([70, 40], problem="thin")
    summaries = {report.task_id: report.summary() for report in analyzer(history).analyze_all()}
    assert all("stable" in summary for summary in summaries.values())
    assert [name for name, summary in summaries.items() if "dropped sharply" in summary] == ["toy"]
    assert [name for name, summary in summaries.items() if "too little data" in summary] == ["thin"]


def test_a_sweep_tags_its_own_series_and_older_runs_keep_their_verdicts(history):
    history.sweeps([9, 8, 7], problem="another")
    lines = []
    for day, scores in enumerate([[70, 71, 72], [71, 70, 72], [10, 11, 12], [150, 151, 152]]):
        lines.append(review_sweep(history.uri, "autoresearch", history.sweep(day + 10, scores)))
    assert [bool(found) for found in lines] == [False, False, True, False]
    assert lines[2][0].startswith("▼ REGRESSION [toy]")
    assert [run.data.tags["sweep"] for run in mlflow_runs(history.uri, REGRESSING)] == ["day12"] * 3
    directions = {
        run.data.tags["sweep"]: run.data.tags.get("trend.direction") for run in mlflow_runs(history.uri)
    }
    assert list(directions.values()) == [None] * 4 + ["stable", "worsening", "improving"]


def test_the_config_chooses_keys_and_threshold_and_a_new_verdict_replaces_the_tag(history):
    history.sweep(0, 72, model="a")
    sweep_id = history.sweep(1, 68, model="b")
    assert review_sweep(history.uri, "autoresearch", sweep_id, TrendConfig(by="sampler", threshold=1))
    [tagged] = mlflow_runs(history.uri, REGRESSING)
    assert tagged.data.tags["trend.slope"] == "-4"
    assert tagged.info.run_id in [
        run.info.run_id for run in mlflow_runs(history.uri, "metrics.`trend.slope` < -3.5")
    ]
    assert not review_sweep(history.uri, "autoresearch", sweep_id, TrendConfig(by="sampler", threshold=5))
    assert mlflow_runs(history.uri, REGRESSING) == []


def test_a_series_goes_on_across_an_upgrade_which_is_named_among_the_changes(history, tmp_path):
    def logged_by_the_first_release(run):
        config = {key: value for key, value in run.config.items() if key not in ("tell_order", "models")}
        config["problem"] = {key: value for key, value in config["problem"].items() if key != "start_from"}
        return replace(run, config=config, revisions={"metering": 1})

    writer = RunWriter(history.uri, "autoresearch")
    for day, seed, is_old in (0, 0, True), (0, 1, True), (1, 2, True), (1, 3, False), (2, 4, False):
        run = result_of(tmp_path / f"night{day}", [seed], seed=seed, started_at=FIRST_DAY + day * DAY)
        writer.write(logged_by_the_first_release(run) if is_old else run)

    points = analyzer(history).load_points("toy")

    assert [point.scores for point in points] == [(0, 1), (2, 3), (4,)]
    assert points[-1].changes == {f"revision.{rule}": ("1", str(now)) for rule, now in CURRENT.items()}
