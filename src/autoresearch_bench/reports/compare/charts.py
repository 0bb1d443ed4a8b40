"""Draws a problem's charts, for the page and for a paper. Importing matplotlib takes a second."""

from __future__ import annotations

import io
import math
import textwrap
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, MaxNLocator

from autoresearch_bench.analysis.compare.report import Node, ranked
from autoresearch_bench.core.terminal import one_line
from autoresearch_bench.reports.compare.line_styles import LineStyle, line_styles_of
from autoresearch_bench.reports.wording import notes as wording

WIDTH, HEIGHT = 4.2, 2.7
"""Of one chart, in inches, without its legend."""
_LINE_HEIGHT = 0.17
_GREY = "#8a93a0"

_UNIT_TITLES = {
    "calls": "Model calls",
    "tokens": "Tokens",
    "usd": "Dollars",
    "evaluations": "Evaluations",
    "cpu_s": "CPU seconds",
}
_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial", "sans-serif"],
    "text.parse_math": False,  # A user's label may hold dollar signs.
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": _GREY,
    "axes.titlesize": 9.5,
    "axes.formatter.useoffset": False,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "xtick.labelcolor": "black",
    "ytick.labelcolor": "black",
    "grid.color": _GREY,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, Type 3.
    "svg.hashsalt": "fixed",  # Otherwise ids are random, and the same input gives other bytes.
}
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def page_charts(problem: Node, document: Node) -> list[tuple[str, str]]:
    """Each chart's caption and its SVG element, whose text stays text so that the page can colour it."""
    if not _scores_of(problem):
        return []
    styles, charts = line_styles_of(document), []
    with _style({"svg.fonttype": "none"}):
        for unit in [None, *_charted_units(problem)]:  # None stands for the chart of final scores.
            figure = Figure(figsize=(WIDTH, _height(problem, with_legend=bool(unit))), layout="constrained")
            if unit:
                _draw_curves(figure.subplots(), problem, styles, unit)
                _add_legend(figure, problem, styles, columns=2)
                caption = (
                    f"Best so far by {_UNIT_TITLES[unit].lower()}: the median, and the middle half of seeds"
                )
            else:
                _draw_final_scores(figure.subplots(), problem, styles)
                caption = "Final scores: a dot for each seed, and a bar at the median"
            svg = _saved(figure, "svg", transparent=True).decode()
            charts.append((caption, svg[svg.index("<svg") :]))
    return charts


def paper_figure(document: Node, file_format: str) -> bytes:
    """A row for each problem: the curves against the budget's unit, and the final scores."""
    styles, problems = line_styles_of(document), document["problems"]
    heights = [_height(problem, with_legend=True) + 0.3 for problem in problems]
    with _style({}):
        figure = Figure(figsize=(2 * WIDTH, sum(heights)), layout="constrained")
        rows = figure.subfigures(len(problems), squeeze=False, height_ratios=heights)[:, 0]
        for row, problem in zip(rows, problems, strict=True):
            model = f" ({problem['model']})" if problem["model"] else ""
            row.suptitle(_wrapped(f"{problem['title']}{model}", 100), fontweight="bold", fontsize=10)
            curves, finals = row.subplots(1, 2)
            _draw_curves(curves, problem, styles, next(iter(problem["at"])))
            _draw_final_scores(finals, problem, styles)
            curves.set_title("Median and middle half of seeds")
            finals.set_title("Each seed, and the median")
            _add_legend(row, problem, styles, columns=4)
        return _saved(figure, file_format, dpi=200)


def _draw_curves(axes: Axes, problem: Node, styles: dict[str, LineStyle], unit: str) -> None:
    scale = _scale(problem)
    for group in reversed(ranked(problem)):
        if curve := group["curves"].get(unit):
            line = styles[group["label"]]
            low, median, high = (
                np.array(curve[key], dtype=float) / scale for key in ("low", "median", "high")
            )
            axes.fill_between(
                curve["spend"], low, high, step="post", color=line.colour, alpha=0.13, linewidth=0
            )
            axes.step(curve["spend"], median, where="post", color=line.colour, linestyle=line.linestyle)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=unit not in ("usd", "cpu_s"), steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda amount, _: _abbreviated(amount)))
    axes.set_xlabel(_UNIT_TITLES[unit])
    axes.set_ylabel(_score_title("Test score" if problem["score"] == "test" else "Best score", problem))
    axes.grid(axis="y")


def _draw_final_scores(axes: Axes, problem: Node, styles: dict[str, LineStyle]) -> None:
    groups, scale = ranked(problem), _scale(problem)
    for place, group in enumerate(groups):
        colour = styles[group["label"]].colour
        scores = [run["score"] / scale for run in group["runs"] if run["score"] is not None]
        # Spread out, or equal scores would hide each other.
        heights = place + np.linspace(-0.22, 0.22, len(scores) + 2)[1:-1]
        axes.plot(scores, heights, "o", color=colour, markersize=4, alpha=0.65, markeredgewidth=0)
        if group["median"] is not None:
            axes.vlines(group["median"] / scale, place - 0.33, place + 0.33, color=colour, linewidth=2)
    axes.set_yticks(range(len(groups)), [_wrapped(group["label"], 20) for group in groups])
    axes.set_ylim(len(groups) - 0.5, -0.5)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    name = wording.SCORE_NAMES[problem["score"]]
    axes.set_xlabel(_score_title(name.capitalize(), problem))
    axes.grid(axis="x")


def _add_legend(figure: Any, problem: Node, styles: dict[str, LineStyle], columns: int) -> None:
    labels = [group["label"] for group in ranked(problem)]
    lines: list[Artist] = [
        Line2D([], [], color=styles[x].colour, linestyle=styles[x].linestyle) for x in labels
    ]
    # The space keeps a label that begins with an underscore, which matplotlib would take as hidden.
    texts = [f" {_wrapped(label, 24)}" for label in labels]
    figure.legend(
        lines, texts, loc="outside lower center", ncols=min(columns, len(labels)), handletextpad=0.3
    )


def _charted_units(problem: Node) -> list[str]:
    """The budget's own first. Dollars follow tokens so closely that one of the two is enough."""
    spend = "usd" if all(group["usd"] for group in problem["groups"]) else "tokens"
    units = dict.fromkeys([*problem["at"], "calls", spend])
    return [unit for unit in units if any(unit in group["curves"] for group in problem["groups"])]


def _height(problem: Node, *, with_legend: bool) -> float:
    lines = sum(_wrapped(group["label"], 20).count("\n") + 1 for group in problem["groups"])
    legend = _LINE_HEIGHT * (lines / 2 + 1)
    return max(HEIGHT + legend, 0.8 + 1.3 * _LINE_HEIGHT * lines + legend * with_legend)


def _scores_of(problem: Node) -> list[float]:
    def of_group(group: Node) -> Iterable[float | None]:
        yield from (run["score"] for run in group["runs"])
        yield from (score for c in group["curves"].values() for key in ("low", "high") for score in c[key])

    return [score for group in problem["groups"] for score in of_group(group) if score is not None]


def _scale(problem: Node) -> float:
    """What scores are divided by: matplotlib overflows near the ends of a float's range."""
    size = max(map(abs, _scores_of(problem)), default=0)
    return 1.0 if not size or 1e-100 < size < 1e100 else 10.0 ** max(math.floor(math.log10(size)), -300)


def _score_title(name: str, problem: Node) -> str:
    scaled = "" if (scale := _scale(problem)) == 1 else f" / {scale:.0e}"
    return f"{name}{scaled} ({'higher' if problem['maximize'] else 'lower'} is better)"


def _abbreviated(amount: float) -> str:
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if amount >= size:
            return f"{amount / size:g}{suffix}"
    return f"{amount:g}"


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(one_line(text), width)


@contextmanager
def _style(changes: dict[Any, Any]) -> Iterator[None]:
    """The same look whatever the user's matplotlibrc says, which is left as it was."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE | changes)
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _saved(figure: Figure, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=_NO_DATE[file_format], **options)
    return file.getvalue()
