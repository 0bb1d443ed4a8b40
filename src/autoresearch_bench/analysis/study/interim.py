"""Makes the interim analyses of a study that stops early. The sweep and every report read them from here."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from autoresearch_bench.analysis.compare.report import StopState, Verdict
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.core import fitness_of, grouped
from autoresearch_bench.stats import Array, Stratum, sequential, significance
from autoresearch_bench.store import Loaded, PlannedComparison, RunResult, StoppingRule, UnstartedRun, row_of

_TESTS: dict[str, sequential.RankTestFunction] = {
    "permutation": significance.permutation_p_value,
    "studentised": significance.p_value,
}
_UNTESTED = sequential.WorstCaseTest("worse", 1.0, 1.0)


@dataclass(frozen=True)
class InterimAnalysis:
    """The latest look at one comparison. The defaults are for one that has had none."""

    state: StopState = "open"
    seeds: int = 0
    test: sequential.WorstCaseTest = _UNTESTED

    @property
    def verdict(self) -> Verdict:
        return self.test.side if self.state == "decided" else "not distinguishable"


class Study:
    """A sweep's runs under its stopping rule.

    A comparison stops at the first look that the rule allows, whatever seeds its rows ran after that.
    """

    def __init__(self, rule: StoppingRule, runs: Iterable[RunResult]) -> None:
        self.rule = rule
        by_row = grouped(runs, lambda run: row_of(run.name))
        self.fitness = {row: _complete_waves(rule, by_row.get(row, ())) for row in rule.rows}
        """By row, that of each seed in its complete waves. NaN stands for a run that failed."""
        self.analyses = {comparison: self._analyse(comparison) for comparison in rule.comparisons}

    def strata(self, comparison: PlannedComparison, seeds: int) -> list[Stratum]:
        pairs = zip(comparison.challengers, comparison.baselines, strict=True)
        return [(self.fitness[one][:seeds], self.fitness[other][:seeds]) for one, other in pairs]

    def test(self, comparison: PlannedComparison, seeds: int) -> sequential.WorstCaseTest:
        return sequential.worst_case_test(self.strata(comparison, seeds), _TESTS[self.rule.test])

    def failed_runs(self, comparison: PlannedComparison, seeds: int) -> int:
        return int(np.isnan(self.strata(comparison, seeds)).sum())

    def common_seeds(self, comparison: PlannedComparison) -> int:
        """Returns the number of seeds at the last wave that all the comparison's rows have completed."""
        return min(len(self.fitness[row]) for row in comparison.rows)

    def is_due(self, run_name: str, seed: int) -> bool:
        """Tells whether a comparison has used this run, or has it in its next wave."""
        position = self.rule.seeds.index(seed)
        before_wave = max(look for look in (0, *self.rule.looks) if look <= position)
        analyses = self._analyses_of(run_name)
        return any(position < it.seeds or (it.state == "open" and it.seeds == before_wave) for it in analyses)

    def is_skipped(self, run_name: str, seed: int) -> bool:
        """Tells whether every comparison of the run's row stopped before its wave."""
        position = self.rule.seeds.index(seed)
        return all(each.state != "open" and each.seeds <= position for each in self._analyses_of(run_name))

    def _analyses_of(self, run_name: str) -> list[InterimAnalysis]:
        row = row_of(run_name)
        return [each for pair, each in self.analyses.items() if row in pair.rows]

    def _analyse(self, comparison: PlannedComparison) -> InterimAnalysis:
        """Makes each look in turn, until one stops the comparison or its wave is not complete."""
        rule, analysis = self.rule, InterimAnalysis()
        for seeds, efficacy, futility in rule.stages:
            if seeds > self.common_seeds(comparison):
                break
            test = self.test(comparison, seeds)
            if test.p_value <= efficacy:
                return InterimAnalysis("decided", seeds, test)
            if seeds == rule.looks[-1]:
                return InterimAnalysis("out of seeds", seeds, test)
            if test.lowest_p_value > futility:
                return InterimAnalysis("hopeless", seeds, test)
            analysis = InterimAnalysis("open", seeds, test)
        return analysis


def studies_in(loaded: Loaded) -> dict[str, Study]:
    """Returns the studies that stop early, by the id of their sweep."""
    by_sweep = grouped(loaded.runs, lambda run: run.sweep_id)
    return {sweep_id: Study(rule, by_sweep.get(sweep_id, ())) for sweep_id, rule in loaded.rules.items()}


def skipped_by_early_stop(run: UnstartedRun, studies: Mapping[str, Study]) -> bool:
    study = studies.get(run.sweep_id)
    return study is not None and study.is_skipped(run.path.name, stored_settings(run).seed)


def _complete_waves(rule: StoppingRule, runs: Iterable[RunResult]) -> Array:
    """Returns a row's fitness in its complete waves: those whose runs have all finished or failed.

    A wave in which all failed is not complete. That is an outage or a broken sampler, and a further wave
    would only pay for more of the same.
    """
    by_seed = {run.seed: run for run in runs}
    fitness: list[float] = []
    for look in rule.looks:
        seeds = rule.seeds[len(fitness) : look]
        statuses = {by_seed[seed].status if seed in by_seed else "not started" for seed in seeds}
        if statuses - {"failed"} != {"finished"}:
            break
        fitness += [_final_fitness(by_seed[seed], rule) for seed in seeds]
    return np.array(fitness, dtype=float)


def _final_fitness(run: RunResult, rule: StoppingRule) -> float:
    """Returns what the rule judges a run by."""
    if run.status == "failed":
        return np.nan
    # Where scores repeat, the recheck is the best score.
    searched = run.recheck.score if run.recheck and rule.by_recheck else run.best_score
    return fitness_of(searched if run.test_parameters is None else run.test_score, run.maximize)
