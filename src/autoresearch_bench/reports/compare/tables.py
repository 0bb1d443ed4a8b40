"""The tables that the terminal, the page and LaTeX share: their ranked rows, and a text for each cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from autoresearch_bench.analysis.compare.report import Node, is_across, ranked
from autoresearch_bench.core.terminal import percent
from autoresearch_bench.reports.wording import notes as wording
from autoresearch_bench.reports.wording.notes import Format

EMPTY = "-"

MEANINGS = {
    "lead over baseline": "how much better the row is, in the figure that ranks the rows",
    "P(improve)": "the chance that one of its runs beats one of the baseline's",
    "p": "the permutation test's p-value, after the correction",
    "over initial": "how much better the mean is than the initial program",
    "search": "the median of the search's own scores",
    "test": "the median score on the held-out test",
    "gap": "how much worse the median is on the test than in the search",
    "valid": "the share of its programs that got a score",
    "budget spent": "the share of the budget that its runs used, on average",
    "samples to match": "how many independent samples are expected to do as well",
}
"""For the columns whose name does not say it all."""


@dataclass(frozen=True)
class Cell:
    value: str
    aside: str = ""
    """An interval or a remark, which a page sets smaller."""

    def __str__(self) -> str:
        return f"{self.value} {self.aside}".strip()


@dataclass(frozen=True)
class Grid:
    columns: list[str]
    rows: list[dict[str, Cell]]
    """The highest first. A group has a row for each of its baselines."""


def grid_of(table: Node) -> Grid:
    """Of a problem, or across problems. A column that is empty in every row is left out."""
    rows = list(_rows(table))
    return Grid([name for name in rows[0] if any(row[name].value != EMPTY for row in rows)], rows)


def heading(column: str) -> str:
    return column if column == "p" else column[0].upper() + column[1:]


def _rows(table: Node) -> Iterator[dict[str, Cell]]:
    show = wording.two_places if is_across(table) else wording.score_format(table)
    for group in ranked(table):
        for versus in group["versus"] or [{}]:
            name, judged = {"strategy": Cell(group["label"])}, _judged(group, versus, table, show)
            if is_across(table):
                score = {"interquartile mean": _estimate(group["iqm"], group["iqm_interval"], show)}
                yield name | score | judged | {"runs": Cell(str(group["runs"]))}
            else:
                score = {"median": _estimate(group["median"], group["median_interval"], show)}
                score |= _other_score(group, table, show)
                yield name | score | judged | _scores(group, show) | _spend(group, table)


def _other_score(group: Node, problem: Node, show: Format) -> dict[str, Cell]:
    """With a held-out test: the score that the rows are not judged by, and the gap between the two."""
    return {
        "search": Cell(EMPTY if problem["score"] == "best" else show(group["search_median"])),
        "test": Cell(EMPTY if problem["score"] == "test" else show(group["test_median"])),
        "gap": Cell(wording.signed(group["gap"], show)),
    }


def _judged(group: Node, versus: Node, table: Node, show: Format) -> dict[str, Cell]:
    if not versus:
        verdict = Cell("baseline" if group["is_baseline"] else EMPTY)
        return {
            "lead over baseline": Cell(EMPTY),
            "verdict": verdict,
            "P(improve)": Cell(EMPTY),
            "p": Cell(EMPTY),
        }
    detail = wording.verdict_detail(versus, table)
    return {
        "lead over baseline": Cell(
            wording.signed(versus["margin"], show), wording.interval_text(versus["margin_interval"], show)
        ),
        "verdict": Cell(versus["verdict"], detail and f"({detail})"),
        "P(improve)": _estimate(versus["probability"], versus["interval"], wording.two_places),
        "p": Cell("<0.001" if versus["p_adjusted"] < 0.001 else f"{versus['p_adjusted']:.3f}"),
    }


def _scores(group: Node, show: Format) -> dict[str, Cell]:
    return {
        "seeds": Cell(str(group["seeds"])),
        "mean": _estimate(group["mean"], group["mean_interval"], show),
        "best": Cell(show(group["best"])),
        "over initial": Cell(wording.signed(group["gain"], show)),
        "valid": Cell(percent(group["valid_rate"])),
    }


def _spend(group: Node, problem: Node) -> dict[str, Cell]:
    evaluations = wording.shows_evaluations(problem)
    return {
        "tokens": Cell(wording.whole(group["tokens"])),
        "cost": Cell(wording.dollars(group["usd"])),
        "evaluations": Cell(wording.whole(group["evaluations"] if evaluations else None)),
        "CPU": Cell(wording.seconds(group["cpu_s"] if evaluations else None)),
        "budget spent": Cell(percent(group["budget_share"] if evaluations else None)),
        "samples to match": Cell(wording.match_text(group)),
    }


def _estimate(value: float | None, interval: list[float] | None, show: Format) -> Cell:
    return Cell(show(value), wording.interval_text(interval, show))
