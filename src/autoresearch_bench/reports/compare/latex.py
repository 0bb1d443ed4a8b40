"""The comparison as LaTeX tables, for `\\input`. They need no package."""

from __future__ import annotations

import re
from collections.abc import Iterator

from autoresearch_bench.analysis.compare.report import Node, is_across, ranked
from autoresearch_bench.core.terminal import one_line
from autoresearch_bench.reports.compare.tables import EMPTY, MEANINGS, Cell, grid_of, heading
from autoresearch_bench.reports.wording import notes as wording, stopping as rule_wording

COLUMNS = (
    "strategy",
    "seeds",
    "runs",
    "median",
    "gap",
    "interquartile mean",
    "lead over baseline",
    "p",
    "verdict",
)
"""As many as fit a page's width."""
_LONG_LABEL = 22

_ESCAPES = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    "`": r"\textasciigrave{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_NOT_IN_THE_FONT = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")


def render_latex(document: Node) -> str:
    tables = [*document["across_problems"], *document["problems"]]
    return "".join(f"{line}\n" for table in tables for line in _table(table, document))


def escape(text: str) -> str:
    """A letter that pdfLaTeX's default font lacks would stop it, so it is written as its code point."""
    text = _NOT_IN_THE_FONT.sub(lambda match: f"(U+{ord(match[0]):04X})", one_line(text))
    text = "".join(_ESCAPES.get(char, char) for char in text)
    # A doubled hyphen or apostrophe would form a ligature.
    text = re.sub(r"([-'])(?=\1)", r"\1{}", text)
    # The `\\` of the row above would take a bracket or a star as its argument.
    return re.sub(r"^[\[*]", r"{}\g<0>", text)


def _table(table: Node, document: Node) -> Iterator[str]:
    grid = grid_of(table)
    columns = [name for name in COLUMNS if name in grid.columns]
    is_wide = any(len(row["strategy"].value) > _LONG_LABEL for row in grid.rows)
    # A long label wraps in a column of fixed width.
    first, label_style = (r"p{0.24\linewidth}", r"\raggedright ") if is_wide else ("l", "")
    alignments = first + "".join("l" if name == "verdict" else "r" for name in columns[1:])
    yield r"\begin{table}[htbp]"
    yield r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{escape(_caption(table))}}}\smallskip"
    yield rf"\begin{{tabular}}{{{alignments}}}"
    yield r"\hline"
    yield " & ".join("$p$" if name == "p" else heading(name) for name in columns) + r" \\ \hline"
    for row in grid.rows:
        cells = [_cell(name, row[name]) for name in columns]
        yield label_style + " & ".join(cells) + r" \\"
    yield r"\hline"
    yield r"\end{tabular}"
    yield rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {escape(' '.join(_notes(table, document)))}}}"
    yield r"\end{table}"


def _cell(column: str, cell: Cell) -> str:
    if column == "strategy":
        return escape(cell.value)
    if cell.value == EMPTY:
        return "--"
    if column == "verdict":
        return "n.s." if cell.value == "not distinguishable" else cell.value
    value, aside = (text.replace("-", "$-$").replace("<", "$<$") for text in (cell.value, cell.aside))
    return rf"{value} {{\scriptsize {aside}}}" if aside else value


def _caption(table: Node) -> str:
    if is_across(table):
        model = f", {table['model']}" if table["model"] else ""
        return f"Across {', '.join(table['problems'])}{model}. {table['normalisation']}"
    kind = wording.SCORE_NAMES[table["score"]].capitalize()
    gap = f" The gap is {MEANINGS['gap']}." if "gap" in grid_of(table).columns else ""
    return f"{kind}s on {table['title']}: {', '.join(wording.problem_facts(table))}.{gap}"


def _notes(table: Node, document: Node) -> Iterator[str]:
    """What the cells have no room for. It grows with the rows, and LaTeX stops at a very long caption."""
    tests = [(group["label"], versus) for group in ranked(table) for versus in group["versus"]]
    yield "Brackets hold 95% intervals."
    if tests:
        yield f"A positive lead is better. {wording.test_text(document)} n.s.: not distinguishable."
    # With several baselines a row's own is not evident.
    if len({versus["baseline"] for _, versus in tests}) > 1:
        pairs = (f"{label} is set against {versus['baseline']}" for label, versus in tests)
        yield f"In order, {'; '.join(pairs)}."
    for label, versus in tests:
        if caveats := ", ".join(wording.caveats(versus)):
            yield f"{label} against {versus['baseline']}: {caveats}."
    if not is_across(table):
        for group in ranked(table):
            yield from wording.about_departures(group)
    if stops := rule_wording.stops_text(table, document):
        yield stops
