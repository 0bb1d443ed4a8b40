"""Which row scored highest, by how much, and whether the data establish that it is the best."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.report import Node
from autoresearch_bench.stats import significance
from autoresearch_bench.stats.estimates import Interval
from autoresearch_bench.stats.significance import LEVEL, Stratum


@dataclass(frozen=True, eq=False)
class Row:
    """A row of one table in the report."""

    figures: Node
    """Its entry in the document, with `label`, `is_baseline` and `versus`."""
    groups: Sequence[Group]
    """One for each problem of the table."""
    score: float
    """What the rows are ranked by, as fitness."""

    @property
    def label(self) -> str:
        return self.groups[0].label

    def strata(self, other: Row) -> list[Stratum]:
        """The two rows' runs, problem by problem, as the rank test takes them."""
        return [(a.fitness, b.fitness) for a, b in zip(self.groups, other.groups, strict=True)]

    def shares_start(self, other: Row) -> bool:
        return [group.start for group in self.groups] == [group.start for group in other.groups]

    def versus(self, baseline: Row) -> Node | None:
        return next((test for test in self.figures["versus"] if test["baseline"] == baseline.label), None)


@dataclass(frozen=True)
class Table:
    """One problem's rows, or those across problems. Verdicts and answers are written into its `figures`."""

    figures: Node
    """Its entry in the document."""
    rows: Sequence[Row]
    interval: Callable[[Row, Row, float], Interval | None]
    """For the first row's lead over the second, missing the truth with at most the given chance."""


Pairs = Sequence[tuple[Row, Row]]


def _with_holms_correction(pairs: Pairs) -> list[significance.Corrected]:
    strata = [one.strata(other) for one, other in pairs]
    return significance.correct([(significance.p_value(s), significance.sizes(s)) for s in strata])


def add_answers(
    tables: Sequence[Table], test: Callable[[Pairs], list[significance.Corrected]] = _with_holms_correction
) -> None:
    """Adds `rank`, the margins and `answer` to the tables' entries, once those have their verdicts.

    The leader is picked after looking, so any pair of rows could have been the one that is reported. The
    correction therefore covers every pair in the report. A pair that has a verdict keeps it.
    """
    pairs = [pair for table in tables for pair in _comparable_pairs(table)]
    tests = {frozenset(pair): result for pair, result in zip(pairs, test(pairs), strict=True)}
    for table in tables:
        ranked = _ranked(table.rows)
        for rank, row in enumerate(ranked, 1):
            row.figures["rank"] = rank
        _add_margins(table)
        leader, *rest = ranked
        leads = [_lead(table, leader, other, tests.get(frozenset((leader, other)))) for other in rest]
        table.figures["answer"] = {
            "leader": leader.label,
            "is_best": bool(leads) and all(lead["established"] for lead in leads),
            "leads": leads,
        }


def _comparable_pairs(table: Table) -> list[tuple[Row, Row]]:
    return [(one, other) for one, other in itertools.combinations(table.rows, 2) if one.shares_start(other)]


def _ranked(rows: Sequence[Row]) -> list[Row]:
    """Of rows with one score, the one whose runs win more often comes first, and then a baseline."""

    def rank_key(row: Row) -> tuple[float, float, bool]:
        wins = sum(significance.probability_of_improvement(row.strata(other)) for other in rows)
        return significance.rounded(row.score), round(wins, 9), row.figures["is_baseline"]

    return sorted(rows, key=rank_key, reverse=True)


def _add_margins(table: Table) -> None:
    """The intervals share the level equally, so that all of a table's hold together."""
    judged = [(row, base, test) for row in table.rows for base in table.rows if (test := row.versus(base))]
    for row, baseline, test in judged:
        test["margin"], test["margin_interval"] = _margin(table, row, baseline, LEVEL / len(judged))


def _margin(table: Table, row: Row, other: Row, level: float) -> tuple[float, Interval | None]:
    margin = significance.rounded(row.score) - significance.rounded(other.score)
    interval = table.interval(row, other, level)
    if interval is None or not all(map(math.isfinite, (margin, *interval))):
        return margin, None
    # The interval comes from ranks or resampling, so on rare data it passes the margin by.
    return margin, (min(interval[0], margin), max(interval[1], margin))


def _lead(table: Table, leader: Row, other: Row, test: significance.Corrected | None) -> Node:
    """`established` is None between rows that started from different programs, which are never judged."""
    if forward := leader.versus(other):
        margin, interval = forward["margin"], forward["margin_interval"]
        established, seeds = forward["verdict"] == "better", forward["seeds_needed"]
    elif backward := other.versus(leader):
        ends = backward["margin_interval"]
        margin, interval = -backward["margin"], ends and (-ends[1], -ends[0])
        established, seeds = backward["verdict"] == "worse", backward["seeds_needed"]
    elif test:
        margin, interval = _margin(table, leader, other, LEVEL / len(_comparable_pairs(table)))
        wins = significance.probability_of_improvement(leader.strata(other)) > 0.5
        established, seeds = wins and test.p_value <= LEVEL, test.seeds_needed
    else:
        margin, interval, established, seeds = leader.score - other.score, None, None, None
    return {
        "over": other.label,
        "margin": margin,
        "margin_interval": interval,
        "established": established,
        "seeds_needed": seeds,
    }
