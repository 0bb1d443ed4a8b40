"""Tells which series of runs are getting worse. docs/trends.md explains the verdicts."""

from autoresearch_bench.analysis.trend.analyzer import RunTrendAnalyzer
from autoresearch_bench.analysis.trend.report import RunTrendReport
from autoresearch_bench.analysis.trend.series import RunScorePoint
from autoresearch_bench.stats.trend import ScoreTrend, compute_trend

__all__ = ["RunScorePoint", "RunTrendAnalyzer", "RunTrendReport", "ScoreTrend", "compute_trend"]
