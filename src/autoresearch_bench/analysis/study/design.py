"""Designs the stopping rule of `study.stop_early`, before any run has started."""

from collections.abc import Sequence

from autoresearch_bench.analysis.compare.across_problems import Suite, find_suites
from autoresearch_bench.analysis.compare.grouping import group_runs
from autoresearch_bench.analysis.compare.ranking import Pair, problem_ranking
from autoresearch_bench.analysis.compare.selection import parse_baseline
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.core import BenchError, grouped
from autoresearch_bench.stats import LEVEL, sequential
from autoresearch_bench.store import PlannedComparison, RunResult, StoppingRule, row_of


def design_stopping_rule(planned: Sequence[RunResult], baseline: str | None) -> StoppingRule:
    """Returns the rule for the comparisons that `compare` will make of a sweep.

    `planned` has each of the sweep's runs as it would be loaded had it finished without a trial.
    """
    rows = grouped(planned, lambda run: row_of(run.name))
    seeds, *others = {tuple(sorted(run.seed for run in runs)) for runs in rows.values()}
    if others:
        raise BenchError("study.stop_early needs the same seeds for every strategy and problem.")
    if len(seeds) < sequential.MIN_SEEDS:
        raise BenchError(
            f"study.stop_early needs at least {sequential.MIN_SEEDS} seeds for its waves, and this sweep "
            f"has {len(seeds)}. Give the most that you would pay for, as in 'seed=range(20)'."
        )
    examples = [runs[0] for runs in rows.values()]
    reference = parse_baseline(baseline, examples, flag="study.baseline")
    reference.require_match(examples)
    problems, excluded = group_runs(examples, None, reference, None)
    budgets = [{str(stored_settings(run.result).limits) for run in problem.runs} for problem in problems]
    if excluded or any(len(distinct) > 1 for distinct in budgets):
        raise BenchError(
            "study.stop_early needs one budget for all the runs of a problem, and strategies that differ in "
            "more than a budget or a server. Give budget.calls, or another unit, one value."
        )
    rankings = [*map(problem_ranking, problems), *map(Suite.ranking, find_suites(problems))]
    comparisons = tuple(planned_comparison(pair) for each in rankings for pair in each.baseline_pairs())
    looks, level = sequential.looks_for(len(seeds)), LEVEL / max(1, len(comparisons))
    efficacy, futility = sequential.efficacy_bounds(looks, level), sequential.futility_bounds(looks, level)
    rule = StoppingRule(str(reference), seeds, looks, efficacy, futility, comparisons)
    if unpaired := sorted(rows.keys() - rule.rows):
        raise BenchError(
            f"study.stop_early has nothing to compare {unpaired[0]} with. Each problem and model needs the "
            f"baseline ({reference}) and another strategy, from the same start. study.baseline names another."
        )
    return rule


def planned_comparison(pair: Pair) -> PlannedComparison:
    """Identifies a pair of rows as the rule does, by the names of their runs."""
    names = sorted([row_of(group.runs[0].result.name) for group in groups] for groups in pair.groups)
    challengers, baselines = zip(*names, strict=True)
    return PlannedComparison(challengers, baselines)
