"""Arranges a report as problems by strategies, for the paper's main table and figure and for notebooks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from autoresearch_bench.analysis.compare import (
    AnyTable,
    ProblemRow,
    ProblemTable,
    Report,
    SuiteRow,
    SuiteTable,
    Versus,
    finite,
)
from autoresearch_bench.core import budget_text, counted, fitness_of, grouped
from autoresearch_bench.reports.wording.notes import caveats
from autoresearch_bench.reports.wording.numbers import standing
from autoresearch_bench.reports.wording.stopping import stopping_cautions
from autoresearch_bench.reports.wording.threats import accepted_text, threats_in_brief
from autoresearch_bench.stats import rounded

_SCORE_TAGS = {"best": "", "recheck": "recheck", "test": "test"}
_TAG_MEANINGS = {
    "recheck": "Recheck: scored by a second evaluation of each run's best program.",
    "test": "Test: scored on the held-out test.",
}


@dataclass(frozen=True)
class Block:
    """The problems of one model, and their result together if they have one."""

    model: str | None
    problems: list[ProblemTable]
    suite: SuiteTable | None

    @property
    def tables(self) -> list[AnyTable]:
        return [*self.problems, *filter(None, [self.suite])]


def blocks(report: Report) -> list[Block]:
    def suite_of(problems: list[ProblemTable]) -> SuiteTable | None:
        own = {(problem.title, problem.model) for problem in problems}
        return next((it for it in report.across_problems if (it.problems[0], it.model) in own), None)

    by_model = grouped(report.problems, lambda problem: (problem.model, problem.imported))
    return [Block(model, problems, suite_of(problems)) for (model, _), problems in by_model.items()]


def strategies(report: Report) -> dict[str, bool]:
    """Returns every label, baselines first, with whether it is one."""
    baselines = {row.label for problem in report.problems for row in problem.rows if row.is_baseline}
    labels = {row.label for problem in report.problems for row in problem.rows}
    labels |= {label for problem in report.problems for label in problem.missing}
    return {label: label in baselines for label in sorted(labels, key=lambda it: (it not in baselines, it))}


def rows_by_label(table: AnyTable) -> dict[str, ProblemRow | SuiteRow]:
    rows: Sequence[ProblemRow | SuiteRow] = table.rows
    return {row.label: row for row in rows}


def leaders(table: AnyTable) -> list[str]:
    """Returns the labels that tie for the best figure. A row without a rival or a score does not lead."""
    figures = {label: standing(row) for label, row in rows_by_label(table).items()}
    if len(figures) < 2 or (best := figures[table.answer.leader]) is None:
        return []
    return [label for label, it in figures.items() if it is not None and rounded(it) == rounded(best)]


def spread(row: ProblemRow, table: ProblemTable) -> float | None:
    """Returns the range of the middle half of the row's runs, which the charts draw as a band."""
    ranked, quarter = sorted(fitness_of(run.score, table.maximize) for run in row.runs), len(row.runs) // 4
    return finite(rounded(ranked[-1 - quarter]) - rounded(ranked[quarter])) if len(ranked) > 1 else None


def comparisons(report: Report) -> list[Versus]:
    tables: list[AnyTable] = [*report.problems, *report.across_problems]
    return [versus for table in tables for row in table.rows for versus in row.versus]


def qualifiers(versus: Versus) -> str:
    """Returns the letters that stand by a verdict: `a` for an accepted threat, and `e` for exploratory."""
    return "a" * any(threat.accepted for threat in versus.threats) + "e" * versus.exploratory


def row_title(table: AnyTable, report: Report) -> str:
    """Names a line of the grid, with what sets its scores apart from the others'."""
    if isinstance(table, SuiteTable):
        return f"Across {len(table.problems)} problems"
    budget = "" if _shared_budget(report) else budget_text(table.at)
    facts = ", ".join(filter(None, [_SCORE_TAGS[table.score], budget]))
    return f"{table.title} ({facts})" if facts else table.title


def caption(report: Report) -> str:
    fewest, *others = sorted({row.seeds for problem in report.problems for row in problem.rows})
    runs = f"{fewest} to {others[-1]} runs" if others else counted(fewest, "run")
    budget = f" at {shared}" if (shared := _shared_budget(report)) else ""
    model, *other_models = {problem.model for problem in report.problems}
    of_model = f", with {model}" if model and not other_models else ""
    return f"Median score (interquartile range) of {runs}{budget}{of_model}."


def score_notes(report: Report) -> Iterator[str]:
    """Explains the tags in the lines' titles, and the line across problems."""
    kinds = {problem.score for problem in report.problems}
    yield from (meaning for kind, meaning in _TAG_MEANINGS.items() if kind in kinds)
    yield from suite_notes(report)


def suite_notes(report: Report) -> Iterator[str]:
    if report.across_problems:
        yield (
            "Across problems: the interquartile mean with its 95% interval, where each problem's worst score "
            "is 0 and its best is 1."
        )
    if left_out := dict.fromkeys(it for suite in report.across_problems for it in suite.problems_left_out):
        yield f"It leaves out {'; '.join(left_out)}."


def verdict_notes(report: Report) -> Iterator[str]:
    """Yields all that qualifies some verdict of the grid, in brief."""
    tables = [table for block in blocks(report) for table in block.tables]
    cautions = dict.fromkeys(text for table in tables for text in stopping_cautions(table, report))
    yield from filter(None, [threats_in_brief(*tables), accepted_text(report), *cautions])
    tests = comparisons(report)
    if needed := [versus.seeds_needed for versus in tests if versus.seeds_needed]:
        yield (
            f"Too few runs for any verdict in {len(needed)} of {counted(len(tests), 'comparison')}: "
            f"that takes {max(needed)} seeds each."
        )
    if unequal := sum(any(caveats(versus)) for versus in tests):
        yield f"In {counted(unequal, 'comparison')}, one side spent much more, finished early or lost steps."


def _shared_budget(report: Report) -> str:
    budget, *others = {budget_text(problem.at) for problem in report.problems}
    return "" if others else budget
