"""The marks, axes and style that the page's charts and the paper's figure share."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle
from typing import Any, Literal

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
from autoresearch_bench.reports.wording.threats import verdict_text
from autoresearch_bench.reports.wording.wrapping import wrap

UNIT_TITLES = {
    "calls": "Model calls",
    "tokens": "Tokens",
    "usd": "Dollars",
    "evaluations": "Evaluations",
    "cpu_s": "CPU seconds",
}

# Of middling lightness, so that they show on white and on a dark page.
_COLOURS = ("#2f7fe0", "#e07b00", "#12a37c", "#cc4fa3", "#8667e0", "#dc4c3a", "#1aa3c4", "#9c8b1c")
_BASELINE_COLOUR = "#7d8794"
# Seven against eight colours, so that no two of 56 are alike, and neighbours differ in print as well.
_DASHES = ((), (5, 1.5), (1.2, 1.2), (5, 1.2, 1.2, 1.2), (8, 2), (3, 3), (3, 1, 1, 1, 1, 1))
_MARK_LINES = 1.2
"""The height of a row's marks in a ranking, in lines of text."""
_STYLE = "autoresearch_bench.reports.compare.charts"
"""How matplotlib names `charts.mplstyle`, which lies beside this file."""
_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_NO_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


@dataclass(frozen=True)
class LineStyle:
    colour: str
    dashes: tuple[float, ...]


Styles = dict[str, LineStyle]
_Place = Literal["outside upper center", "outside lower center"]


def line_styles(report: Report, also: Mapping[str, bool] | None = None) -> Styles:
    """Gives each label a colour and dashes, which it keeps on every problem. Baselines come first.

    `also` has further labels, with whether each is a baseline.
    """
    rows = [(row.label, row.is_baseline) for problem in report.problems for row in problem.rows]
    rows += (also or {}).items()
    baselines = sorted({label for label, is_baseline in rows if is_baseline})
    styles = {name: LineStyle(_BASELINE_COLOUR, dashes) for name, dashes in zip(baselines, cycle(_DASHES))}
    for n, name in enumerate(sorted({label for label, _ in rows} - set(baselines))):
        styles[name] = LineStyle(_COLOURS[n % len(_COLOURS)], _DASHES[(n + 1) % len(_DASHES)])
    return styles


def draw_curves(axes: Axes, problem: ProblemTable, styles: Styles, unit: str) -> None:
    scale = scale_of(problem)
    for row in reversed(problem.ranked):
        if curve := row.curves.get(unit):
            line = styles[row.label]
            low, median, high = np.array([curve.low, curve.median, curve.high], dtype=float) / scale
            axes.fill_between(curve.spend, low, high, step="post", color=line.colour, alpha=0.13, linewidth=0)
            axes.step(curve.spend, median, where="post", color=line.colour, linestyle=(0, line.dashes))
            axes.plot(curve.spend[-1:], median[-1:], ".", color=line.colour, markersize=4)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=unit not in ("usd", "cpu_s"), steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda amount, _: _abbreviated(amount)))
    axes.set_xlabel(UNIT_TITLES[unit])
    axes.grid(axis="y")


def ranking_labels(table: AnyTable) -> list[str]:
    """Returns each row's name, figure and verdict, best first."""
    show, labels = score_format(table), []
    for row in table.ranked:
        score = "no score" if standing(row) is None else show(standing(row))
        labels.append(", ".join(filter(None, [f"{row.label}: {score}", verdict_text(row)])))
    return labels


def ranking_lines(labels: Sequence[str]) -> float:
    """Returns the height of a ranking with these wrapped labels, in lines of text."""
    return sum(label.count("\n") + 1 + _MARK_LINES for label in labels)


def draw_ranking(axes: Axes, table: AnyTable, styles: Styles, labels: Sequence[str]) -> None:
    """Draws each row's figure and interval under its label, so that a long name takes no width."""
    scale = scale_of(table) if isinstance(table, ProblemTable) else 1
    size = matplotlib.rcParams["font.size"]
    depth = 0.0  # In lines of text, from the top.
    rows: Sequence[ProblemRow | SuiteRow] = table.ranked
    for row, label in zip(rows, labels, strict=True):
        colour = styles[row.label].colour
        axes.text(0, depth, label, transform=axes.get_yaxis_transform(), va="top", in_layout=False)
        depth += ranking_lines([label])
        at = depth - 0.65 * _MARK_LINES
        axes.axhline(at, color=colour, linewidth=0.8, alpha=0.3)
        if isinstance(row, ProblemRow):
            scores = [run.score / scale for run in row.runs if run.score is not None]
            heights = at + np.linspace(-0.3, 0.3, len(scores) + 2)[1:-1]
            axes.plot(scores, heights, "o", color=colour, markersize=0.4 * size, alpha=0.5, markeredgewidth=0)
        if interval := standing_interval(row):
            axes.plot(np.array(interval, dtype=float) / scale, [at, at], color=colour, linewidth=0.2 * size)
        if (score := standing(row)) is not None:
            axes.plot(score / scale, at, "D", color=colour, markersize=0.55 * size, clip_on=False)
    axes.set(ylim=(depth, -0.4), yticks=[])
    axes.spines["left"].set_visible(False)
    if isinstance(table, SuiteTable):
        axes.set(xlim=(0, 1), xlabel="Average score (0 is the worst seen, 1 the best)")
    else:
        label_scores(axes, table)
    axes.grid(axis="x")


def label_scores(axes: Axes, problem: ProblemTable) -> None:
    """Titles a horizontal axis of scores, and gives it fewer ticks where each needs many digits."""
    low, high = axes.get_xlim()
    is_narrow = high - low < 1e-4 * max(abs(low), abs(high))
    axes.xaxis.set_major_locator(MaxNLocator(2 if is_narrow else 4))
    axes.set_xlabel(score_title(SCORE_NAMES[problem.score].capitalize(), problem))


def add_legend(figure: Figure, entries: Sequence[tuple[str, LineStyle]], place: _Place, columns: int) -> None:
    lines = [Line2D([], [], color=line.colour, linestyle=(0, line.dashes)) for _, line in entries]
    # The space keeps a label that begins with an underscore, which matplotlib would take as hidden.
    texts = [" " + text.replace("\n", "\n ") for text, _ in entries]
    figure.legend(lines, texts, loc=place, ncols=min(columns, len(entries)), handletextpad=0.3)


def scores_of(problem: ProblemTable) -> list[float]:
    finals = [run.score for row in problem.rows for run in row.runs]
    bands = [score for row in problem.rows for c in row.curves.values() for score in (*c.low, *c.high)]
    return [score for score in (*finals, *bands) if score is not None]


def scale_of(problem: ProblemTable) -> float:
    """Returns a divisor for scores that are too large or small for an axis, or for matplotlib's sums."""
    return 10.0 ** _exponent(problem)


def scale_text(problem: ProblemTable) -> str:
    raised = str(exponent := _exponent(problem)).translate(_SUPERSCRIPTS)
    return f" (\N{MULTIPLICATION SIGN}10{raised})" if exponent else ""


def _exponent(problem: ProblemTable) -> int:
    size = max(map(abs, scores_of(problem)), default=0)
    return 0 if not size or 1e-4 < size < 1e6 else max(math.floor(math.log10(size)), -300)


def score_title(name: str, problem: ProblemTable) -> str:
    return f"{name}{scale_text(problem)} ({'higher' if problem.maximize else 'lower'} is better)"


def wrapped(text: str, width: int) -> str:
    return "\n".join(wrap(one_line(text), width))


@contextmanager
def style(changes: dict[Any, Any]) -> Iterator[None]:
    """Applies our style whatever the user's matplotlibrc says, and restores theirs afterwards."""
    with matplotlib.style.context(["default", _STYLE, changes]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def save(figure: Figure, file_format: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=file_format, metadata=_NO_DATE[file_format], **options)
    return file.getvalue()


def _abbreviated(amount: float) -> str:
    for size, suffix in (1e9, "B"), (1e6, "M"), (1e3, "k"):
        if amount >= size:
            return f"{amount / size:g}{suffix}"
    return f"{amount:g}"
