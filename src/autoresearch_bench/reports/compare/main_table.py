"""Renders a paper's main table in LaTeX: problems by strategies, and a last line across problems."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from autoresearch_bench.analysis.compare import AnyTable, Report, Row, SuiteTable
from autoresearch_bench.reports.compare import grid, tex
from autoresearch_bench.reports.compare.notation import Figures, Unit, notations
from autoresearch_bench.reports.compare.tex import Lines, Text

MAX_COLUMNS = 6
"""Of strategies. More continue in a further table, as do lines beyond a page."""
_TITLE_WIDTH, _MAX_CELL_WIDTH, _ROW_GAP, _CAPTION_HEIGHT = 62, 110, 1.5, 44
"""In points."""
_RULE = rf"\hline\noalign{{\vskip{_ROW_GAP}pt}}"
_MARKUP = re.compile(r"\\[a-z]+|[${}^]")

_MARKS = {"better": "+", "worse": "-", "not distinguishable": r"\sim", "withheld": "?"}
_QUALIFIERS = {"a": "accepted", "e": "exploratory"}


class _Size(NamedTuple):
    """A font's command, and the measures that go with it, in points."""

    command: str
    em: float
    line_height: float
    column_gap: float


_ROOMY, _DENSE = _Size(r"\footnotesize", 8, 9.5, 8), _Size(r"\scriptsize", 7, 8, 4)


class _Entry(NamedTuple):
    value: Lines
    detail: Text
    """The spread and the verdict."""

    @property
    def flat(self) -> Text:
        return sum([*self.value, self.detail], Text())


class _Line(NamedTuple):
    table: AnyTable
    unit: Unit
    entries: list[_Entry]


def render_main_table(report: Report) -> Iterator[str]:
    """Yields the table's source, by lines."""
    labels = list(grid.strategies(report))
    count = math.ceil(len(labels) / math.ceil(len(labels) / MAX_COLUMNS))
    size = _DENSE if count > 4 or len(report.problems) > 12 else _ROOMY
    style = rf"{size.command}\setlength{{\tabcolsep}}{{{size.column_gap / 2:g}pt}}"
    note = " ".join([*_key(report), tex.paragraph(" ".join(_notes(report)))])
    note_height = size.line_height * math.ceil(0.53 * size.em * len(_MARKUP.sub("", note)) / tex.PAGE_WIDTH)
    caption = grid.caption(report)
    for start in range(0, len(labels), count):
        shown = labels[start : start + count]
        header, *groups = _row_groups(report, shown, size)
        for rows in _pages(header, groups, size, tex.PAGE_HEIGHT - _CAPTION_HEIGHT - note_height):
            yield from tex.floating_table(caption, style, f"@{{}}l{'c' * len(shown)}@{{}}", rows, note)
            caption = "The table before, continued."


def _pages(header: list[str], groups: list[list[str]], size: _Size, room: float) -> list[list[str]]:
    """Deals the groups of rows onto pages, each with the header."""

    def height(rows: list[str]) -> float:
        return size.line_height * len(rows) + _ROW_GAP

    pages, left = list[list[str]](), 0.0
    for group in groups:
        if height(group) > left:
            pages.append([*header])
            left = room - height(header)
        pages[-1] += group
        left -= height(group)
    return pages


def _row_groups(report: Report, labels: list[str], size: _Size) -> Iterator[list[str]]:
    """Yields the `tabular`'s rows for the header, and then for each line of the grid."""
    page, gap = tex.PAGE_WIDTH / size.em, size.column_gap / size.em
    width = min((tex.PAGE_WIDTH - _TITLE_WIDTH) / len(labels), _MAX_CELL_WIDTH) / size.em - gap
    blocks, is_baseline = grid.blocks(report), grid.strategies(report)
    lines = [[_line(table, labels, width) for table in block.tables] for block in blocks]
    entries = [line.entries for of_block in lines for line in of_block]
    is_flat = all(entry.flat.width <= width for of_line in entries for entry in of_line)

    def cells(entries: list[_Entry]) -> list[Lines]:
        return [[entry.flat] if is_flat else [*entry.value, entry.detail] for entry in entries]

    header = [tex.wrapped(label + " (baseline)" * is_baseline[label], width) for label in labels]
    columns = zip(header, *map(cells, entries), strict=True)
    title_width = page - sum(tex.column_width(column) + gap for column in columns)
    yield tex.table_row([[tex.words("Problem")], *header], f" {_RULE}")
    for block, of_block in zip(blocks, lines, strict=True):
        names = tex.wrapped(f"With {block.model or 'each model'}", page - gap) if blocks[1:] else []
        above = [rf"\multicolumn{{{len(labels) + 1}}}{{@{{}}l}}{{\itshape {it.source}}} \\" for it in names]
        for line in of_block:
            title = _title(line, grid.row_title(line.table, report), title_width)
            first, *rest = [*above, *tex.table_row([title, *cells(line.entries)], f"[{_ROW_GAP}pt]")]
            has_rule = isinstance(line.table, SuiteTable) or (above and block is not blocks[0])
            yield [f"{_RULE} {first}" if has_rule else first, *rest]
            above = []


def _title(line: _Line, name: str, width: float) -> Lines:
    lines = tex.wrapped(name, width)
    if isinstance(line.table, SuiteTable):
        return lines
    for piece in Text(r"$\uparrow$" if line.table.maximize else r"$\downarrow$", 0.6), _unit_label(line.unit):
        lines[-1:] = [lines[-1] + piece] if (lines[-1] + piece).width <= width else [lines[-1], piece]
    return lines


def _unit_label(unit: Unit) -> Text:
    factor = rf"{{\times}}10^{{{unit.exponent}}}" if unit.exponent else ""
    offset = f"{unit.offset.normalize():+f}" if unit.offset else ""
    width = 1 + 4 * bool(factor) + tex.figure(offset).width
    return Text(f"(${factor}{{{offset}}}$)", width) if factor or offset else Text()


def _line(table: AnyTable, labels: list[str], width: float) -> _Line:
    """Sets a table's figures in the plainest notation that takes the fewest lines."""
    lines = (
        _Line(table, unit, [_entry(table, it, figures, width) for it in labels])
        for unit, figures in notations(table)
    )
    return min(lines, key=lambda line: max(len(entry.value) for entry in line.entries))


def _entry(table: AnyTable, label: str, figures: Figures, width: float) -> _Entry:
    if (row := grid.rows_by_label(table).get(label)) is None:
        return _Entry([tex.NOTHING], Text())
    number, spread = figures.get(label, ("no score", ""))
    value, marks = _number(number, width, is_bold=label in grid.leaders(table)), _marks(row)
    if (detail := tex.figure(spread) + marks).width <= width:
        return _Entry(value, detail)
    return _Entry([*value, *_number(spread, width, is_bold=False)], marks)


def _number(text: str, width: float, *, is_bold: bool) -> Lines:
    """Sets a number, over several lines if it is too wide."""
    line = tex.figure(text).bold() if is_bold else tex.figure(text)
    if line.width <= width:
        return [line]
    middle = len(text) // 2
    return [*_number(text[:middle], width, is_bold=is_bold), *_number(text[middle:], width, is_bold=is_bold)]


def _marks(row: Row) -> Text:
    marks = Text()
    for versus in row.versus:
        letters = grid.qualifiers(versus)
        raised = rf"^\mathrm{{{letters}}}" if letters else ""
        marks += Text(f"${{{_MARKS[versus.verdict]}}}{raised}$", 0.9 + 0.55 * len(letters))
    return marks


def _key(report: Report) -> Iterator[str]:
    """Explains the table's signs, in LaTeX."""
    yield r"$\uparrow$~higher is better, $\downarrow$~lower. Bold: the line's best, which is no verdict."
    if tests := grid.comparisons(report):
        verdicts, letters = {versus.verdict for versus in tests}, "".join(map(grid.qualifiers, tests))
        marks = [f"${mark}$~{verdict}" for verdict, mark in _MARKS.items() if verdict in verdicts]
        marks += [rf"$^\mathrm{{{it}}}$~{meaning}" for it, meaning in _QUALIFIERS.items() if it in letters]
        baseline = "the baseline" if len({it.baseline for it in tests}) == 1 else "the nearest baselines"
        test = tex.escape(f"a rank test at {report.level:.0%} with Holm's correction")
        yield f"Against {baseline}, by {test}: {', '.join(marks)}."


def _notes(report: Report) -> Iterator[str]:
    yield from (text.replace("`", "") for text in grid.verdict_notes(report))
    if min(len(problem.rows) for problem in report.problems) < len(grid.strategies(report)):
        yield "A dash: runs are missing."
    yield from grid.score_notes(report)
