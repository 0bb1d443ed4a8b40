"""Describes a study that stops early, in a report and while its sweep runs."""

from collections.abc import Iterator

from autoresearch_bench.analysis.compare import (
    BY_RECHECKS,
    AnyTable,
    ProblemTable,
    Report,
    Stop,
    StudySummary,
)
from autoresearch_bench.core import counted, one_line, terminal
from autoresearch_bench.reports.wording.threats import qualifications
from autoresearch_bench.store import StoppingRule

_STATES = {
    "open": "still open after",
    "decided": "decided at",
    "hopeless": "hopeless at",
    "out of seeds": "undecided after all",
}


def rule_text(rule: StoppingRule) -> str:
    """Lists a rule's looks and their bounds, for a dry run."""
    last = rule.looks[-1]
    rows = [
        (n, n * len(rule.rows), f"{efficacy:.2g}", f"{futility:.2g}" if futility < 1 and n < last else "-")
        for n, efficacy, futility in rule.stages
    ]
    looks = terminal.table(["seeds", "runs at most", "decided at p", "hopeless above p"], rows)
    comparisons = counted(len(rule.comparisons), "comparison")
    return f"Seeds start in waves, for {comparisons} with {one_line(rule.baseline)}:\n{looks}"


def progress_lines(report: Report) -> Iterator[str]:
    """Says where each comparison stood at its last look, with the threats to its verdict."""
    if report.study and report.study.voided_by:
        yield void_text(report.study)
    tables: list[AnyTable] = [*report.across_problems, *report.problems]
    for table in tables:
        place = table.title if isinstance(table, ProblemTable) else f"{len(table.problems)} problems"
        stopped = [(row, versus, versus.stop) for row in table.ranked for versus in row.versus if versus.stop]
        for row, versus, stop in stopped:
            verdict = "" if versus.verdict == "not distinguishable" else f"{versus.verdict}, "
            yield f"On {place}, {row.label} against {versus.baseline}: {verdict}{stop_text(stop)}."
        if stopped:
            yield from qualifications(table)


def stop_text(stop: Stop) -> str:
    text = f"{_STATES[stop.state]} {counted(stop.seeds, 'seed')}"
    return f"{text}, allowing for {counted(stop.failed, 'failed run')}" if stop.failed else text


def stopping_cautions(table: AnyTable, report: Report) -> Iterator[str]:
    """Yields the sentences about the stopping that must stand beside the table's answer."""
    if (rule := report.rule) is None:
        if report.study:
            yield void_text(report.study)
        return
    stops = [versus.stop for row in table.rows for versus in row.versus if versus.stop]
    states = {stop.state for stop in stops if stop.seeds < rule.looks[-1]}
    if rule.open:
        yield "The study has not ended: resume its sweep, or let it finish."
    if "decided" in states:
        yield "A lead is overstated after an early stop, since luck helps a comparison to stop."
    if "hopeless" in states:
        yield "A comparison stopped as hopeless was unlikely to reach a verdict. The two may still differ."


def void_text(study: StudySummary) -> str:
    advice = "Compare that sweep's folder alone, without those flags, to judge by its rule."
    if BY_RECHECKS in study.voided_by:
        advice = "The rule went by best scores, which luck raises here. `--score best` shows why it stopped."
    return (
        f"No verdict or interval here has its guarantee: sweep {study.sweep} chose its number of seeds by "
        f"a stopping rule, which is voided by {' and '.join(study.voided_by)}. {advice}"
    )
