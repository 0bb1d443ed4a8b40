"""Renders a comparison for a notebook: the answer and one table, in the notebook's own style."""

from collections.abc import Iterable, Iterator
from html import escape

from autoresearch_bench.analysis.compare import AnyTable, ProblemRow, ProblemTable, Report, SuiteRow
from autoresearch_bench.core import counted, one_line
from autoresearch_bench.reports.compare import grid
from autoresearch_bench.reports.compare.tables import Cell, heading, layout
from autoresearch_bench.reports.wording import notes
from autoresearch_bench.reports.wording.answer import answer_text, opening_tables
from autoresearch_bench.reports.wording.numbers import interval_text, score_format, standing
from autoresearch_bench.reports.wording.threats import qualifications, verdict_text

_NO_MATH = "tex2jax_ignore mathjax_ignore"
"""Without these classes, Jupyter typesets whatever stands between two dollar signs."""


def render_notebook(report: Report) -> str:
    parts = []
    for table in opening_tables(report):
        parts += [_element("p", text) for text in (answer_text(table, report), *qualifications(table))]
    if len(report.problems) > 1:
        parts.append(_grid(report))
        remarks = [grid.caption(report), *grid.verdict_notes(report), *grid.score_notes(report)]
    else:
        parts += map(_ranking, report.problems)
        remarks = [f"{it.title}: {', '.join(notes.problem_facts(it))}." for it in report.problems]
    if not report.runs_compared:
        remarks.append("No run could be compared.")
    if left_out := len(report.excluded) + len(report.unreadable):
        remarks.append(f"This leaves out {counted(left_out, 'run')}.")
    parts.append(_element("small", " ".join([*remarks, "print() gives the whole report."])))
    return f'<div class="{_NO_MATH}">{"".join(parts)}</div>'


def _ranking(table: ProblemTable) -> str:
    lines, leaders = layout(table), grid.leaders(table)

    def cells(line: dict[str, Cell]) -> Iterator[str]:
        for name, cell in line.items():
            yield _cell(
                cell.value, cell.detail, is_bold=name == "median" and line["strategy"].value in leaders
            )

    return _table(map(heading, lines[0]), map(cells, lines))


def _grid(report: Report) -> str:
    labels, blocks = grid.strategies(report), grid.blocks(report)

    def cells(table: AnyTable) -> Iterator[str]:
        is_minimised = isinstance(table, ProblemTable) and not table.maximize
        facts = [table.model if blocks[1:] else "", "lower is better" * is_minimised]
        yield _cell(grid.row_title(table, report), *filter(None, facts))
        rows = grid.rows_by_label(table)
        yield from (_entry(rows[label], table) if label in rows else _cell("-") for label in labels)

    return _table(["Problem", *labels], (cells(table) for block in blocks for table in block.tables))


def _entry(row: ProblemRow | SuiteRow, table: AnyTable) -> str:
    show, spread = score_format(table), ""
    if isinstance(row, SuiteRow):
        spread = interval_text(row.iqm_interval, show)
    elif isinstance(table, ProblemTable) and (width := grid.spread(row, table)) is not None:
        spread = f"({show(width)})"
    value = "no score" if standing(row) is None else show(standing(row))
    return _cell(value, spread, verdict_text(row), is_bold=row.label in grid.leaders(table))


def _table(headings: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    head = "".join(_element("th", text) for text in headings)
    body = "".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"


def _cell(value: str, *details: str, is_bold: bool = False) -> str:
    below = "".join(f"<br>{_element('small', detail)}" for detail in details if detail)
    return f"<td>{_element('b' if is_bold else 'span', value)}{below}</td>"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(one_line(text))}</{tag}>"
