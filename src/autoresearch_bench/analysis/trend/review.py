"""Checks the trends of a sweep that has just ended."""

from __future__ import annotations

from autoresearch_bench.analysis.trend.analyzer import RunTrendAnalyzer
from autoresearch_bench.config.settings import TrendConfig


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
