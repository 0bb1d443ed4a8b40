"""Fits a trend to each series in an MLflow store, on request and at the end of a sweep."""

import json
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoresearch_bench.analysis.trend.judge import (
    ACCEPTED,
    accepted_index,
    judge_by_test,
    judge_by_threshold,
    why_unscored,
)
from autoresearch_bench.analysis.trend.points import RunScorePoint, default_metric, points_of
from autoresearch_bench.analysis.trend.report import RunTrendReport, as_tags, severity
from autoresearch_bench.analysis.trend.series import EVALUATOR, TEST, Series, group_series, sweep_of
from autoresearch_bench.config import TrendConfig, suggest, validate
from autoresearch_bench.core import BenchError, timestamp
from autoresearch_bench.stats import slope_of
from autoresearch_bench.tracking import (
    SERIES_TAGS,
    TEST_SCORE,
    TREND_SETTINGS,
    TREND_SLOPE,
    History,
    TrackedRun,
    resolve_uri,
)

_HIGHER_IS_BETTER = {"valid_rate": True, "tokens": False, "usd": False}
"""Any other metric takes its problem's direction."""


@dataclass(kw_only=True, eq=False, repr=False)
class RunTrendAnalyzer:
    """Reads trends from MLflow. The arguments match the flags of `trend`, with an id for `--sweep`.

    `load_points(problem)` returns the points, `analyze(problem)` the worst series' report, and
    `analyze_all()` every report. Only `tag(reports)` and `accept(reports)` write.
    """

    tracking_uri: str | None = None
    window: int = 10
    regression_threshold: float | None = None
    experiment: str | None = None
    sweep_id: str | None = None
    by: str | Sequence[str] = ()
    metric: str | None = None
    days: float | None = None

    def __post_init__(self) -> None:
        if self.window < 2:
            raise BenchError(f"`window` should be at least 2 points (it is {self.window}).")
        if self.days is not None and not self.days > 0:
            raise BenchError(f"`days` should be greater than 0 (it is {self.days}).")
        if not math.isfinite(self.regression_threshold or 0):
            raise BenchError(f"`threshold` should be a finite number (it is {self.regression_threshold}).")
        self._uri = resolve_uri(self.tracking_uri, Path("outputs"))
        self._by = _key_names(self.by)

    def load_points(self, task_id: str | None = None) -> list[RunScorePoint]:
        """Returns the points of every matching series, oldest first, whatever the window."""
        points = []
        for _, series in self._series(task_id):
            metric = self.metric or default_metric(series)
            points += points_of(series, metric, _maximizes(series, metric))[0]
        distinct = {point.run_id: point for point in points if point.scores}
        return sorted(distinct.values(), key=lambda point: point.timestamp)

    def analyze(self, task_id: str | None = None) -> RunTrendReport | None:
        """Returns the report of the worst series, or None if no series has two points."""
        return next(iter(self.analyze_all(task_id)), None)

    def analyze_all(self, task_id: str | None = None, *, min_points: int = 2) -> list[RunTrendReport]:
        """Returns the reports of the series with at least `min_points`, worst first."""
        # A series whose last run is older than `days` has been given up.
        current = [pair for pair in self._series(task_id) if self._is_recent(pair[1].runs[-1].started_at)]
        reports = [self._report(experiment, series) for experiment, series in current]
        return sorted(
            (it for it in reports if it.run_count >= min_points or it.regression_detected), key=severity
        )

    def tag(self, reports: Iterable[RunTrendReport]) -> None:
        """Writes each verdict on the runs of its newest point, so that older runs keep theirs."""
        for report in reports:
            if report.points and (report.run_count > 1 or report.regression_detected):
                self._history.tag(report.points[-1].run_ids, as_tags(report), {TREND_SLOPE: report.slope})

    def accept(self, reports: Iterable[RunTrendReport]) -> list[RunTrendReport]:
        """Takes the newest point of each fallen or newly scored series as its normal, and returns those.

        A series whose newest sweep has no score has no level to accept.
        """
        changed = (
            it for it in reports if it.regression_detected or it.newest_dropped or it.earlier_evaluator
        )
        accepted = [it for it in changed if it.points and it.points[-1].scores and not it.no_score_cause]
        for report in accepted:
            self._history.tag(report.points[-1].run_ids, {ACCEPTED: timestamp(time.time())}, {})
        return accepted

    def has_settings(self, report: RunTrendReport, settings: TrendConfig) -> bool:
        """Says whether `settings` would have given the same report."""
        theirs = _key_names(settings.by), settings.window, settings.threshold, None
        ours = self._by, self.window, self.regression_threshold, self.days
        return ours == theirs and report.metric == (settings.metric or report.default_metric)

    @cached_property
    def _history(self) -> History:
        return History(self._uri, self.experiment)

    def _series(self, task_id: str | None) -> Iterator[tuple[str, Series]]:
        runs = [run for run in self._runs(task_id) if "problem" in run.tags]
        self._check_names(runs)
        # Scores on two different tests are not one series.
        by = [*self._by, TEST] if self.metric in (None, TEST_SCORE) else self._by
        if self.metric == TEST_SCORE:
            runs = [run for run in runs if TEST in run.tags]  # The others have not failed it.
        for experiment_id, experiment in self._history.experiments.items():
            its_runs = (run for run in runs if run.experiment_id == experiment_id)
            for series in group_series(its_runs, by, follow_model=not self.by):
                if self.sweep_id is None or self.sweep_id in map(sweep_of, series.runs):
                    yield experiment, series

    def _runs(self, task_id: str | None) -> list[TrackedRun]:
        wanted = {} if task_id is None else {"problem": task_id}
        if self.sweep_id is None:
            return self._history.runs(wanted)
        # Only the neighbours of the sweep's runs are read, so other series do not slow a sweep's end.
        own = self._history.runs({**wanted, "sweep_id": self.sweep_id})
        # Those with another evaluator or model are among them, since they may be what a series replaced.
        names = [name for name in SERIES_TAGS if name in self._by and name not in (EVALUATOR, "model")]
        kinds = {tuple((name, run.tags[name]) for name in names if name in run.tags) for run in own}
        return list({run.id: run for kind in kinds for run in self._history.runs(dict(kind))}.values())

    def _check_names(self, runs: Sequence[TrackedRun]) -> None:
        """Refuses an unknown key or metric, which would otherwise pass the gate in silence."""
        finished = [run for run in runs if run.status == "FINISHED"]
        keys = {*SERIES_TAGS, "maximize"}.union(*(run.tags for run in runs), *(run.params for run in runs))
        metrics = {"best_score", "score", *_HIGHER_IS_BETTER}.union(*(run.metrics for run in runs))
        if any(TEST in run.tags for run in runs):
            metrics.add(TEST_SCORE)
        for name in self._by:
            if finished and name not in keys:
                raise BenchError(f"No run has a tag or setting `{name}` to group by. {suggest(name, keys)}")
        if finished and self.metric and self.metric not in metrics:
            raise BenchError(f"No run has the metric `{self.metric}`. {suggest(self.metric, metrics)}")

    def _is_recent(self, ms: int) -> bool:
        return self.days is None or ms / 1000 >= time.time() - self.days * 86400

    def _report(self, experiment: str, series: Series) -> RunTrendReport:
        key, threshold, default = dict(series.key), self.regression_threshold, default_metric(series)
        metric = self.metric or default
        maximize, rank_unscored = _maximizes(series, metric), threshold is None
        history, left_out = points_of(series, metric, maximize, rank_unscored)
        points = self._in_window(series, history)
        accepted = accepted_index(series, history)
        judged = history[accepted:]
        if threshold is None:
            status = judge_by_test(
                judged, maximize, self.window if self.days is None else max(len(points), 2)
            )
        else:
            judged = min(judged, points, key=len)
            status = judge_by_threshold(judged, maximize, threshold)
        is_regression = status.direction == "worsening"
        return RunTrendReport(
            task_id=key["problem"],
            run_count=len(points),
            window=self.window if self.days is None else len(points),
            slope=slope_of([point.scores for point in points if point.scores]),
            points=points,
            regression_detected=is_regression,
            regression_threshold=threshold,
            direction=status.direction,
            p_value=status.p_value,
            metric=metric,
            maximize=maximize,
            experiment=experiment,
            key=key,
            left_out=dict(left_out),
            earlier_evaluator=series.earlier_evaluator if accepted is None else None,
            no_score_cause=why_unscored(series, self.sweep_id, metric, rank_unscored),
            onset=judged[status.onset] if is_regression and status.onset is not None else None,
            newest_dropped=status.is_low_outlier,
            accepted=next(
                (it for it in points if accepted is not None and it in history[accepted:][:1]), None
            ),
            own_settings=_own_settings(series.runs[-1]),
            default_metric=default,
        )

    def _in_window(self, series: Series, points: list[RunScorePoint]) -> list[RunScorePoint]:
        if self.days is None:
            return points[-self.window :]
        recent = {run.id for run in series.runs if self._is_recent(run.started_at)}
        return [point for point in points if point.run_id in recent]


def _maximizes(series: Series, metric: str) -> bool:
    return _HIGHER_IS_BETTER.get(metric, dict(series.key).get("maximize") != "false")


def _own_settings(run: TrackedRun) -> TrendConfig:
    stored = json.loads(run.tags.get(TREND_SETTINGS, "{}"))
    return validate(TrendConfig, stored, lambda _: f"the tag `{TREND_SETTINGS}` of the MLflow run {run.id}")


def _key_names(by: str | Sequence[str]) -> list[str]:
    """Returns the keys of a series in a fixed order. The problem and direction are always among them."""
    given = {name.strip() for text in ([by] if isinstance(by, str) else by) for name in text.split(",")}
    names = {EVALUATOR if name == "evaluator" else name for name in given if name} or {*SERIES_TAGS}
    known = [name for name in SERIES_TAGS if name in names or name == "problem"]
    return [*known, *sorted(names - {*known, "maximize"}), "maximize"]


def review_sweep(uri: str, experiment: str, sweep_id: str, settings: TrendConfig | None = None) -> list[str]:
    """Tags the sweep's own series, and returns the lines on those that regressed or were not judged."""
    settings = settings or TrendConfig()
    analyzer = RunTrendAnalyzer(
        tracking_uri=uri,
        experiment=experiment,
        sweep_id=sweep_id,
        by=settings.by,
        window=settings.window,
        metric=settings.metric,
        regression_threshold=settings.threshold,
    )
    reports = analyzer.analyze_all(min_points=1)
    analyzer.tag(reports)
    notable = [it for it in reports if it.regression_detected or it.unjudged]
    return [line for report in notable for line in report.summary().split("\n")]
