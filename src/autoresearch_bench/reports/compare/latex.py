"""Renders a comparison as LaTeX tables, for `\\input`. They need no package."""

from collections.abc import Iterator

from autoresearch_bench.analysis.compare import AnyTable, Report, SuiteTable
from autoresearch_bench.reports.compare import tex
from autoresearch_bench.reports.compare.main_table import render_main_table
from autoresearch_bench.reports.compare.tables import EMPTY, MEANINGS, Cell, heading, layout
from autoresearch_bench.reports.compare.tex import Lines, Text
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
_HEADINGS = {"lead over baseline": tex.words("Lead"), "p": Text("$p$", 0.6)}
_FONT_SIZE, _COLUMN_GAP, _LABEL_WIDTH = 8, 8, 80
"""In points. Intervals move below their figures until the labels have that width."""
_MARK = r"$^\dagger$"
"""Leads from a verdict to its threats, which open the note."""


def render_latex(report: Report) -> str:
    """Renders the main table, if there are several problems, and then each ranking."""
    lines = list(render_main_table(report)) if len(report.problems) > 1 else []
    tables: list[AnyTable] = [*report.across_problems, *report.problems]
    lines += (line for table in tables for line in _table(table, report))
    return "".join(f"{line}\n" for line in lines)


def _table(table: AnyTable, report: Report) -> Iterator[str]:
    lines = layout(table)
    columns = [name for name in COLUMNS[1:] if name in lines[0]]
    header = [[_HEADINGS.get(name) or tex.words(heading(name))] for name in columns]
    labels = [line["strategy"].value for line in lines]
    wanted = min(_LABEL_WIDTH / _FONT_SIZE, max(tex.words(label).width for label in labels))
    for height in 1, 2, 3:
        cells = [[_cell(name, line[name], height) for name in columns] for line in lines]
        taken = sum(map(tex.column_width, zip(header, *cells, strict=True)))
        if (room := (tex.PAGE_WIDTH - _COLUMN_GAP * len(columns)) / _FONT_SIZE - taken) >= wanted:
            break
    rows = tex.table_row([[tex.words("Strategy")], *header], r" \hline")
    for label, own in zip(labels, cells, strict=True):
        rows += tex.table_row([tex.wrapped(label, max(room, 4)), *own], "[2pt]" if height > 1 else "")
    alignments = "".join("l" if name == "verdict" else "r" for name in columns)
    mark = _MARK if any(line["verdict"].is_qualified for line in lines if "verdict" in line) else ""
    note = mark + tex.paragraph(" ".join(filter(None, _notes(table, report))))
    style = rf"\footnotesize\setlength{{\tabcolsep}}{{{_COLUMN_GAP // 2}pt}}"
    return tex.floating_table(_caption(table), style, f"@{{}}l{alignments}@{{}}", rows, note)


def _cell(column: str, cell: Cell, height: int) -> Lines:
    """Sets a cell in at most `height` lines."""
    if cell.value == EMPTY:
        return [tex.NOTHING]
    if column == "verdict":
        word = tex.words("n.s." if cell.value == "not distinguishable" else cell.value)
        return [Text(word.source + _MARK, word.width + 0.5) if cell.is_qualified else word]
    parts = map(tex.figure, cell.detail.split() if height == 3 else filter(None, [cell.detail]))
    value = tex.figure(cell.value)
    details = [Text(rf"{{\scriptsize {part.source}}}", part.width * 7 / 8) for part in parts]
    return [sum(details, value)] if height == 1 else [value, *details]


def _caption(table: AnyTable) -> str:
    if isinstance(table, SuiteTable):
        model = f", with the model {table.model}" if table.model else ""
        return f"Across {len(table.problems)} problems{model}. {table.normalisation}"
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
        yield "A positive lead over the baseline is better."
        yield f"{notes.rank_test_text(report)} n.s.: not distinguishable."
    # With several baselines a row's own is not evident.
    if len({versus.baseline for _, versus in tests}) > 1:
        pairs = (f"{label} is set against {versus.baseline}" for label, versus in tests)
        yield f"In order, {'; '.join(pairs)}."
    for label, versus in tests:
        if caveats := ", ".join(notes.caveats(versus)):
            yield f"{label} against {versus.baseline}: {caveats}."
    if isinstance(table, SuiteTable):
        yield f"The problems are {', '.join(table.problems)}."
    else:
        yield from notes.discrepancy_notes(table)
        for row in table.ranked:
            yield from notes.departure_notes(row)
    if stops := [f"{label}: {stop_text(versus.stop)}" for label, versus in tests if versus.stop]:
        yield f"Stops: {'; '.join(stops)}."
    yield from stopping_cautions(table, report)
    yield accepted_text(report)
