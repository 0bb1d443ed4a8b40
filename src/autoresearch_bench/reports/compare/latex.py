"""Renders a comparison as LaTeX tables, for `\\input`. They need no package."""

import re
from collections.abc import Iterator

from autoresearch_bench.analysis.compare import AnyTable, ProblemTable, Report, SuiteTable
from autoresearch_bench.core import one_line
from autoresearch_bench.reports.compare.tables import EMPTY, MEANINGS, Cell, heading, layout
from autoresearch_bench.reports.wording import notes
from autoresearch_bench.reports.wording.numbers import SCORE_NAMES
from autoresearch_bench.reports.wording.stopping import stop_text, stopping_cautions
from autoresearch_bench.reports.wording.threats import accepted_text, merit_sentences, qualifications_to_share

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
_MARK = r"$^\dagger$"
"""Leads from a verdict to its threats, which open the note."""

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


def render_latex(report: Report) -> str:
    tables: list[AnyTable] = [*report.across_problems, *report.problems]
    return "".join(f"{line}\n" for table in tables for line in _table(table, report))


def escape(text: str) -> str:
    """Escapes text for LaTeX. A letter that pdfLaTeX's default font lacks is written as its code point."""
    text = _NOT_IN_THE_FONT.sub(lambda match: f"(U+{ord(match[0]):04X})", one_line(text))
    text = "".join(_ESCAPES.get(char, char) for char in text)
    # A doubled hyphen or apostrophe would form a ligature.
    text = re.sub(r"([-'])(?=\1)", r"\1{}", text)
    # The `\\` of the row above would take a bracket or a star as its argument.
    return re.sub(r"^[\[*]", r"{}\g<0>", text)


def _table(table: AnyTable, report: Report) -> Iterator[str]:
    lines = layout(table)
    columns = [name for name in COLUMNS if name in lines[0]]
    is_wide = any(len(line["strategy"].value) > _LONG_LABEL for line in lines)
    # A long label wraps in a column of fixed width.
    first, label_style = (r"p{0.24\linewidth}", r"\raggedright ") if is_wide else ("l", "")
    alignments = first + "".join("l" if name == "verdict" else "r" for name in columns[1:])
    yield r"\begin{table}[htbp]"
    yield r"\centering\footnotesize\setlength{\tabcolsep}{4pt}"
    yield rf"\caption{{{escape(_caption(table))}}}\smallskip"
    yield rf"\begin{{tabular}}{{{alignments}}}"
    yield r"\hline"
    yield " & ".join("$p$" if name == "p" else heading(name) for name in columns) + r" \\ \hline"
    for line in lines:
        cells = [_cell(name, line[name]) for name in columns]
        yield label_style + " & ".join(cells) + r" \\"
    yield r"\hline"
    yield r"\end{tabular}"
    mark = _MARK if any(line["verdict"].is_qualified for line in lines if "verdict" in line) else ""
    note = mark + escape(" ".join(filter(None, _notes(table, report))))
    yield rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {note}}}"
    yield r"\end{table}"


def _cell(column: str, cell: Cell) -> str:
    if column == "strategy":
        return escape(cell.value)
    if cell.value == EMPTY:
        return "--"
    if column == "verdict":
        mark = _MARK if cell.is_qualified else ""
        return ("n.s." if cell.value == "not distinguishable" else cell.value) + mark
    value, detail = (text.replace("-", "$-$").replace("<", "$<$") for text in (cell.value, cell.detail))
    return rf"{value} {{\scriptsize {detail}}}" if detail else value


def _caption(table: AnyTable) -> str:
    if isinstance(table, SuiteTable):
        model = f", with the model {table.model}" if table.model else ""
        return f"Across {', '.join(table.problems)}{model}. {table.normalisation}"
    kind = SCORE_NAMES[table.score].capitalize()
    gap = f" The gap is {MEANINGS['gap']}." if "gap" in layout(table)[0] else ""
    return f"{kind}s on {table.title}: {', '.join(notes.problem_facts(table))}.{gap}"


def _notes(table: AnyTable, report: Report) -> Iterator[str]:
    """Yields what the cells have no room for. It is no caption, since LaTeX stops at a very long one."""
    tests = [(row.label, versus) for row in table.ranked for versus in row.versus]
    yield from (line.replace("`", "") for line in qualifications_to_share(table))
    yield from merit_sentences(table)
    yield "Brackets hold 95% intervals."
    if tests:
        yield f"A positive lead is better. {notes.rank_test_text(report)} n.s.: not distinguishable."
    # With several baselines a row's own is not evident.
    if len({versus.baseline for _, versus in tests}) > 1:
        pairs = (f"{label} is set against {versus.baseline}" for label, versus in tests)
        yield f"In order, {'; '.join(pairs)}."
    for label, versus in tests:
        if caveats := ", ".join(notes.caveats(versus)):
            yield f"{label} against {versus.baseline}: {caveats}."
    if isinstance(table, ProblemTable):
        yield from notes.discrepancy_notes(table)
        for row in table.ranked:
            yield from notes.departure_notes(row)
    if stops := [f"{label}: {stop_text(versus.stop)}" for label, versus in tests if versus.stop]:
        yield f"Stops: {'; '.join(stops)}."
    yield from stopping_cautions(table, report)
    yield accepted_text(report)
