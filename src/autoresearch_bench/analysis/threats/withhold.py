"""Sets the threats beside each verdict and lead of a table, and withholds those that have an open one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from autoresearch_bench.analysis.compare import resources
from autoresearch_bench.analysis.compare.family import Family
from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.ranking import Pair, Ranking
from autoresearch_bench.analysis.compare.report import (
    Lead,
    Qualified,
    Row,
    Table,
    Tally,
    Threat,
    ThreatKind,
    Versus,
)
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.threats.exploratory import Absent, choices
from autoresearch_bench.analysis.threats.find import find_threats, threats_to_scores
from autoresearch_bench.config import suggest
from autoresearch_bench.core import BenchError


def parse_accepted(accept: str | Sequence[str] | None) -> list[ThreatKind]:
    """Parses `--accept`, which takes kinds of threat one by one or with commas."""
    texts = [accept] if isinstance(accept, str) else accept or ()
    given = {part.strip() for text in texts for part in text.split(",")}
    kinds = get_args(ThreatKind)
    if unknown := sorted(given - set(kinds)):
        raise BenchError(f"`--accept`: `{unknown[0]}` is not a kind of threat. {suggest(unknown[0], kinds)}")
    return [kind for kind in kinds if kind in given]


@dataclass(frozen=True)
class Referee:
    """Reviews the judged tables of one report."""

    family: Family
    baseline: Selection
    accepted: Collection[ThreatKind]
    problems: Sequence[ProblemGroups]
    absent: Absent
    rules_in_force: Collection[str]
    """The ids of the sweeps whose stopping rule holds for this report."""

    def review(self, ranking: Ranking, table: Table[Row]) -> Table[Row]:
        by_label = {row.label: row for row in ranking.rows}
        found: dict[frozenset[str], Qualified] = {}

        def qualified(label: str, other: str) -> Qualified:
            if (key := frozenset((label, other))) not in found:
                found[key] = self._qualify(Pair(by_label[label], by_label[other]))
            return found[key]

        rows = [
            replace(row, versus=[_versus(each, qualified(row.label, each.baseline)) for each in row.versus])
            for row in table.rows
        ]
        answer = table.answer
        leads = [_lead(lead, qualified(answer.leader, lead.over)) for lead in answer.leads]
        is_best = answer.is_best and not any(lead.withheld for lead in leads)
        threats = [] if leads else self._with_consent(threats_to_scores(ranking.rows))
        return Table(rows, replace(answer, leads=leads, is_best=is_best, threats=threats))

    def _with_consent(self, threats: Sequence[Threat]) -> list[Threat]:
        return [replace(it, accepted="with --accept") if it.kind in self.accepted else it for it in threats]

    def _qualify(self, pair: Pair) -> Qualified:
        threats = find_threats(self.family.get(pair), self.family, self.baseline, self._left_out(pair))
        chosen = {
            choice
            for ours, theirs in pair.groups
            for choice in choices(
                self._problem_of(ours), ours, theirs, absent=self.absent, rules_in_force=self.rules_in_force
            )
        }
        return Qualified(
            threats=self._with_consent(threats),
            exploratory=bool(chosen),
            chosen_afterwards=sorted(chosen),
            unequal_spend=resources.unequal_spend(pair.groups),
        )

    def _problem_of(self, group: Group) -> ProblemGroups:
        return next(problem for problem in self.problems if group in problem.groups)

    def _left_out(self, pair: Pair) -> list[tuple[Group, Group]]:
        """Returns a suite's two rows on each problem where one of them has only unfinished runs."""
        if len(pair.groups) == 1:
            return []
        model = self._problem_of(pair.row.groups[0]).model
        left_out = []
        for problem in (problem for problem in self.problems if problem.model == model):
            begun = {g.label: g for g in (*problem.groups, *problem.empty) if g.runs or g.unfinished}
            ours, theirs = begun.get(pair.row.label), begun.get(pair.other.label)
            if ours and theirs and not (ours.runs and theirs.runs):
                left_out.append((ours, theirs))
        return left_out


def _versus(versus: Versus, qualified: Qualified) -> Versus:
    withheld: dict[str, Any] = {"verdict": "withheld", "tally": _without_claim(versus.tally)}
    return replace(versus, **vars(qualified), **(withheld if qualified.withheld else {}))


def _lead(lead: Lead, qualified: Qualified) -> Lead:
    withheld: dict[str, Any] = {"established": False, "tally": _without_claim(lead.tally)}
    return replace(lead, **vars(qualified), **(withheld if qualified.withheld else {}))


def _without_claim(tally: Tally | None) -> Tally | None:
    return tally and replace(tally, general=False)
