"""Draws the charts of a comparison's page. Importing matplotlib takes a second."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from autoresearch_bench.analysis.compare import AnyTable, ProblemTable, SuiteTable
from autoresearch_bench.reports.compare import drawing
from autoresearch_bench.reports.compare.drawing import Styles, wrapped
from autoresearch_bench.reports.wording.numbers import standing_interval

WIDTH, HEIGHT = 4.2, 2.7
"""Of one chart, in inches, without its legend."""
HEADLINE_WIDTH = 3.5
"""In inches, which are 336 pixels on a page."""
_LINE_HEIGHT = 0.17
_TEXT_AS_TEXT = {"svg.fonttype": "none"}


def page_charts(problem: ProblemTable, styles: Styles) -> list[tuple[str, str]]:
    """Returns each chart's caption and SVG element."""
    if not drawing.scores_of(problem):
        return []
    charts = []
    with drawing.style(_TEXT_AS_TEXT):
        for unit in [None, *_charted_units(problem)]:  # None stands for the chart of final scores.
            figure = Figure(figsize=(WIDTH, _height(problem, with_legend=bool(unit))), layout="constrained")
            axes = figure.subplots()
            if unit:
                drawing.draw_curves(axes, problem, styles, unit)
                axes.set_ylabel(
                    drawing.score_title("Test score" if problem.score == "test" else "Best score", problem)
                )
                entries = [(wrapped(row.label, 24), styles[row.label]) for row in problem.ranked]
                drawing.add_legend(figure, entries, "outside lower center", columns=2)
                title = drawing.UNIT_TITLES[unit].lower()
                caption = f"Best so far by {title}: the median, and the middle half of seeds"
            else:
                _draw_final_scores(axes, problem, styles)
                caption = "Final scores: a dot for each seed, and a bar at the median"
            charts.append((caption, _svg_element(figure)))
    return charts


def headline_chart(table: AnyTable, styles: Styles) -> tuple[str, str]:
    """Returns the caption and the SVG element of the chart beside a table's answer. It fits a phone."""
    caption = f"Each strategy's {'average' if isinstance(table, SuiteTable) else 'median'}"
    if any(map(standing_interval, table.ranked)):
        caption += ", with its 95% interval"
    if isinstance(table, ProblemTable):
        caption += ". A small dot is one run"
    if any(row.versus for row in table.rows):
        caption += ". Verdicts are against the baseline"
    labels = [wrapped(label, 44) for label in drawing.ranking_labels(table)]
    with drawing.style(_TEXT_AS_TEXT):
        height = 0.6 + _LINE_HEIGHT * drawing.ranking_lines(labels)
        figure = Figure(figsize=(HEADLINE_WIDTH, height), layout="constrained")
        drawing.draw_ranking(figure.subplots(), table, styles, labels)
        return f"{caption}.", _svg_element(figure)


def _svg_element(figure: Figure) -> str:
    """Returns a figure for a page. Its text takes the colour of the page's, whether light or dark."""
    svg = drawing.save(figure, "svg", transparent=True).decode()
    return '<svg fill="currentColor"' + svg.partition("<svg")[2]


def _draw_final_scores(axes: Axes, problem: ProblemTable, styles: Styles) -> None:
    rows, scale = problem.ranked, drawing.scale_of(problem)
    for position, row in enumerate(rows):
        colour = styles[row.label].colour
        scores = [run.score / scale for run in row.runs if run.score is not None]
        # Spread out, or equal scores would hide each other.
        heights = position + np.linspace(-0.22, 0.22, len(scores) + 2)[1:-1]
        axes.plot(scores, heights, "o", color=colour, markersize=4, alpha=0.65, markeredgewidth=0)
        if row.median is not None:
            axes.vlines(row.median / scale, position - 0.33, position + 0.33, color=colour, linewidth=2)
    axes.set_yticks(range(len(rows)), [wrapped(row.label, 20) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    drawing.label_scores(axes, problem)
    axes.grid(axis="x")


def _charted_units(problem: ProblemTable) -> list[str]:
    """Picks the units to chart, the budget's first. Dollars follow tokens closely, so one is enough."""
    spend = "usd" if all(row.usd for row in problem.rows) else "tokens"
    units = dict.fromkeys([*problem.at, "calls", spend])
    return [unit for unit in units if any(unit in row.curves for row in problem.rows)]


def _height(problem: ProblemTable, *, with_legend: bool) -> float:
    lines = sum(wrapped(row.label, 20).count("\n") + 1 for row in problem.rows)
    legend = _LINE_HEIGHT * (lines / 2 + 1)
    return max(HEIGHT + legend, 0.8 + 1.3 * _LINE_HEIGHT * lines + legend * with_legend)
