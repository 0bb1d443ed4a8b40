"""Draws each series: its scores, their means and the fitted line."""

import math
import statistics
import textwrap
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from autoresearch_bench.analysis.trend import RunTrendReport, series_label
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
    scored = [at for at in positions if report.points[at].scores]
    if scored:
        centre, middle = statistics.mean(means[at] for at in scored), (len(scored) - 1) / 2
        fitted = [centre + report.slope * (order - middle) for order in range(len(scored))]
        axes.plot(scored, fitted, "k--", linewidth=1)
    _annotate(axes, report, colour)
    axes.ticklabel_format(axis="y", useOffset=False)
    ticks = positions[:: math.ceil(report.run_count / 10)]
    dates = [report.points[at].timestamp[:16].replace("T", " ") for at in ticks]
    axes.set_xticks(ticks, dates, rotation=30, ha="right", fontsize=7)
    axes.set_xlim(-0.5, report.run_count - 0.5)
    sense = "higher" if report.maximize else "lower"
    axes.set_ylabel(f"{report.metric} ({sense} is better)", parse_math=False)
    verdict = "not judged" if report.unjudged and not report.regression_detected else report.direction
    title = f"{report.task_id}: {verdict}, {report.slope:+.3g} a point"
    axes.set_title(f"{title}\n{textwrap.fill(series_label(report), 70)}", fontsize=9, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)


def _annotate(axes: Axes, report: RunTrendReport, colour: str) -> None:
    """Marks the regression's points, the accepted point, and the runs that have no score."""
    if report.onset:
        start = report.points.index(report.onset) if report.onset in report.points else 0
        axes.axvspan(start - 0.5, report.run_count - 0.5, color=colour, alpha=0.07)
    along_x = axes.get_xaxis_transform()
    for position, point in enumerate(report.points):
        if point == report.accepted:
            axes.axvline(position, color=colour, linestyle=":", linewidth=1)
            axes.text(position, 0.98, "accepted ", transform=along_x, ha="right", va="top", fontsize=7)
        if point.unscored:
            label, height = f"{point.unscored} with\nno score", 0.02 if report.maximize else 0.9
            axes.text(position, height, label, transform=along_x, ha="center", color=colour, fontsize=7)
