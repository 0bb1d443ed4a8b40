"""Draws a paper's figure: a grid with each problem's curves, a panel that sums them up, and one legend."""

import math
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import MaxNLocator

from autoresearch_bench.analysis.compare import AnyTable, ProblemTable, Report
from autoresearch_bench.reports.compare import drawing, grid
from autoresearch_bench.reports.wording.stopping import stopping_cautions
from autoresearch_bench.reports.wording.threats import threats_in_brief

WIDTH = 6.5
"""In inches, which is about that of a paper's text."""
MAX_COLUMNS = 4
_LINE_HEIGHT, _CHARACTERS_PER_INCH = 0.115, 17.5
_STYLE = {
    "font.size": 7,
    "axes.titlesize": 7,
    "axes.titlepad": 3,
    "axes.labelpad": 2,
    "lines.linewidth": 1.1,
    "xtick.labelsize": 6.5,
    "ytick.labelsize": 6.5,
    "xtick.major.size": 2,
    "ytick.major.size": 2,
    "xtick.major.pad": 1.5,
    "ytick.major.pad": 1.5,
    "legend.handlelength": 3,
}
_KEY = "Curves: the median of the runs, and a band with their middle half. ↑ higher is better, ↓ lower."
_SCORE_NOTES = {
    "test": "Test: the best program so far, scored on the held-out test.",
    "recheck": "Some verdicts go by a second evaluation of the winners, which the curves do not show.",
}


@dataclass(frozen=True)
class _Layout:
    """The panels of one block. The summary takes what the problems leave of the last row, or a row."""

    block: grid.Block

    @property
    def summary(self) -> AnyTable | None:
        """The result across the problems, or the final scores of a single one."""
        return self.block.suite if self.block.problems[1:] else self.block.problems[0]

    @property
    def columns(self) -> int:
        count = len(self.block.problems)
        return {1: 2, 2: 4 if self.summary else 2, 3: 3}.get(count, MAX_COLUMNS)

    @property
    def summary_column(self) -> int:
        taken = len(self.block.problems) % self.columns
        return taken if taken <= self.columns / 2 else 0

    @property
    def summary_width(self) -> float:
        return WIDTH * (1 - self.summary_column / self.columns)


class PaperFigure:
    """The figure of one report."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._blocks, self._styles = grid.blocks(report), drawing.line_styles(report)
        self._tables = [table for block in self._blocks for table in block.tables]
        # A reader takes the order of the curves for a verdict, so a footnote names what qualifies that.
        self._footnotes = list(dict.fromkeys(filter(None, map(threats_in_brief, self._tables))))

    def save(self, file_format: str) -> bytes:
        legend = [(_wrapped(label, 1.6), line) for label, line in self._styles.items()]
        widths = [max(map(len, name.splitlines())) / _CHARACTERS_PER_INCH + 0.55 for name, _ in legend]
        legend_rows = 1 if sum(widths) < WIDTH else math.ceil(len(legend) / int(WIDTH / max(widths)))
        legend_lines = legend_rows * max(name.count("\n") + 1.4 for name, _ in legend)
        notes = "\n".join(_wrapped(text, WIDTH * 7 / 6 + 0.4) for text in self._notes())
        layouts = list(map(_Layout, self._blocks))
        heights = [sum(self._row_heights(layout)) + 0.2 * bool(layouts[1:]) for layout in layouts]
        height = sum(heights) + _LINE_HEIGHT * (legend_lines + notes.count("\n") + 2)
        with drawing.style(_STYLE):
            figure = Figure(figsize=(WIDTH, height), layout=ConstrainedLayoutEngine(w_pad=0.06))
            parts = figure.subfigures(len(heights), squeeze=False, height_ratios=heights)[:, 0]
            for part, layout in zip(parts, layouts, strict=True):
                self._draw_block(part, layout)
            figure.align_ylabels()
            drawing.add_legend(figure, legend, "outside upper center", math.ceil(len(legend) / legend_rows))
            figure.supxlabel(notes, x=0.007, ha="left", ma="left", fontsize=6)
            return drawing.save(figure, file_format, dpi=300)

    def _notes(self) -> list[str]:
        cautions = (text for table in self._tables for text in stopping_cautions(table, self._report))
        footnotes = (f"[{number}] {text}" for number, text in enumerate(self._footnotes, 1))
        key = [_KEY, *grid.suite_notes(self._report)]
        kinds = {problem.score for problem in self._report.problems}
        key += (note for kind, note in _SCORE_NOTES.items() if kind in kinds)
        if any(not block.problems[1:] for block in self._blocks):
            key.append("Final scores: each run, and the median with any 95% interval.")
        if self._report.comparisons:
            key.append("Verdicts are against the baseline.")
        return [" ".join(key), *footnotes, *dict.fromkeys(cautions)]

    def _row_heights(self, layout: _Layout) -> list[float]:
        """Returns the height of each row of panels, in inches."""
        count = math.ceil(len(layout.block.problems) / layout.columns)
        heights = [1.9 if layout.columns < 3 else 1.5 if count < 4 else 1.12] * count
        if summary := layout.summary:
            needed = 0.62 + _LINE_HEIGHT * drawing.ranking_lines(self._labels(summary, layout))
            heights.append(max(needed, heights.pop()) if layout.summary_column else needed)
        return heights

    def _draw_block(self, part: SubFigure, layout: _Layout) -> None:
        block, columns, heights = layout.block, layout.columns, self._row_heights(layout)
        # The ratios are those of the axes, without the titles and ticks around them.
        cells = part.add_gridspec(len(heights), columns, height_ratios=[height - 0.4 for height in heights])
        if self._blocks[1:]:
            part.suptitle(_wrapped(f"With {block.model or 'each model'}", WIDTH - 1), fontweight="bold")
        units = [next(iter(problem.at)) for problem in block.problems]
        for position, (problem, unit) in enumerate(zip(block.problems, units, strict=True)):
            axes = part.add_subplot(cells[position])
            drawing.draw_curves(axes, problem, self._styles, unit)
            axes.yaxis.set_major_locator(MaxNLocator(4, min_n_ticks=3, steps=[1, 2, 5, 10]))
            axes.set_ylabel("" if position % columns else "Score")
            if position + columns < len(units) and len(set(units)) == 1:
                axes.set_xlabel("")
            self._set_title(axes, problem, _panel_name(problem), WIDTH / columns - 0.2)
        if summary := layout.summary:
            axes = part.add_subplot(cells[-1, layout.summary_column :])
            drawing.draw_ranking(axes, summary, self._styles, self._labels(summary, layout))
            name = grid.row_title(summary, self._report) if block.problems[1:] else "Final scores"
            self._set_title(axes, summary, name, layout.summary_width)

    def _labels(self, summary: AnyTable, layout: _Layout) -> list[str]:
        return [_wrapped(text, layout.summary_width - 0.4) for text in drawing.ranking_labels(summary)]

    def _set_title(self, axes: Axes, table: AnyTable, name: str, inches: float) -> None:
        threats = threats_in_brief(table)
        footnote = f" [{self._footnotes.index(threats) + 1}]" if threats else ""
        axes.set_title(_wrapped(name + footnote, inches))


def _wrapped(text: str, inches: float) -> str:
    return drawing.wrapped(text, int(inches * _CHARACTERS_PER_INCH))


def _panel_name(problem: ProblemTable) -> str:
    test = " (test)" if problem.score == "test" else ""
    return f"{'↑' if problem.maximize else '↓'} {problem.title}{test}{drawing.scale_text(problem)}"
