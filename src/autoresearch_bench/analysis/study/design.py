"""Designs the stopping rule of `study.stop_early` before any run has started, and extends it as it grows."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from autoresearch_bench.analysis.compare.across_problems import find_suites, rankings_of
from autoresearch_bench.analysis.compare.family import pair_weights
from autoresearch_bench.analysis.compare.grouping import group_runs
from autoresearch_bench.analysis.compare.ranking import Pair, Ranking
from autoresearch_bench.analysis.compare.selection import parse_baseline
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.core import BenchError, grouped
from autoresearch_bench.stats import LEVEL, Allowance, Looks, sequential, significance
from autoresearch_bench.store import PlannedComparison, RunResult, StoppingRule, row_of

GROWTH_SHARE = 0.5
"""Of the level that a rule has left, what each extension spends."""


def design_stopping_rule(
    planned: Sequence[RunResult],
    baseline: str | None,
    stored: StoppingRule | None = None,
    new_budget: bool = False,
) -> StoppingRule:
    """Returns the rule for the comparisons that open the report of a sweep.

    `planned` has each of the sweep's runs as it would be loaded had it finished without a trial. `stored`
    is the rule of the sweep that they extend, and `new_budget` says that its runs get another budget.
    """
    rows = grouped(planned, lambda run: row_of(run.name))
    seeds, *others = {tuple(sorted(run.seed for run in runs)) for runs in rows.values()}
    if others:
        raise BenchError("study.stop_early needs the same seeds for every strategy and problem.")
    examples = [runs[0] for runs in rows.values()]
    reference = parse_baseline(baseline, examples, flag="study.baseline")
    reference.require_match(examples)
    problems, excluded = group_runs(examples, None, reference, None)
    on_problems = (
        [run for it in problem.runs for run in rows[row_of(it.result.name)]] for problem in problems
    )
    budgets = [{str(stored_settings(run).limits) for run in runs} for runs in on_problems]
    if excluded or any(len(distinct) > 1 for distinct in budgets):
        raise BenchError(
            "study.stop_early needs one budget for all the runs of a problem, and strategies that differ in "
            "more than a budget or a server. Give budget.calls, or another unit, one value."
        )
    rankings = rankings_of(problems, find_suites(problems))
    comparisons = _comparisons(rankings)
    if unpaired := sorted(rows.keys() - {row for each in comparisons for row in each.rows}):
        raise BenchError(
            f"study.stop_early has nothing to compare {unpaired[0]} with. Each problem and model needs the "
            f"baseline ({reference}) and another strategy, from the same start. study.baseline names another."
        )
    share = 1 / sum(pair_weights(rankings).values())
    if stored:
        return _extended(stored, seeds, comparisons, share, new_budget)
    looks, level = _first_looks(len(seeds), min(len(each.challengers) for each in comparisons), share)
    levels = (level / len(looks),) * len(looks)
    efficacy, futility = _bounds(looks, levels, share)
    left = LEVEL - level
    return StoppingRule(
        str(reference),
        seeds,
        looks,
        efficacy,
        futility,
        comparisons,
        levels,
        left,
        "studentised",
        by_recheck=True,
    )


def planned_comparison(pair: Pair) -> PlannedComparison:
    """Identifies a pair of rows as the rule does, by the names of their runs."""
    names = sorted([row_of(group.runs[0].result.name) for group in groups] for groups in pair.groups)
    challengers, baselines = zip(*names, strict=True)
    return PlannedComparison(challengers, baselines)


def _comparisons(rankings: Sequence[Ranking]) -> tuple[PlannedComparison, ...]:
    """Returns those that the rule stops for. A suite's problems would keep it open long after its answer."""
    every = [planned_comparison(pair) for ranking in rankings for pair in ranking.baseline_pairs()]
    in_suites = {part for each in every if len(each.parts) > 1 for part in each.parts}
    return tuple(each for each in every if len(each.parts) > 1 or each.parts.isdisjoint(in_suites))


def _first_looks(seeds: int, strata: int, share: float) -> tuple[Looks, float]:
    """Returns the looks, from the first that can decide, and the level that one launch of them spends."""
    if seeds < (needed := Allowance().minimum_seeds(strata, share)):
        raise BenchError(
            f"study.stop_early needs at least {needed} seeds for any verdict here, and this sweep has "
            f"{seeds}. Give the most that you would pay for, as in 'seed=range(20)'."
        )
    level = Allowance().level([(seeds, seeds)] * strata)
    smallest = share * level / sequential.MAX_WAVES
    first = next(
        n for n in itertools.count(2) if significance.smallest_p_value([(n, n)] * strata) <= smallest
    )
    return sequential.looks_between(first, seeds), level


def _bounds(looks: Looks, levels: Sequence[float], share: float) -> tuple[tuple[float, ...], ...]:
    efficacy = sequential.efficacy_bounds(looks, [share * level for level in levels])
    return efficacy, sequential.futility_bounds(looks, efficacy[-1])


def _extended(
    stored: StoppingRule,
    seeds: tuple[int, ...],
    comparisons: tuple[PlannedComparison, ...],
    share: float,
    new_budget: bool,
) -> StoppingRule:
    """Returns the rule for a sweep that has grown. What it spends comes from the level that was left."""
    seeds = (*stored.seeds, *(seed for seed in seeds if seed not in stored.seeds))
    if not stored.level_left:
        raise BenchError(
            "This sweep's stopping rule spends the whole 5%, so the sweep cannot grow. "
            "`resume` finishes it as it was planned. For a larger study, give another sweep_name."
        )
    added = tuple(n for n in sequential.looks_between(len(stored.seeds), len(seeds)) if n > len(stored.seeds))
    looks = (*stored.looks, *added)
    # Another budget or suite changes the scores at the earlier looks, so those are made and paid for again.
    kept = () if new_budget or not set(stored.comparisons) <= set(comparisons) else stored.levels
    unpaid = len(looks) - len(kept)
    spent = stored.level_left * GROWTH_SHARE if unpaid else 0
    levels = (*kept, *(spent / unpaid for _ in range(unpaid)))
    efficacy, futility = _bounds(looks, levels, share)
    # More seeds are asked for to settle what was given up, so that goes on to the new looks.
    futility = (*[1.0] * len(stored.looks), *futility[-len(added) :]) if added else stored.futility_bounds
    return replace(
        stored,
        seeds=seeds,
        looks=looks,
        efficacy_bounds=efficacy,
        futility_bounds=futility,
        comparisons=comparisons,
        levels=levels,
        level_left=stored.level_left - spent,
    )
