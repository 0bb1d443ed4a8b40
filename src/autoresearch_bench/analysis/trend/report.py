"""The trend of one series, with its summary in words."""

import math
from dataclasses import dataclass, field

from autoresearch_bench.analysis.trend.points import RunScorePoint
from autoresearch_bench.analysis.trend.series import DATA, EVALUATOR
from autoresearch_bench.config import TrackingConfig, TrendConfig
from autoresearch_bench.stats import Direction

FEW_SCORES = 6
P_VALUE_FLOOR = 0.001
"""Smaller p-values say more about the t-test's assumptions than about the scores."""

_HEADINGS = {"worsening": "▼ REGRESSION", "stable": "● stable", "improving": "▲ improving"}


@dataclass(frozen=True)
class RunTrendReport:
    """The trend of one series, with its verdict."""

    task_id: str
    run_count: int
    """The number of points in the window."""
    window: int
    slope: float
    points: list[RunScorePoint]
    regression_detected: bool
    regression_threshold: float | None
    direction: Direction = "stable"
    p_value: float | None = None
    metric: str = "best_score"
    maximize: bool = True
    """Whether more of the metric is better."""
    experiment: str = ""
    key: dict[str, str] = field(default_factory=dict)
    """What the series' runs share."""
    left_out: dict[str, int] = field(default_factory=dict)
    """Runs of the whole series that are in no point, by reason."""
    earlier_evaluator: str | None = None
    """The evaluator's hash before the change that began this series, until that change is accepted."""
    no_score_cause: str | None = None
    """Why most runs of the newest sweep are in no point."""
    onset: RunScorePoint | None = None
    """Where the regression began, which may be before the window."""
    newest_dropped: bool = False
    """The newest point is a low outlier, which the next point must confirm."""
    accepted: RunScorePoint | None = None
    """The point in the window that was accepted as the new normal."""
    own_settings: TrendConfig = field(default_factory=TrendConfig)
    """The `trend` settings of the series' newest sweep."""
    default_metric: str = "best_score"

    @property
    def unjudged(self) -> str | None:
        """Why the newest sweep could not be judged against the earlier ones, if so."""
        if self.no_score_cause or not self.earlier_evaluator:
            return self.no_score_cause
        change = f"the evaluator or its data changed (it was {self.earlier_evaluator[:24]})"
        return f"a new series began when {change}. If that is intended, run `trend --accept`"

    def summary(self) -> str:
        """Describes the trend in one line, and in further lines where it began or why it was not judged."""
        heading = _HEADINGS["worsening" if self.regression_detected else self.direction]
        slope = f"slope={_format_slope(self.slope)} pts/run over last {self.run_count} runs"
        finding = f"{slope} ({_evidence(self)})"
        if not self.regression_detected:
            if self.run_count < 2:
                heading, finding = "·", f"a trend needs 2 points, and it has {self.run_count}"
            heading = "? NOT JUDGED" if self.unjudged else heading
        lines = [f"{heading} [{self.task_id}]: {finding}{_details(self)}"]
        if start := self.onset:
            lines.append(f"    began at {start.sweep or start.run_id} ({start.timestamp})")
            for name, (old, new) in start.changes.items():
                lines.append(f"    changed {name}: {_shorten(old)} -> {_shorten(new)}")
            if not start.changes:
                lines.append("    no setting, hash or commit changed there")
        if self.unjudged:
            lines.append(f"    not judged: {self.unjudged}")
        return "\n".join(lines)


def severity(report: RunTrendReport) -> tuple[float, ...]:
    """Returns a sort key that puts the worst series first."""
    rank = list(_HEADINGS).index(report.direction)
    if report.run_count < 2 and not report.regression_detected:
        rank = len(_HEADINGS)
    evidence = 1.0
    if report.p_value is not None:
        # The clearest fall comes first, and the clearest improvement last.
        is_improving = report.run_count > 1 and report.direction == "improving"
        evidence = max(report.p_value, P_VALUE_FLOOR) * (-1 if is_improving else 1)
    gain = report.slope if report.maximize else -report.slope
    return rank, not report.newest_dropped, evidence, gain


def series_label(report: RunTrendReport) -> str:
    """Names the series within its problem."""
    key = {name: value for name, value in report.key.items() if name not in ("problem", "maximize")}
    evaluator, data = key.pop(EVALUATOR, ""), key.pop(DATA, "")
    words = [key.pop(name, "") for name in ("sampler", "mode", "model", "parameters", "budget")]
    words += [f"{name}={_shorten(value)}" for name, value in key.items()]
    words += [evaluator and f"evaluator={evaluator[:6]}", data and f"data={data[:6]}"]
    if report.experiment not in ("", TrackingConfig().experiment):
        words.append(f"experiment={report.experiment}")
    return " ".join(filter(None, words))


def as_tags(report: RunTrendReport) -> dict[str, str | None]:
    """Returns the MLflow tags of the verdict. None removes a tag."""
    return {
        "trend.direction": report.direction,
        "trend.slope": f"{report.slope:.6g}",
        "trend.metric": report.metric,
        "trend.regression": "true" if report.regression_detected else None,
    }


def _evidence(report: RunTrendReport) -> str:
    means = [point.total_score for point in report.points if point.scores]
    parts = [f"{report.metric} {_format_change(means[0], means[-1])}"] if means else [report.metric]
    if means and not report.points[-1].scores:
        parts = [f"{report.metric} {means[0]:.6g} -> no score"]
    if not report.maximize:
        parts.append("lower is better")
    if report.regression_threshold is not None:
        parts.append(f"threshold {abs(report.regression_threshold):g}")
    elif report.p_value is not None:
        p_value = f"p<{P_VALUE_FLOOR}" if report.p_value < P_VALUE_FLOOR else f"p={report.p_value:.2g}"
        parts.append(f"{p_value} on {_score_count(report)} scores")
    return ", ".join(parts)


def _details(report: RunTrendReport) -> str:
    left_out = ", ".join(f"{count} {reason}" for reason, count in report.left_out.items())
    parts = [*trend_notes(report), series_label(report), left_out and f"left out: {left_out}"]
    return "".join(f"; {part}" for part in parts if part)


def trend_notes(report: RunTrendReport) -> list[str]:
    if not report.points:
        return []
    newest, accepted = report.points[-1], report.accepted
    is_thin = report.p_value is None or _score_count(report) < FEW_SCORES
    is_tested = report.regression_threshold is None and report.run_count > 1 and accepted != newest
    lacking = f"{newest.unscored} of {len(newest.run_ids)} runs of the newest point have no {report.metric}"
    notes = {
        "too little data to tell": is_tested and is_thin and report.direction == "stable",
        "the newest point dropped sharply: run more seeds to confirm it": report.newest_dropped,
        lacking: newest.unscored > 0,
        "the same seeds and replies now score worse": newest.replays_worse,
        f"accepted as the new normal at {accepted and accepted.sweep}": accepted is not None,
    }
    # Under a regression, the changes at its onset have lines of their own.
    for point in report.points:
        if point != report.onset and (models := point.changes.get("model")):
            notes[f"the model changed from {models[0]} to {models[1]} at {point.sweep}"] = True
    return [note for note, holds in notes.items() if holds]


def _score_count(report: RunTrendReport) -> int:
    return sum(len(point.scores) + point.unscored for point in report.points)


def _format_slope(slope: float) -> str:
    """Formats a slope with its sign, two decimals and at least three significant digits."""
    if slope and not 1e-6 <= abs(slope) < 1e9:
        return f"{slope:+.2e}"
    return f"{slope:+.{max(2, 2 - math.floor(math.log10(abs(slope)))) if slope else 2}f}"


def _format_change(first: float, last: float) -> str:
    """Formats `first -> last` with enough digits for the two to differ."""
    digits = next((digits for digits in range(4, 16) if f"{first:.{digits}g}" != f"{last:.{digits}g}"), 4)
    return f"{first:.{digits + 2}g} -> {last:.{digits + 2}g}"


def _shorten(value: str | None) -> str:
    text = "(none)" if value is None else " ".join(value.split())
    return text if len(text) <= 60 else f"{text[:57]}..."
