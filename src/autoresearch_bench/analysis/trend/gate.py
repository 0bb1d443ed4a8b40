"""The gate for CI, which gives one verdict on many series."""

from collections.abc import Sequence

from autoresearch_bench.analysis.trend.report import RunTrendReport
from autoresearch_bench.stats import Direction, decline


class Gate:
    """Decides which regressions fail CI, with a Bonferroni correction for the number of series tested."""

    def __init__(self, reports: Sequence[RunTrendReport]) -> None:
        self.tests = sum(report.p_value is not None for report in reports)
        self.level = decline.DECLINE_LEVEL / max(self.tests, 1)
        self.failures = list(filter(self.fails, reports))
        # A series without history has nothing to fall from, but a gate needs something to have been scored.
        has_points = any(report.points for report in reports)
        self.unjudged = [
            it for it in reports if it.unjudged and (it.points or it.earlier_evaluator or not has_points)
        ]
        self._improves = any(it.direction == "improving" and self._confirms(it) for it in reports)

    @property
    def direction(self) -> Direction:
        return "worsening" if self.failures else "improving" if self._improves else "stable"

    @property
    def status(self) -> int:
        """The exit status of `trend --fail-on-regression`."""
        return 1 if self.failures else 2 if self.unjudged else 0

    def fails(self, report: RunTrendReport) -> bool:
        return report.regression_detected and self._confirms(report)

    def can_fail(self, report: RunTrendReport) -> bool:
        """Says whether the series has enough scores for a verdict."""
        return report.p_value is not None or (
            report.regression_threshold is not None and report.run_count > 1
        )

    def _confirms(self, report: RunTrendReport) -> bool:
        return report.p_value is None or report.p_value <= self.level
