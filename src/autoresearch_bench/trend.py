"""The public names for trends, which docs/trends.md shows."""

from autoresearch_bench.analysis.trend import RunScorePoint, RunTrendAnalyzer, RunTrendReport
from autoresearch_bench.stats import ScoreTrend, compute_trend

__all__ = ["RunScorePoint", "RunTrendAnalyzer", "RunTrendReport", "ScoreTrend", "compute_trend"]
