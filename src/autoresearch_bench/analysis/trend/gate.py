"""The gate for CI, which gives one verdict on many series."""

from collections.abc import Sequence

from autoresearch_bench.analysis.trend.report import RunTrendReport, fitness
from autoresearch_bench.stats import Direction, as_fitness, decline


class Gate:
    """Decides which regressions fail CI, with a Bonferroni correction for the number of series tested."""

    def __init__(self, reports: Sequence[RunTrendReport]) -> None:
        self.tests = sum(report.p_value is not None for report in reports)
        self.level = decline.DECLINE_LEVEL / max(self.tests, 1)
        self._confirmed = [report for report in reports if self._confirms(report)]

    @property
    def direction(self) -> Direction:
        if any(report.regression_detected for report in self._confirmed):
            return "worsening"
        return "improving" if self._confirmed else "stable"

    def fails(self, report: RunTrendReport) -> bool:
        return report.regression_detected and report in self._confirmed

    def can_fail(self, report: RunTrendReport) -> bool:
        """Says whether the series has enough scores to reach the corrected level."""
        if report.regression_threshold is not None:
            return report.run_count > 1
        return decline.min_p_value([len(point) for point in fitness(report)]) <= self.level

    def _confirms(self, report: RunTrendReport) -> bool:
        if report.direction == "stable" or not self.can_fail(report):
            return False
        if report.regression_threshold is not None:
            return True
        # The report's own p-value is too coarse for a level this small.
        p_value = decline.decline_p_value(as_fitness(fitness(report), report.regression_detected), self.level)
        return p_value is not None and p_value <= self.level
