"""Renders a comparison as CSV: a line for each row and baseline, then the notes and what was left out."""

import csv
import io
from collections.abc import Iterator, Mapping

from autoresearch_bench.analysis.compare import AnyTable, ProblemRow, Report, Row, Versus
from autoresearch_bench.core import one_line
from autoresearch_bench.reports.wording.notes import problem_notes
from autoresearch_bench.reports.wording.stopping import void_text
from autoresearch_bench.reports.wording.threats import accepted_text, qualifications_to_share

COLUMNS = (
    *("kind", "problem", "model", "label", "sampler", "mode", "maximize", "at_calls", "at_tokens", "at_usd"),
    *("seeds", "unscored", "mean", "median", "median_low", "median_high", "best"),
    *("gain", "valid_rate", "calls", "tokens", "usd", "iqm", "iqm_low", "iqm_high", "matching_samples"),
    *("baseline", "probability", "probability_low", "probability_high", "p_value", "p_adjusted"),
    *("verdict", "seeds_needed", "note", "at_evaluations", "at_cpu_s", "evaluations", "cpu_s"),
    *("rank", "margin", "margin_low", "margin_high", "score", "search_median", "test_median", "gap"),
    *("budget_share", "finished_early", "stop", "stop_seeds", "look", "level"),
    *("wins", "losses", "ties", "general"),
    *("threats", "accepted", "exploratory", "scored_per_call", "cut_off_rate", "refused_rate"),
)
"""A field of a row or of its `Versus` fills the column of the same name."""

Cells = Mapping[str, object]


def render_csv(report: Report) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows([_escape_formula(line.get(column)) for column in COLUMNS] for line in _lines(report))
    return text.getvalue()


def _lines(report: Report) -> Iterator[Cells]:
    for table in report.problems:
        place = {"problem": table.title, "model": table.model}
        at = {f"at_{unit}": limit for unit, limit in table.at.items()}
        shared = {"kind": "group", **place, **at, "maximize": table.maximize, "score": table.score}
        yield from _table_lines(table, shared)
        yield from ({"kind": "note", **place, "note": note} for note in problem_notes(table))
    for suite in report.across_problems:
        shared = {"kind": "across problems", "problem": ", ".join(suite.problems), "model": suite.model}
        yield from _table_lines(suite, shared)
    if report.study and report.study.voided_by:
        yield {"kind": "note", "note": void_text(report.study)}
    if report.accepted:
        yield {"kind": "note", "note": accepted_text(report)}
    for run in report.excluded:
        yield {"kind": "set aside", "label": run.run, "note": f"{run.reason}: {run.detail}"}
    yield from ({"kind": "unreadable", "note": fault} for fault in report.unreadable)


def _table_lines(table: AnyTable, shared: Cells) -> Iterator[Cells]:
    for row in table.rows:
        cells = {**shared, **_fields(row)}
        if isinstance(row, ProblemRow) and (match := row.matching_samples):
            cells["matching_samples"] = match.samples or f">{match.drawn}"
        if not row.versus:
            yield cells
        for versus in row.versus:
            stop = {"stop": versus.stop.state, "stop_seeds": versus.stop.seeds} if versus.stop else {}
            yield {
                **cells,
                **_fields(versus),
                **_threats(versus),
                **stop,
                **(vars(versus.tally) if versus.tally else {}),
            }
    place = {"problem": shared["problem"], "model": shared["model"]}
    yield from ({"kind": "note", **place, "note": note} for note in qualifications_to_share(table))


def _threats(versus: Versus) -> Cells:
    """Returns the kinds of all its threats, and of those that were accepted."""
    accepted = [threat for threat in versus.threats if threat.accepted]
    columns = {"threats": versus.threats, "accepted": accepted}
    return {name: " ".join(dict.fromkeys(each.kind for each in threats)) for name, threats in columns.items()}


def _fields(record: Row | Versus) -> Cells:
    """Returns a record's fields, with each `NAME_interval` also as `NAME_low` and `NAME_high`."""
    cells = dict(vars(record))
    for field, value in vars(record).items():
        if value and (name := field.removesuffix("_interval")) != field:
            cells[f"{name}_low"], cells[f"{name}_high"] = value
    return cells


def _escape_formula(cell: object) -> object:
    """Quotes text that a spreadsheet would run as a formula, also after the separator of some locales."""
    if not isinstance(cell, str):
        return cell
    parts = one_line(cell).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "').startswith(tuple("=+-@")) else part for part in parts)
