"""Fits a trend to each series in an MLflow store, on request and at the end of a sweep."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from autoresearch_bench.analysis.trend.report import RunTrendReport, as_tags, severity
from autoresearch_bench.analysis.trend.series import EVALUATOR, RunScorePoint, Series, group_series, sweep_of
from autoresearch_bench.config import TrendConfig, suggest
from autoresearch_bench.core import BenchError
from autoresearch_bench.stats import compute_trend
from autoresearch_bench.tracking import SERIES_TAGS, TEST_SCORE, TREND_SLOPE, History, TrackedRun, resolve_uri

_HIGHER_IS_BETTER = {"valid_rate": True, "tokens": False, "usd": False}
"""Any other metric takes its problem's direction."""


@dataclass(kw_only=True, eq=False, repr=False)
class RunTrendAnalyzer:
    """Reads runs from MLflow and reports the trend of each series. Only `tag` writes.

    It reads every experiment unless one is named. `days` replaces `window`. `by` names the tags and settings
    that a series' runs share, beside their problem. `sweep_id` keeps only the series that this sweep has runs
    in.
    """

    tracking_uri: str | None = None
    window: int = 10
    regression_threshold: float | None = None
    experiment: str | None = None
    sweep_id: str | None = None
    by: str | Sequence[str] = ()
    metric: str = "best_score"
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
        points = [point for _, series in self._series(task_id) for point in series.points(self.metric)[0]]
        return sorted(points, key=lambda point: point.timestamp)

    def analyze(self, task_id: str | None = None) -> RunTrendReport | None:
        """Returns the report of the worst series, or None if no series has two points."""
        return next(iter(self.analyze_all(task_id)), None)

    def analyze_all(self, task_id: str | None = None, *, min_points: int = 2) -> list[RunTrendReport]:
        """Returns the reports of the series with at least `min_points`, worst first."""
        # A series whose last run is older than `days` has been given up.
        current = [pair for pair in self._series(task_id) if self._is_recent(pair[1].runs[-1].started_at)]
        reports = [self._report(experiment, series) for experiment, series in current]
        return sorted((report for report in reports if report.run_count >= min_points), key=severity)

    def tag(self, reports: Iterable[RunTrendReport]) -> None:
        """Writes each verdict on the runs of its newest point, so that older runs keep theirs."""
        for report in reports:
            if report.run_count > 1:
                self._history.tag(report.points[-1].run_ids, as_tags(report), {TREND_SLOPE: report.slope})

    @cached_property
    def _history(self) -> History:
        return History(self._uri, self.experiment)

    def _series(self, task_id: str | None) -> Iterator[tuple[str, Series]]:
        runs = [run for run in self._runs(task_id) if "problem" in run.tags]
        self._check_names(runs)
        by = self._by
        if self.metric == TEST_SCORE:
            # Runs without a test have not failed it, and scores on two different tests are not one series.
            runs, by = [run for run in runs if "test_parameters" in run.tags], [*by, "test_parameters"]
        for experiment_id, experiment in self._history.experiments.items():
            for series in group_series((run for run in runs if run.experiment_id == experiment_id), by):
                if self.sweep_id is None or self.sweep_id in map(sweep_of, series.runs):
                    yield experiment, series

    def _runs(self, task_id: str | None) -> list[TrackedRun]:
        wanted = {} if task_id is None else {"problem": task_id}
        if self.sweep_id is None:
            return self._history.runs(wanted)
        # Only the neighbours of the sweep's runs are read, so other series do not slow a sweep's end.
        own = self._history.runs({**wanted, "sweep_id": self.sweep_id})
        # Those with another evaluator are among them, since they show that a series is new.
        names = [name for name in SERIES_TAGS if name in self._by and name != EVALUATOR]
        kinds = {tuple((name, run.tags[name]) for name in names if name in run.tags) for run in own}
        return list({run.id: run for kind in kinds for run in self._history.runs(dict(kind))}.values())

    def _check_names(self, runs: Sequence[TrackedRun]) -> None:
        """Refuses an unknown key or metric, which would otherwise pass the gate in silence."""
        finished = [run for run in runs if run.status == "FINISHED"]
        keys = {*SERIES_TAGS, "maximize"}.union(*(run.tags for run in runs), *(run.params for run in runs))
        metrics = {"best_score", "score", *_HIGHER_IS_BETTER}.union(*(run.metrics for run in runs))
        for name in self._by:
            if finished and name not in keys:
                raise BenchError(f"No run has a tag or setting `{name}` to group by. {suggest(name, keys)}")
        if finished and self.metric not in metrics:
            raise BenchError(f"No run has the metric `{self.metric}`. {suggest(self.metric, metrics)}")

    def _is_recent(self, ms: int) -> bool:
        return self.days is None or ms / 1000 >= time.time() - self.days * 86400

    def _report(self, experiment: str, series: Series) -> RunTrendReport:
        all_points, left_out = series.points(self.metric)
        if self.days is None:
            points = all_points[-self.window :]
        else:
            recent = {run.id for run in series.runs if self._is_recent(run.started_at)}
            points = [point for point in all_points if point.run_id in recent]
        key = dict(series.key)
        maximize = _HIGHER_IS_BETTER.get(self.metric, key.get("maximize") != "false")
        threshold = self.regression_threshold
        trend = compute_trend((p.scores for p in points), maximize=maximize, threshold=threshold)
        return RunTrendReport(
            task_id=key["problem"],
            run_count=len(points),
            window=self.window if self.days is None else len(points),
            slope=trend.slope,
            points=points,
            regression_detected=trend.direction == "worsening",
            regression_threshold=threshold,
            direction=trend.direction,
            p_value=trend.p_value,
            metric=self.metric,
            maximize=maximize,
            experiment=experiment,
            key=key,
            left_out=dict(left_out),
            newest_has_no_score=series.newest_lacks(self.metric),
            earlier_evaluator=series.earlier_evaluator if len(points) == len(all_points) else None,
        )


def _key_names(by: str | Sequence[str]) -> list[str]:
    """Returns the keys of a series in a fixed order. The problem and direction are always among them."""
    given = {name.strip() for text in ([by] if isinstance(by, str) else by) for name in text.split(",")}
    names = {EVALUATOR if name == "evaluator" else name for name in given if name} or {*SERIES_TAGS}
    known = [name for name in SERIES_TAGS if name in names or name == "problem"]
    return [*known, *sorted(names - {*known, "maximize"}), "maximize"]


def review_sweep(uri: str, experiment: str, sweep_id: str, settings: TrendConfig | None = None) -> list[str]:
    """Fits and tags the sweep's own series, and returns the lines on those that regressed or began anew."""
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
    notable = [it for it in reports if it.regression_detected or (it.earlier_evaluator and it.run_count == 1)]
    return [line for report in notable for line in report.summary().split("\n")]
