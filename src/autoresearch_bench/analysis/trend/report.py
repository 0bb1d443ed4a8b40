"""One series' verdict, in words, as JSON and as tags."""

from __future__ import annotations

import math
import statistics
from dataclasses import asdict, dataclass, field
from typing import Any

from autoresearch_bench.analysis.trend.series import DATA, EVALUATOR, RunScorePoint
from autoresearch_bench.config.settings import TrackingConfig
from autoresearch_bench.stats.decline import FEW_SCORES, Points, onset_of_fall
from autoresearch_bench.stats.trend import Direction, as_fitness

DROP_IN_DEVIATIONS = 2
CLEAR = 0.005
"""P-values below this are not told apart: the test stops shuffling once its verdict is sure."""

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
        """One line; for a regression, more that say where it began."""
        if self.run_count < 2:
            return f"· [{self.task_id}]: a trend needs 2 points, and it has {self.run_count}{_details(self)}"
        heading = _HEADINGS["worsening" if self.regression_detected else self.direction]
        lines = [
            f"{heading} [{self.task_id}]: slope={_signed(self.slope)} pts/run over last {self.run_count} "
            f"runs ({_evidence(self)}){_details(self)}"
        ]
        if self.regression_detected and (start := onset(self)):
            lines.append(f"    began at {start.sweep or start.run_id} ({start.timestamp})")
            changes = [
                f"{name}: {_short(old)} -> {_short(new)}" for name, (old, new) in start.changes.items()
            ]
            lines += [f"    changed {change}" for change in changes] or [
                "    no setting, hash or commit changed there"
            ]
        return "\n".join(lines)


def fitness(report: RunTrendReport) -> Points:
    return as_fitness([point.scores or [point.total_score] for point in report.points], report.maximize)


def onset(report: RunTrendReport) -> RunScorePoint | None:
    is_found = report.regression_detected and len(report.points) > 1
    return report.points[onset_of_fall(fitness(report))] if is_found else None


def severity(report: RunTrendReport) -> tuple[float, ...]:
    """Sorts the worst first."""
    rank = len(_HEADINGS) if report.run_count < 2 else list(_HEADINGS).index(report.direction)
    evidence = 1.0
    if report.p_value is not None:
        # The clearest fall comes first, and the clearest improvement last.
        is_improving = report.run_count > 1 and report.direction == "improving"
        evidence = max(report.p_value, CLEAR) * (-1 if is_improving else 1)
    gain = report.slope if report.maximize else -report.slope
    return rank, not _newest_dropped(report), evidence, gain


def label(report: RunTrendReport) -> str:
    """The series within its problem."""
    key = {name: value for name, value in report.key.items() if name not in ("problem", "maximize")}
    evaluator, data = key.pop(EVALUATOR, ""), key.pop(DATA, "")
    words = [key.pop(name, "") for name in ("sampler", "mode", "model", "parameters", "budget")]
    words += [f"{name}={_short(value)}" for name, value in key.items()]
    words += [evaluator and f"evaluator={evaluator[:6]}", data and f"data={data[:6]}"]
    if report.experiment not in ("", TrackingConfig().experiment):
        words.append(f"experiment={report.experiment}")
    return " ".join(filter(None, words))


def as_tags(report: RunTrendReport) -> dict[str, str | None]:
    return {
        "trend.direction": report.direction,
        "trend.slope": f"{report.slope:.6g}",
        "trend.metric": report.metric,
        "trend.regression": "true" if report.regression_detected else None,
    }


def as_json(report: RunTrendReport) -> dict[str, Any]:
    means = [point.total_score for point in report.points]
    trials = sum(point.trials for point in report.points)
    start = onset(report)
    return {
        "problem": report.task_id,
        "experiment": report.experiment,
        "key": report.key,
        "metric": report.metric,
        "maximize": report.maximize,
        "pass_rate": sum(point.valid_trials for point in report.points) / trials if trials else None,
        "score": {
            "current": means[-1] if means else None,
            "avg": statistics.mean(means) if means else None,
            "min": min(means, default=None),
            "max": max(means, default=None),
            "trend": {
                "slope": report.slope,
                "direction": report.direction,
                "significant": report.direction != "stable",
                "run_count": report.run_count,
                "p_value": report.p_value,
            },
        },
        "began_at": start and {"sweep": start.sweep, "timestamp": start.timestamp, "changes": start.changes},
        "notes": _notes(report),
        "left_out": report.left_out,
        "points": [asdict(point) for point in report.points],
    }


def _evidence(report: RunTrendReport) -> str:
    means = [point.total_score for point in report.points]
    parts = [f"{report.metric} {_change(means[0], means[-1])}"] if means else []
    if not report.maximize:
        parts.append("lower is better")
    if report.regression_threshold is not None:
        parts.append(f"threshold {abs(report.regression_threshold):g}")
    elif report.p_value is not None:
        p_value = f"p<{CLEAR}" if report.p_value < CLEAR else f"p={report.p_value:.2g}"
        parts.append(f"{p_value} on {sum(map(len, fitness(report)))} scores")
    return ", ".join(parts)


def _details(report: RunTrendReport) -> str:
    left_out = ", ".join(f"{count} {reason}" for reason, count in report.left_out.items())
    parts = [*_notes(report), label(report), left_out and f"left out: {left_out}"]
    return "".join(f"; {part}" for part in parts if part)


def _notes(report: RunTrendReport) -> list[str]:
    is_thin = report.p_value is None or sum(map(len, fitness(report))) < FEW_SCORES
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
    """One score alone can never be significant, and is worth a look all the same."""
    if report.regression_detected or len(report.points) < 3:
        return False
    *earlier, newest = map(statistics.mean, fitness(report))
    # The median's measure of spread, which an earlier failed run does not inflate.
    centre = statistics.median(earlier)
    spread = 1.4826 * statistics.median(abs(mean - centre) for mean in earlier)
    is_far = centre - newest > DROP_IN_DEVIATIONS * spread and not math.isclose(centre, newest)
    return is_far and newest < min(earlier[-5:])


def _signed(slope: float) -> str:
    """Two decimals, or as many more as three digits take."""
    if slope and not 1e-6 <= abs(slope) < 1e9:
        return f"{slope:+.2e}"
    return f"{slope:+.{max(2, 2 - math.floor(math.log10(abs(slope)))) if slope else 2}f}"


def _change(first: float, last: float) -> str:
    """With enough digits for the two to differ."""
    digits = next((digits for digits in range(4, 16) if f"{first:.{digits}g}" != f"{last:.{digits}g}"), 4)
    return f"{first:.{digits + 2}g} -> {last:.{digits + 2}g}"


def _short(value: str | None) -> str:
    text = "(none)" if value is None else " ".join(value.split())
    return text if len(text) <= 60 else f"{text[:57]}..."
