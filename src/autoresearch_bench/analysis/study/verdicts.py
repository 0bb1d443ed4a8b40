"""Judges a report by the stopping rule that its sweep recorded, or says why that rule does not hold."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group, ProblemComparison
from autoresearch_bench.analysis.compare.ranking import Row, Table, add_answers
from autoresearch_bench.analysis.compare.settings import Selection
from autoresearch_bench.analysis.compare.truncation import SetAside, budget_of, run_name
from autoresearch_bench.analysis.compare.verdicts import Verdicts
from autoresearch_bench.analysis.study.interim import Analysis, Study, studies_in, was_spared
from autoresearch_bench.stats import sequential
from autoresearch_bench.stats.estimates import Interval
from autoresearch_bench.stats.significance import Corrected, probability_of_improvement
from autoresearch_bench.store.discovery import Loaded
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.stopping_rule import PlannedComparison, row_of


def planned(groups: Sequence[Group], baselines: Sequence[Group]) -> PlannedComparison:
    """By the rows' names. A group that has a run in the report has it from the study."""
    names = sorted(
        (row_of(group.entries[0].run.name), row_of(baseline.entries[0].run.name))
        for group, baseline in zip(groups, baselines, strict=True)
    )
    challengers, baseline_names = zip(*names, strict=True)
    return PlannedComparison(challengers, baseline_names)


class RuleCheck:
    """Whether the runs and the options of a report are those that a recorded rule was made for."""

    def __init__(
        self, loaded: Loaded, comparisons: list[ProblemComparison], baseline: Selection, where: Selection
    ) -> None:
        self.studies = studies_in(loaded)
        self._loaded = loaded
        runs = [entry.run for comparison in comparisons for entry in comparison.entries]
        self._example = next(filter(_stops_early, runs), None)
        """A run of a sweep that stops early, if the report has one."""
        self._void = list(dict.fromkeys(self._departures(comparisons, baseline, where)))
        self.study = self.studies[self._example.sweep_id] if self._example and not self._void else None
        """None where the report is to be judged as one with a fixed number of seeds."""

    def describe(self) -> dict[str, Any] | None:
        """The document's `study`."""
        if self._example is None:
            return None
        sweep_id, rule = self._example.sweep_id, self.study and self.study.rule
        spared = sum(
            was_spared(run, self.studies) for run in self._loaded.unstarted if run.sweep_id == sweep_id
        )
        return {
            "sweep": self._example.sweep,
            "voided_by": self._void,
            "runs_not_needed": spared,
            "rule": rule
            and {
                "runs": len(rule.rows) * len(rule.seeds),
                "comparisons": len(rule.comparisons),
                "open": sum(each.state == "open" for each in self.studies[sweep_id].analyses.values()),
                "looks": rule.looks,
                "decided_at": rule.decided_at,
                "hopeless_above": rule.hopeless_above,
            },
        }

    def _departures(
        self, comparisons: list[ProblemComparison], baseline: Selection, where: Selection
    ) -> Iterator[str]:
        if self._example is None:
            return
        sweep_id = self._example.sweep_id
        if sweep_id not in self.studies:
            yield "leaving out its sweep.json"
            return
        if str(baseline) != self.studies[sweep_id].rule.baseline:
            yield "another --baseline"
        if not all(where.matches(run) for run in self._loaded.runs if run.sweep_id == sweep_id):
            yield "--where"
        for comparison in comparisons:
            for run in (entry.run for entry in comparison.entries):
                if run.sweep_id != sweep_id:
                    yield "adding runs of another sweep"
                    continue
                if comparison.at.limits != budget_of(run).limits:
                    yield "another --at"
                if comparison.measure != ("best" if run.test_parameters is None else "test"):
                    yield "another --score"


def _stops_early(run: RunResult) -> bool:
    return bool(run.config.get("study", {}).get("stop_early"))


def keep_whole_waves(study: Study, comparisons: list[ProblemComparison]) -> list[SetAside]:
    """Takes out, in place, the runs of waves that have not ended. Those that end first are no fair sample."""
    aside = []
    for comparison in comparisons:
        for group in comparison.groups:
            whole = study.rule.seeds[: len(study.fitness[row_of(group.entries[0].run.name)])]
            aside += [
                SetAside(run_name(entry.run), "unfinished wave", "It counts once its wave has ended.")
                for entry in group.entries
                if entry.run.seed not in whole
            ]
            group.entries = [entry for entry in group.entries if entry.run.seed in whole]
        comparison.missing += [group.label for group in comparison.groups if not group.entries]
        comparison.groups = [group for group in comparison.groups if group.entries]
    comparisons[:] = [comparison for comparison in comparisons if comparison.groups]
    return aside


class RuleVerdicts(Verdicts):
    """Verdicts, leads and their intervals that hold at whichever wave the rows stopped.

    Each is made at one look, on as many seeds of both rows, and at that look's level. The levels bound the
    chance of an error at any of the looks, so it does not matter what chose the look.
    """

    def __init__(self, baseline: Selection, study: Study) -> None:
        super().__init__(baseline)
        self._study = study
        self._rule = study.rule

    def versus(self, groups: Sequence[Group], baselines: Sequence[Group]) -> dict[str, Any]:
        record, comparison = super().versus(groups, baselines), planned(groups, baselines)
        # While some rows have no whole wave, a report may pair rows that the rule does not.
        analysis = self._study.analyses.get(comparison, Analysis("open", 0))
        p, count = analysis.evidence.p_value, len(self._rule.comparisons)
        record["p_value"] = p
        record["p_adjusted"] = sequential.adjusted_p_value(p, analysis.seeds, self._rule.looks, count)
        record["verdict"] = analysis.verdict
        record["seeds_needed"] = None
        record["stop"] = {
            "state": analysis.state,
            "seeds": analysis.seeds,
            "failed": self._failed(comparison, analysis.seeds),
        }
        return record

    def conclude(self, tables: Sequence[Table]) -> None:
        add_answers([self._with_repeated_intervals(table) for table in tables], self._test_pairs)

    def _test_pairs(self, pairs: Sequence[tuple[Row, Row]]) -> list[Corrected]:
        """Any two rows, at the last look that both have reached."""
        tests = []
        for one, other in pairs:
            comparison = planned(one.groups, other.groups)
            seeds = self._study.common_seeds(comparison)
            found = sequential.evidence(self._study.strata(comparison, seeds))
            # The answer takes the side from all the seeds that the rows have, so the two must agree.
            agrees = (found.side == "better") == (probability_of_improvement(one.strata(other)) > 0.5)
            p = sequential.adjusted_p_value(found.p_value, seeds, self._rule.looks, len(pairs))
            tests.append(Corrected(p if agrees else 1.0, None))
        return tests

    def _with_repeated_intervals(self, table: Table) -> Table:
        """Repeated confidence intervals: each is made at one look, at the level that the look has."""

        def interval(row: Row, other: Row, level: float) -> Interval | None:
            comparison = planned(row.groups, other.groups)
            analysis = self._study.analyses.get(comparison)
            seeds = analysis.seeds if analysis else self._study.common_seeds(comparison)
            if self._failed(comparison, seeds):
                return None
            level_of_look = sequential.decided_at(self._rule.looks, level)[self._rule.looks.index(seeds)]
            return table.interval(_first(row, seeds), _first(other, seeds), float(level_of_look))

        return replace(table, interval=interval)

    def _failed(self, comparison: PlannedComparison, seeds: int) -> int:
        return int(np.isnan(self._study.strata(comparison, seeds)).sum())


def _first(row: Row, seeds: int) -> Row:
    """Entries are in the order of their seeds, as the waves are."""
    return replace(row, groups=[replace(group, entries=group.entries[:seeds]) for group in row.groups])
