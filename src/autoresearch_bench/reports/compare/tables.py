"""Lays out the tables that the terminal, the page and LaTeX share: ranked rows, and a text for each cell."""

from collections.abc import Iterator
from dataclasses import dataclass

from autoresearch_bench.analysis.compare import AnyTable, ProblemRow, ProblemTable, Row, SuiteTable, Versus
from autoresearch_bench.core import budget_text, dollars, percent, seconds, whole
from autoresearch_bench.reports.wording.notes import caveats
from autoresearch_bench.reports.wording.numbers import Format, interval_text, score_format, signed, two_places
from autoresearch_bench.reports.wording.stopping import stop_text
from autoresearch_bench.reports.wording.threats import tags
from autoresearch_bench.stats import Interval

EMPTY = "-"

MEANINGS = {
    "lead over baseline": "how much better the row is, in the figure that ranks the rows",
    "P(improve)": "the chance that one of its runs beats one of the baseline's",
    "p": "the rank test's p-value, corrected for the other comparisons and the looks",
    "over initial": "how much better the mean is than the initial program",
    "search": "the median of the search's own scores",
    "test": "the median score on the held-out test",
    "gap": "how much worse the median is on the test than in the search",
    "scored per call": "the programs that got a score, for each call of the model",
    "cut off": "the share of its replies that ended at the token limit",
    "refused": "the share of its calls that the server refused",
    "budget spent": "the share of the budget that its runs used, on average",
    "samples to match": "how many independent samples are expected to do as well",
}
"""For the columns whose name does not say it all."""


@dataclass(frozen=True)
class Cell:
    value: str = EMPTY
    detail: str = ""
    """An interval or a remark, which a page sets smaller."""
    is_qualified: bool = False
    """Whether it is a verdict that has a threat, or is exploratory."""

    def __str__(self) -> str:
        return f"{self.value} {self.detail}".strip()


Line = dict[str, Cell]
"""A line of a table, by column."""


def layout(table: AnyTable) -> list[Line]:
    """Returns a line for each row and baseline, best first, less the columns that are empty in all."""
    lines = list(_suite_lines(table) if isinstance(table, SuiteTable) else _problem_lines(table))
    columns = [name for name in lines[0] if any(line[name].value != EMPTY for line in lines)]
    return [{name: line[name] for name in columns} for line in lines]


def heading(column: str) -> str:
    return column if column == "p" else column[0].upper() + column[1:]


def restarts_table(table: ProblemTable) -> tuple[list[str], list[list[str]]]:
    """Returns the headings and the lines of the table of depth against restarts."""
    show, splits = score_format(table), table.restarts
    lines = [[row.label, *(show(s.expected_best.get(row.label)) for s in splits)] for row in table.ranked]
    return ["strategy", *(f"{split.runs} x {budget_text(split.at)}" for split in splits)], lines


def _estimate(value: float | None, interval: Interval | None, show: Format) -> Cell:
    return Cell(show(value), interval_text(interval, show))


def _suite_lines(table: SuiteTable) -> Iterator[Line]:
    show = score_format(table)
    for row in table.ranked:
        mean, runs = _estimate(row.iqm, row.iqm_interval, show), Cell(str(row.runs))
        for verdict in _verdict_cells(row, table, show):
            yield {"strategy": Cell(row.label), "interquartile mean": mean, **verdict, "runs": runs}


def _problem_lines(table: ProblemTable) -> Iterator[Line]:
    show, show_best = score_format(table), score_format(table, also=(row.best for row in table.rows))
    counts_evaluations = table.at.keys() & {"evaluations", "cpu_s"} or any(map(_evaluates_freely, table.rows))
    for row in table.ranked:
        match = row.matching_samples
        samples = (whole(match.samples) if match.samples else f">{match.drawn:,}") if match else EMPTY
        for verdict in _verdict_cells(row, table, show):
            yield {
                "strategy": Cell(row.label),
                "median": _estimate(row.median, row.median_interval, show),
                # With a held-out test: the score that the rows are not judged by, and the gap.
                "search": Cell(EMPTY if table.score == "best" else show(row.search_median)),
                "test": Cell(EMPTY if table.score == "test" else show(row.test_median)),
                "gap": Cell(signed(row.gap, show)),
                **verdict,
                "seeds": Cell(str(row.seeds)),
                "mean": Cell(show(row.mean)),
                "best": Cell(show_best(row.best)),
                "over initial": Cell(signed(row.gain, show)),
                "scored per call": Cell(two_places(row.scored_per_call)),
                "cut off": Cell(percent(row.cut_off_rate) if row.cut_off_rate else EMPTY),
                "refused": Cell(percent(row.refused_rate) if row.refused_rate else EMPTY),
                "tokens": Cell(whole(row.tokens)),
                "cost": Cell(dollars(row.usd)),
                "evaluations": Cell(whole(row.evaluations) if counts_evaluations else EMPTY),
                "CPU": Cell(seconds(row.cpu_s) if counts_evaluations else EMPTY),
                "budget spent": Cell(percent(row.budget_share) if counts_evaluations else EMPTY),
                "samples to match": Cell(samples),
            }


def _evaluates_freely(row: ProblemRow) -> bool:
    """Tells whether some trial is not one call with at most one evaluation, so that counts can differ."""
    has_extra_trials = sum(row.outcomes.values()) > round((row.calls or 0) * row.seeds)
    return bool(row.framework) or "answered" in row.outcomes or has_extra_trials


def _verdict_cells(row: Row, table: AnyTable, show: Format) -> Iterator[Line]:
    """Yields the cells for each of the row's baselines, or empty ones if it has none."""
    if not row.versus:
        verdict = Cell("baseline" if row.is_baseline else EMPTY)
        yield {"lead over baseline": Cell(), "verdict": verdict, "P(improve)": Cell(), "p": Cell()}
    for versus in row.versus:
        detail = ", ".join(_verdict_details(versus, table))
        interval = interval_text(versus.margin_interval, show)
        yield {
            "lead over baseline": Cell(signed(versus.margin, show), interval),
            "verdict": Cell(versus.verdict, detail and f"({detail})", is_qualified=bool(tags(versus))),
            "P(improve)": _estimate(versus.probability, versus.probability_interval, two_places),
            "p": Cell("<0.001" if versus.p_adjusted < 0.001 else f"{versus.p_adjusted:.3f}"),
        }


def _verdict_details(versus: Versus, table: AnyTable) -> Iterator[str]:
    if sum(row.is_baseline for row in table.rows) > 1:
        yield f"against {versus.baseline}"
    yield from tags(versus)
    if versus.stop:
        yield stop_text(versus.stop)
    if versus.seeds_needed:
        yield f"too few seeds: {versus.seeds_needed} each could tell"
    yield from caveats(versus)
