"""Renders a comparison for a terminal: the answer, and then the tables."""

import textwrap
from collections.abc import Iterator

from autoresearch_bench.analysis.compare import AnyTable, ExcludedRun, ProblemTable, Report, SuiteTable
from autoresearch_bench.core import counted, grouped, one_line, terminal
from autoresearch_bench.reports.compare.tables import layout, restarts_table
from autoresearch_bench.reports.wording import notes
from autoresearch_bench.reports.wording.answer import answer_text, opening_tables
from autoresearch_bench.reports.wording.numbers import score_format
from autoresearch_bench.reports.wording.threats import qualifications

RUNS_LISTED = 10
WIDTH = 110


def render_text(report: Report) -> str:
    opening = opening_tables(report)

    def answer(table: AnyTable) -> list[str]:
        lines = _wrapped(answer_text(table, report))
        return [*lines, *map(one_line, qualifications(table))]  # Not wrapped, since they hold commands.

    sections = [
        *map(answer, opening),
        *map(_suite, report.across_problems),
        *(_problem(table, [] if table in opening else answer(table)) for table in report.problems),
        _excluded(report.excluded),
        _wrapped(notes.method_text(report) if report.runs_compared else "No run could be compared."),
    ]
    return "\n\n".join(filter(None, map("\n".join, sections))) + "\n"


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(one_line(text), WIDTH, break_long_words=False, break_on_hyphens=False)


def _problem(table: ProblemTable, answer: list[str]) -> Iterator[str]:
    yield one_line(f"{table.title}: {', '.join(notes.problem_facts(table))}")
    yield from answer
    yield _table(table)
    for row in table.rows:
        if expected := notes.expected_best_text(row, score_format(table)):
            yield one_line(f"Expected best of k from {row.label}: {expected}")
    for row in table.ranked:
        if row.errors:
            yield one_line(f"Commonest error of {row.label}: {notes.error_text(row.errors[0], row)}")
    yield from (f"! {one_line(text)}" for text in notes.problem_notes(table))
    if table.restarts:
        yield ""
        yield from _wrapped(f"Depth against restarts. {notes.restarts_text(table)}")
        yield terminal.table(*restarts_table(table))


def _suite(table: SuiteTable) -> Iterator[str]:
    model = f" ({table.model})" if table.model else ""
    yield one_line(f"Across {len(table.problems)} problems{model}")
    yield _table(table)
    yield from _wrapped(table.normalisation)
    yield from (f"! {one_line(text)}" for text in notes.suite_notes(table))


def _table(table: AnyTable) -> str:
    lines = layout(table)
    return terminal.table(list(lines[0]), (list(line.values()) for line in lines))


def _excluded(runs: list[ExcludedRun]) -> Iterator[str]:
    for reason, alike in grouped(runs, lambda run: run.reason).items():
        yield f"Set aside, {reason}: {counted(len(alike), 'run')}"
        yield from (f"  {one_line(run.run)}: {one_line(run.detail)}" for run in alike[:RUNS_LISTED])
        if len(alike) > RUNS_LISTED:
            yield f"  and {len(alike) - RUNS_LISTED} more, which --json, --csv and --html list"
