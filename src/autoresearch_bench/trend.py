"""The public names for trends, which docs/trends.md shows."""

from autoresearch_bench.analysis.trend.analyzer import RunTrendAnalyzer
from autoresearch_bench.analysis.trend.report import RunTrendReport
from autoresearch_bench.analysis.trend.series import RunScorePoint
from autoresearch_bench.stats.trend import ScoreTrend, compute_trend

__all__ = ["RunScorePoint", "RunTrendAnalyzer", "RunTrendReport", "ScoreTrend", "compute_trend"]
