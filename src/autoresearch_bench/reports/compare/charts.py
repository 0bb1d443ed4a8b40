"""Draws a problem's charts, for the page and for a paper. Importing matplotlib takes a second."""

import io
import math
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from autoresearch_bench.analysis.compare import (
    AnyTable,
    ProblemRow,
    ProblemTable,
    Report,
    SuiteRow,
    SuiteTable,
)
from autoresearch_bench.core import one_line
from autoresearch_bench.reports.wording.numbers import SCORE_NAMES, score_format, standing, standing_interval
from autoresearch_bench.reports.wording.threats import threats_in_brief, verdict_text

WIDTH, HEIGHT = 4.2, 2.7
"""Of one chart, in inches, without its legend."""
HEADLINE_WIDTH = 3.5
"""In inches, which are 336 pixels on a page."""
_LINE_HEIGHT = 0.17
_MARK_LINES = 1.4
"""The height of a row's marks in a ranking, in lines of text."""
# Of middling lightness, so that they show on white and on a dark page.
_COLOURS = ("#2f7fe0", "#e07b00", "#12a37c", "#cc4fa3", "#8667e0", "#dc4c3a", "#1aa3c4", "#9c8b1c")
_BASELINE_COLOUR = "#7d8794"
# Seven against eight colours, so that no two of 56 are alike, and neighbours differ in print as well.
_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (8, 2), (3, 3), (3, 1, 1, 1, 1, 1))

_UNIT_TITLES = {
    "calls": "Model calls",
    "tokens": "Tokens",
    "usd": "Dollars",
    "evaluations": "Evaluations",
    "cpu_s": "CPU seconds",
}
_STYLE = "autoresearch_bench.reports.compare.charts"
"""How matplotlib names `charts.mplstyle`, which lies beside this file."""
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class LineStyle:
    colour: str
    dashes: tuple[float, ...]


def line_styles(report: Report) -> dict[str, LineStyle]:
    """Gives each label a colour and dashes, which it keeps on every problem."""
    rows = [row for problem in report.problems for row in problem.rows]
    baselines = sorted({row.label for row in rows if row.is_baseline})
    styles = {name: LineStyle(_BASELINE_COLOUR, dashes) for name, dashes in zip(baselines, cycle(_DASHES))}
    for n, name in enumerate(sorted({row.label for row in rows} - set(baselines))):
        styles[name] = LineStyle(_COLOURS[n % len(_COLOURS)], _DASHES[(n + 1) % len(_DASHES)])
    return styles


def page_charts(problem: ProblemTable, styles: dict[str, LineStyle]) -> list[tuple[str, str]]:
    """Returns each chart's caption and SVG element. Its text stays text, so that the page can colour it."""
    if not _scores_of(problem):
        return []
    charts = []
    with _style({"svg.fonttype": "none"}):
        for unit in [None, *_charted_units(problem)]:  # None stands for the chart of final scores.
            figure = Figure(figsize=(WIDTH, _height(problem, with_legend=bool(unit))), layout="constrained")
            if unit:
                _draw_curves(figure.subplots(), problem, styles, unit)
                _add_legend(figure, problem, styles, columns=2)
                title = _UNIT_TITLES[unit].lower()
                caption = f"Best so far by {title}: the median, and the middle half of seeds"
            else:
                _draw_final_scores(figure.subplots(), problem, styles)
                caption = "Final scores: a dot for each seed, and a bar at the median"
            charts.append((caption, _svg_element(figure)))
    return charts


def headline_chart(table: AnyTable, styles: dict[str, LineStyle]) -> tuple[str, str]:
    """Returns the caption and the SVG element of the chart beside a table's answer. It fits a phone."""
    figure_name = "average" if isinstance(table, SuiteTable) else "median"
    caption = f"Each strategy's {figure_name}"
    if any(map(standing_interval, table.ranked)):
        caption += ", with its 95% interval"
    if isinstance(table, ProblemTable):
        caption += ". A small dot is one run"
    if any(row.versus for row in table.rows):
        caption += ". Verdicts are against the baseline"
    with _style({"svg.fonttype": "none"}):
        labels = _ranking_labels(table)
        lines = sum(label.count("\n") + 1 + _MARK_LINES for label in labels)
        figure = Figure(figsize=(HEADLINE_WIDTH, 0.6 + _LINE_HEIGHT * lines), layout="constrained")
        _draw_ranking(figure.subplots(), table, styles, labels)
        return f"{caption}.", _svg_element(figure)


def _svg_element(figure: Figure) -> str:
    """Returns a figure for a page. Its text takes the colour of the page's, whether light or dark."""
    svg = _save(figure, "svg", transparent=True).decode()
    return '<svg fill="currentColor"' + svg.partition("<svg")[2]


def _ranking_labels(table: AnyTable) -> list[str]:
    show, labels = score_format(table), []
    for row in table.ranked:
        score = "no score" if standing(row) is None else show(standing(row))
        labels.append(_wrapped(", ".join(filter(None, [f"{row.label}: {score}", verdict_text(row)])), 44))
    return labels


def _draw_ranking(axes: Axes, table: AnyTable, styles: dict[str, LineStyle], labels: list[str]) -> None:
    """Draws each row's figure and interval under its label, so that a long name takes no width."""
    scale = _scale(table) if isinstance(table, ProblemTable) else 1
    depth = 0.0  # In lines of text, from the top.
    rows: Sequence[ProblemRow | SuiteRow] = table.ranked
    for row, label in zip(rows, labels, strict=True):
        colour = styles[row.label].colour
        axes.text(0, depth, label, transform=axes.get_yaxis_transform(), va="top", in_layout=False)
        depth += label.count("\n") + 1 + _MARK_LINES
        at = depth - 0.7 * _MARK_LINES
        axes.axhline(at, color=colour, linewidth=0.8, alpha=0.3)
        if isinstance(row, ProblemRow):
            scores = [run.score / scale for run in row.runs if run.score is not None]
            heights = at + np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1]
            axes.plot(scores, heights, "o", color=colour, markersize=3.5, alpha=0.5, markeredgewidth=0)
        if interval := standing_interval(row):
            axes.plot(np.array(interval, dtype=float) / scale, [at, at], color=colour, linewidth=2)
        if (score := standing(row)) is not None:
            axes.plot(score / scale, at, "D", color=colour, markersize=5.5, clip_on=False)
    axes.set(ylim=(depth, 0), yticks=[])
    axes.spines["left"].set_visible(False)
    if isinstance(table, SuiteTable):
        axes.set(xlim=(0, 1), xlabel="Average score (0 is the worst seen, 1 the best)")
    else:
        _label_scores(axes, table)
    axes.grid(axis="x")


def _label_scores(axes: Axes, problem: ProblemTable) -> None:
    """Titles a horizontal axis of scores, and gives it fewer ticks where each needs many digits."""
    low, high = axes.get_xlim()
    is_narrow = high - low < 1e-4 * max(abs(low), abs(high))
    axes.xaxis.set_major_locator(MaxNLocator(2 if is_narrow else 4))
    axes.set_xlabel(_score_title(SCORE_NAMES[problem.score].capitalize(), problem))


def paper_figure(report: Report, file_format: str) -> bytes:
    """Draws a row for each problem: the curves against the budget's unit, and the final scores."""
    styles, problems = line_styles(report), report.problems
    # A reader takes the order of the rows for a verdict, so a title names what qualifies that.
    threats = [textwrap.wrap(threats_in_brief(problem), 100) for problem in problems]
    heights = [
        _height(problem, with_legend=True) + 0.3 + _LINE_HEIGHT * len(lines)
        for problem, lines in zip(problems, threats, strict=True)
    ]
    of_suites = [line for suite in report.across_problems for line in _suite_threats(suite)]
    with _style({}):
        figure = Figure(
            figsize=(2 * WIDTH, sum(heights) + _LINE_HEIGHT * len(of_suites)), layout="constrained"
        )
        if of_suites:
            figure.suptitle("\n".join(of_suites), fontweight="bold", fontsize=10)
        panels = figure.subfigures(len(problems), squeeze=False, height_ratios=heights)[:, 0]
        for panel, problem, lines in zip(panels, problems, threats, strict=True):
            model = f" ({problem.model})" if problem.model else ""
            title = "\n".join([_wrapped(f"{problem.title}{model}", 100), *lines])
            panel.suptitle(title, fontweight="bold", fontsize=10)
            curves, finals = panel.subplots(1, 2)
            _draw_curves(curves, problem, styles, next(iter(problem.at)))
            _draw_final_scores(finals, problem, styles)
            curves.set_title("Median and middle half of seeds")
            finals.set_title("Each seed, and the median")
            _add_legend(panel, problem, styles, columns=4)
        return _save(figure, file_format, dpi=200)


def _suite_threats(suite: SuiteTable) -> list[str]:
    if not (threats := threats_in_brief(suite)):
        return []
    model = f" ({suite.model})" if suite.model else ""
    return textwrap.wrap(one_line(f"Across {len(suite.problems)} problems{model}. {threats}"), 100)


def _draw_curves(axes: Axes, problem: ProblemTable, styles: dict[str, LineStyle], unit: str) -> None:
    scale = _scale(problem)
    for row in reversed(problem.ranked):
        if curve := row.curves.get(unit):
            line = styles[row.label]
            low, median, high = np.array([curve.low, curve.median, curve.high], dtype=float) / scale
            axes.fill_between(curve.spend, low, high, step="post", color=line.colour, alpha=0.13, linewidth=0)
            axes.step(curve.spend, median, where="post", color=line.colour, linestyle=(0, line.dashes))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=unit not in ("usd", "cpu_s"), steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda amount, _: _abbreviated(amount)))
    axes.set_xlabel(_UNIT_TITLES[unit])
    axes.set_ylabel(_score_title("Test score" if problem.score == "test" else "Best score", problem))
    axes.grid(axis="y")


def _draw_final_scores(axes: Axes, problem: ProblemTable, styles: dict[str, LineStyle]) -> None:
    rows, scale = problem.ranked, _scale(problem)
    for position, row in enumerate(rows):
        colour = styles[row.label].colour
        scores = [run.score / scale for run in row.runs if run.score is not None]
        # Spread out, or equal scores would hide each other.
        heights = position + np.linspace(-0.22, 0.22, len(scores) + 2)[1:-1]
        axes.plot(scores, heights, "o", color=colour, markersize=4, alpha=0.65, markeredgewidth=0)
        if row.median is not None:
            axes.vlines(row.median / scale, position - 0.33, position + 0.33, color=colour, linewidth=2)
    axes.set_yticks(range(len(rows)), [_wrapped(row.label, 20) for row in rows])
    axes.set_ylim(len(rows) - 0.5, -0.5)
    _label_scores(axes, problem)
    axes.grid(axis="x")


def _add_legend(figure: Any, problem: ProblemTable, styles: dict[str, LineStyle], columns: int) -> None:
    labels = [row.label for row in problem.ranked]
    lines = [Line2D([], [], color=styles[x].colour, linestyle=(0, styles[x].dashes)) for x in labels]
    # The space keeps a label that begins with an underscore, which matplotlib would take as hidden.
    texts = [f" {_wrapped(label, 24)}" for label in labels]
    columns = min(columns, len(labels))
    figure.legend(lines, texts, loc="outside lower center", ncols=columns, handletextpad=0.3)


def _charted_units(problem: ProblemTable) -> list[str]:
    """Picks the units to chart, the budget's first. Dollars follow tokens closely, so one is enough."""
    spend = "usd" if all(row.usd for row in problem.rows) else "tokens"
    units = dict.fromkeys([*problem.at, "calls", spend])
    return [unit for unit in units if any(unit in row.curves for row in problem.rows)]


def _height(problem: ProblemTable, *, with_legend: bool) -> float:
    lines = sum(_wrapped(row.label, 20).count("\n") + 1 for row in problem.rows)
    legend = _LINE_HEIGHT * (lines / 2 + 1)
    return max(HEIGHT + legend, 0.8 + 1.3 * _LINE_HEIGHT * lines + legend * with_legend)


def _scores_of(problem: ProblemTable) -> list[float]:
    finals = [run.score for row in problem.rows for run in row.runs]
    bands = [score for row in problem.rows for c in row.curves.values() for score in (*c.low, *c.high)]
    return [score for score in (*finals, *bands) if score is not None]


def _scale(problem: ProblemTable) -> float:
    """Returns a divisor for the scores, since matplotlib overflows near the ends of a float's range."""
    size = max(map(abs, _scores_of(problem)), default=0)
    return 1.0 if not size or 1e-100 < size < 1e100 else 10.0 ** max(math.floor(math.log10(size)), -300)


def _score_title(name: str, problem: ProblemTable) -> str:
    scaled = "" if (scale := _scale(problem)) == 1 else f" / {scale:.0e}"
    return f"{name}{scaled} ({'higher' if problem.maximize else 'lower'} is better)"


def _abbreviated(amount: float) -> str:
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if amount >= size:
            return f"{amount / size:g}{suffix}"
    return f"{amount:g}"


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width)


@contextmanager
def _style(changes: dict[Any, Any]) -> Iterator[None]:
    """Applies our style whatever the user's matplotlibrc says, and restores theirs afterwards."""
    with matplotlib.style.context(["default", _STYLE, changes]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _save(figure: Figure, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=_NO_DATE[file_format], **options)
    return file.getvalue()
