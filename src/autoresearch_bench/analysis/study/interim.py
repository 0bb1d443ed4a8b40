"""Where a study stands under its stopping rule. The sweep and every report read it from here."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from autoresearch_bench.core.records import fitness_of
from autoresearch_bench.core.utils import grouped
from autoresearch_bench.stats.sequential import Evidence, evidence
from autoresearch_bench.stats.significance import Array, Stratum
from autoresearch_bench.store.discovery import Loaded, UnstartedRun
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.stopping_rule import PlannedComparison, StoppingRule, row_of

State = Literal["open", "decided", "hopeless", "out of seeds"]

NO_EVIDENCE = Evidence("worse", 1.0, 1.0)


@dataclass(frozen=True)
class Analysis:
    """The latest interim analysis of one comparison, or its final one."""

    state: State
    seeds: int
    """Those of the wave at which it stopped or, while it is open, of its last whole wave."""
    evidence: Evidence = NO_EVIDENCE

    @property
    def verdict(self) -> str:
        return self.evidence.side if self.state == "decided" else "not distinguishable"


class Study:
    """A comparison stops at the first look that the rule allows, whatever seeds its rows ran after that."""

    def __init__(self, rule: StoppingRule, runs: Iterable[RunResult]) -> None:
        self.rule = rule
        by_row = grouped(runs, lambda run: row_of(run.name))
        self.fitness = {
            row: _whole_waves(rule, {run.seed: run for run in by_row.get(row, ())}) for row in rule.rows
        }
        """By row, that of each seed in its whole waves. NaN stands for a run that failed."""
        self.analyses = {comparison: self._analyse(comparison) for comparison in rule.comparisons}

    def strata(self, comparison: PlannedComparison, seeds: int) -> list[Stratum]:
        pairs = zip(comparison.challengers, comparison.baselines, strict=True)
        return [(self.fitness[one][:seeds], self.fitness[other][:seeds]) for one, other in pairs]

    def common_seeds(self, comparison: PlannedComparison) -> int:
        """Those of the last wave that all its rows have whole."""
        return min(len(self.fitness[row]) for row in (*comparison.challengers, *comparison.baselines))

    def is_due(self, run_name: str, seed: int) -> bool:
        """Whether a comparison has used this run, or has it in its next wave."""
        place = self.rule.seeds.index(seed)
        return any(
            place < (self._next_look(analysis) if analysis.state == "open" else analysis.seeds)
            for analysis in self._analyses_of(run_name)
        )

    def is_spared(self, run_name: str, seed: int) -> bool:
        """Whether every comparison of its row stopped before this run's wave."""
        place = self.rule.seeds.index(seed)
        return all(each.state != "open" and each.seeds <= place for each in self._analyses_of(run_name))

    def _analyses_of(self, run_name: str) -> list[Analysis]:
        row = row_of(run_name)
        return [
            analysis
            for comparison, analysis in self.analyses.items()
            if row in comparison.challengers or row in comparison.baselines
        ]

    def _next_look(self, analysis: Analysis) -> int:
        return next(look for look in self.rule.looks if look > analysis.seeds)

    def _analyse(self, comparison: PlannedComparison) -> Analysis:
        """Makes each look in turn, until one stops the comparison or its wave is not whole."""
        rule, analysis = self.rule, Analysis("open", 0)
        for seeds, decided, hopeless in zip(rule.looks, rule.decided_at, rule.hopeless_above, strict=True):
            if seeds > self.common_seeds(comparison):
                break
            found = evidence(self.strata(comparison, seeds))
            if found.p_value <= decided:
                return Analysis("decided", seeds, found)
            if seeds == rule.looks[-1]:
                return Analysis("out of seeds", seeds, found)
            if found.least_p_value > hopeless:
                return Analysis("hopeless", seeds, found)
            analysis = Analysis("open", seeds, found)
        return analysis


def studies_in(loaded: Loaded) -> dict[str, Study]:
    """By the id of their sweep."""
    by_sweep = grouped(loaded.runs, lambda run: run.sweep_id)
    return {sweep_id: Study(rule, by_sweep.get(sweep_id, ())) for sweep_id, rule in loaded.rules.items()}


def was_spared(run: UnstartedRun, studies: Mapping[str, Study]) -> bool:
    study = studies.get(run.sweep_id)
    return study is not None and study.is_spared(run.path.name, run.config["seed"])


def _whole_waves(rule: StoppingRule, by_seed: Mapping[int, RunResult]) -> Array:
    """A wave is whole once each of its runs has finished or failed, unless all failed.

    That is an outage or a broken strategy, and a further wave would only pay for more of the same.
    """
    fitness: list[float] = []
    for look in rule.looks:
        seeds = rule.seeds[len(fitness) : look]
        statuses = {by_seed[seed].status if seed in by_seed else "not started" for seed in seeds}
        if statuses - {"failed"} != {"finished"}:
            break
        fitness += [_final_fitness(by_seed[seed]) for seed in seeds]
    return np.array(fitness, dtype=float)


def _final_fitness(run: RunResult) -> float:
    """What `compare` judges a run by when it is given no flag."""
    if run.status == "failed":
        return np.nan
    return fitness_of(run.best_score if run.test_parameters is None else run.test_score, run.maximize)
