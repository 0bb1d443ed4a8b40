"""The trend of one series, with its summary in words."""

import math
import statistics
from dataclasses import dataclass, field

from autoresearch_bench.analysis.trend.series import DATA, EVALUATOR, RunScorePoint
from autoresearch_bench.config import TrackingConfig
from autoresearch_bench.stats import Direction, as_fitness, decline

SHARP_DROP_DEVIATIONS = 2
P_VALUE_FLOOR = 0.005
"""Smaller p-values are not precise, since the permutation test stops once its verdict is sure."""

_HEADINGS = {"worsening": "▼ REGRESSION", "stable": "● stable", "improving": "▲ improving"}


@dataclass(frozen=True)
class RunTrendReport:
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
    newest_has_no_score: bool = False
    earlier_evaluator: str | None = None
    """The evaluator's hash before the change that began this series, while that start is in the window."""

    def summary(self) -> str:
        """Describes the trend in one line, and in further lines where a regression began."""
        if self.run_count < 2:
            return f"· [{self.task_id}]: a trend needs 2 points, and it has {self.run_count}{_details(self)}"
        heading = _HEADINGS["worsening" if self.regression_detected else self.direction]
        slope = f"slope={_format_slope(self.slope)} pts/run over last {self.run_count} runs"
        lines = [f"{heading} [{self.task_id}]: {slope} ({_evidence(self)}){_details(self)}"]
        if start := onset_of(self):
            lines.append(f"    began at {start.sweep or start.run_id} ({start.timestamp})")
            for name, (old, new) in start.changes.items():
                lines.append(f"    changed {name}: {_shorten(old)} -> {_shorten(new)}")
            if not start.changes:
                lines.append("    no setting, hash or commit changed there")
        return "\n".join(lines)


def fitness(report: RunTrendReport) -> decline.Points:
    """Returns the scores of each point, signed so that higher is better."""
    return as_fitness([point.scores or [point.total_score] for point in report.points], report.maximize)


def onset_of(report: RunTrendReport) -> RunScorePoint | None:
    """Returns the point at which a regression began."""
    is_found = report.regression_detected and len(report.points) > 1
    return report.points[decline.change_point(fitness(report))] if is_found else None


def severity(report: RunTrendReport) -> tuple[float, ...]:
    """Returns a sort key that puts the worst series first."""
    rank = len(_HEADINGS) if report.run_count < 2 else list(_HEADINGS).index(report.direction)
    evidence = 1.0
    if report.p_value is not None:
        # The clearest fall comes first, and the clearest improvement last.
        is_improving = report.run_count > 1 and report.direction == "improving"
        evidence = max(report.p_value, P_VALUE_FLOOR) * (-1 if is_improving else 1)
    gain = report.slope if report.maximize else -report.slope
    return rank, not _newest_dropped(report), evidence, gain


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
    means = [point.total_score for point in report.points]
    parts = [f"{report.metric} {_format_change(means[0], means[-1])}"] if means else []
    if not report.maximize:
        parts.append("lower is better")
    if report.regression_threshold is not None:
        parts.append(f"threshold {abs(report.regression_threshold):g}")
    elif report.p_value is not None:
        p_value = f"p<{P_VALUE_FLOOR}" if report.p_value < P_VALUE_FLOOR else f"p={report.p_value:.2g}"
        parts.append(f"{p_value} on {sum(map(len, fitness(report)))} scores")
    return ", ".join(parts)


def _details(report: RunTrendReport) -> str:
    left_out = ", ".join(f"{count} {reason}" for reason, count in report.left_out.items())
    parts = [*trend_notes(report), series_label(report), left_out and f"left out: {left_out}"]
    return "".join(f"; {part}" for part in parts if part)


def trend_notes(report: RunTrendReport) -> list[str]:
    is_thin = report.p_value is None or sum(map(len, fitness(report))) < decline.FEW_SCORES
    is_tested = report.regression_threshold is None and report.run_count > 1
    notes = {
        "too little data to tell": is_tested and is_thin and report.direction == "stable",
        "the newest point dropped sharply: run more seeds to confirm it": _newest_dropped(report),
        f"the newest sweep gave no {report.metric}": report.newest_has_no_score,
    }
    if earlier := report.earlier_evaluator:
        notes[f"a new series began when the evaluator or its data changed (it was {earlier[:6]})"] = True
    return [note for note, holds in notes.items() if holds]


def _newest_dropped(report: RunTrendReport) -> bool:
    """Says whether the newest point is a low outlier, which one score alone cannot make significant."""
    if report.regression_detected or len(report.points) < 3:
        return False
    *earlier, newest = map(statistics.mean, fitness(report))
    # The median's measure of spread, which an earlier failed run does not inflate.
    centre = statistics.median(earlier)
    spread = 1.4826 * statistics.median(abs(mean - centre) for mean in earlier)
    is_far = centre - newest > SHARP_DROP_DEVIATIONS * spread and not math.isclose(centre, newest)
    return is_far and newest < min(earlier[-5:])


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
