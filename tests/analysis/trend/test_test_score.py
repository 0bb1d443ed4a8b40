import math
from dataclasses import replace

from autoresearch_bench.tracking import RunWriter
from autoresearch_bench.trend import RunTrendAnalyzer
from tests.support.tracked_history import TrackedHistory, mlflow_runs, result_of


def reports(history, metric):
    return RunTrendAnalyzer(tracking_uri=history.uri, metric=metric).analyze_all(min_points=0)


def test_a_trend_follows_each_held_out_test_apart_and_passes_over_runs_without_one(tmp_path):
    history = TrackedHistory(tmp_path)
    for day in range(3):
        history.sweep(day, 10 + day, tests={0: 8 - 2 * day})
    history.sweep(3, 13, tests={0: 99}, header={"test_parameters": {"split": "another"}})
    history.sweep(4, 14)

    assert [report.run_count for report in reports(history, "best_score")] == [5]
    tested = reports(history, "test_score")
    assert sorted([point.total_score for point in report.points] for report in tested) == [[8, 6, 4], [99]]
    assert not any(report.no_score_cause for report in tested)


def test_a_run_whose_new_winner_fails_does_not_keep_the_old_winners_scores(tmp_path):
    history = TrackedHistory(tmp_path)
    short = result_of(tmp_path / "a/sweep", [1], tests={0: 7}, recheck=[1])
    extended = result_of(tmp_path / "b/sweep", [1, 2], tests={0: 7, 1: None}, recheck=[None])
    writer = RunWriter(history.uri, "autoresearch")

    writer.write(short)
    [run] = mlflow_runs(history.uri)
    assert (run.data.metrics["test_score"], run.data.tags["test_outcome"]) == (7, "scored")

    writer.write(replace(extended, run_id=short.run_id))
    [run] = mlflow_runs(history.uri)
    for metric in "recheck_score", "test_score":
        [report] = reports(history, metric)
        assert [(point.scores, point.unscored) for point in report.points] == [((), 1)]
        assert math.isnan(run.data.metrics[metric])
