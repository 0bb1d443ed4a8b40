"""Draws each series: its scores, their means and the fitted line."""

import math
import statistics
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from autoresearch_bench.analysis.trend import RunTrendReport, onset_of, series_label
from autoresearch_bench.core import BenchError
from autoresearch_bench.runtime import replacing, writing

MAX_PANELS = 24

_COLOURS = {"worsening": "#c0392b", "stable": "#566573", "improving": "#1e8449"}


def plot_trends(reports: Sequence[RunTrendReport], path: Path) -> None:
    """Draws the first MAX_PANELS series into a file, whose suffix chooses the format."""
    reports = reports[:MAX_PANELS]
    columns = max(min(len(reports), 3), 1)
    rows = max(math.ceil(len(reports) / columns), 1)
    figure = Figure(figsize=(5.5 * columns, 3.8 * rows), layout="constrained")
    formats = figure.canvas.get_supported_filetypes()
    if path.suffix.lower()[1:] not in formats:
        raise BenchError(f"Cannot tell which kind of picture {path} should be. End it in .png, .svg or .pdf.")
    for position, report in enumerate(reports, 1):
        _draw(figure.add_subplot(rows, columns, position), report)
    if not reports:
        figure.text(0.5, 0.5, "No series has a point yet.", ha="center")
    with writing(path), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path, durable=True) as file:
            figure.savefig(file, format=path.suffix.lower()[1:], dpi=120)


def _draw(axes: Axes, report: RunTrendReport) -> None:
    colour, positions = _COLOURS[report.direction], range(report.run_count)
    means = [point.total_score for point in report.points]
    for position, point in enumerate(report.points):
        axes.plot([position] * len(point.scores), point.scores, ".", color=colour, alpha=0.35)
    axes.plot(positions, means, "o-", color=colour)
    centre, middle = statistics.mean(means), (report.run_count - 1) / 2
    axes.plot(positions, [centre + report.slope * (at - middle) for at in positions], "k--", linewidth=1)
    if start := onset_of(report):
        axes.axvspan(report.points.index(start) - 0.5, report.run_count - 0.5, color=colour, alpha=0.07)
    ticks = positions[:: math.ceil(report.run_count / 10)]
    dates = [report.points[at].timestamp[:16].replace("T", " ") for at in ticks]
    axes.set_xticks(ticks, dates, rotation=30, ha="right", fontsize=7)
    axes.set_xlim(-0.5, report.run_count - 0.5)
    sense = "higher" if report.maximize else "lower"
    axes.set_ylabel(f"{report.metric} ({sense} is better)", parse_math=False)
    title = f"{report.task_id}: {report.direction}, {report.slope:+.3g} a point"
    axes.set_title(f"{title}\n{textwrap.fill(series_label(report), 70)}", fontsize=9, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
