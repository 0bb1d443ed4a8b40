"""The figures of one comparison, as they stand in the JSON document."""

from __future__ import annotations

from collections import Counter
from typing import Any, get_args

import numpy as np

from autoresearch_bench.analysis.compare import curves, resources
from autoresearch_bench.analysis.compare.examples import describe_winner
from autoresearch_bench.analysis.compare.failures import describe_errors
from autoresearch_bench.analysis.compare.grouping import Group, ProblemComparison
from autoresearch_bench.analysis.compare.ranking import Row, Table
from autoresearch_bench.analysis.compare.restarts import depth_against_restarts
from autoresearch_bench.analysis.compare.truncation import Entry, run_name
from autoresearch_bench.analysis.compare.verdicts import Verdicts
from autoresearch_bench.core.records import Outcome, fitness_of
from autoresearch_bench.stats import estimates
from autoresearch_bench.stats.significance import Array, rounded, shift_interval
from autoresearch_bench.store.journal.ledger import UNITS, Spend

INDEPENDENT = "random"


def summarise(comparison: ProblemComparison, verdicts: Verdicts) -> Table:
    example, entries = comparison.example, comparison.entries
    sign = 1 if example.maximize else -1
    groups = [_group(group, comparison, verdicts, sign) for group in comparison.groups]
    figures = {
        "title": comparison.title,
        "problem": example.problem,
        "parameters": example.parameters,
        "evaluator": example.hashes.get("evaluator"),
        "imported": example.foreign,
        "model": comparison.model,
        "maximize": example.maximize,
        "at": comparison.at.limits,
        "initial_score": sign * _initial(entries),
        # The reference is for the parameters of the search.
        "reference": None if comparison.measure == "test" else example.reference,
        "score": comparison.measure,
        "test_parameters": comparison.test_parameters,
        "cautions": sorted({caution for entry in entries for caution in entry.run.cautions}),
        "missing": comparison.missing,
        "groups": groups,
        "restarts": depth_against_restarts(comparison),
    }
    rows = [
        Row(entry, [group], float(estimates.median(group.fitness)))
        for entry, group in zip(groups, comparison.groups, strict=True)
    ]
    return Table(figures, rows, lambda row, other, level: shift_interval(row.strata(other)[0], level))


def _group(group: Group, comparison: ProblemComparison, verdicts: Verdicts, sign: int) -> dict[str, Any]:
    entries, run = group.entries, group.entries[0].run
    outcomes = sum((entry.ledger.outcomes for entry in entries), Counter[Outcome]())
    attempts = sum(entry.ledger.attempts for entry in entries)
    charted = dict.fromkeys(["calls", "tokens", "usd", *comparison.at.limits])
    return {
        "label": group.label,
        "sampler": run.sampler_type,
        "mode": run.sampler_mode,
        "model": run.model,
        "settings": group.label_settings,
        "is_baseline": group.is_baseline,
        "seeds": len(entries),
        **_scores(group.fitness, _initial(entries), sign),
        **_search_and_test(entries, sign, is_tested=comparison.test_parameters is not None),
        "valid_rate": outcomes["scored"] / attempts if attempts else None,
        **{unit: resources.mean_spend(entries, unit) for unit in UNITS},
        "budget_share": resources.budget_share(entries, comparison.at.limits),
        "spend_by_model": _spend_by_model(entries),
        "finished_early": resources.early_ends(entries).total(),
        "early_ends": dict(resources.early_ends(entries)),
        "framework": resources.describe_framework(entries),
        "starved": resources.starved(entries),
        "start": run.start,
        "revisions": group.revisions,
        "versus": [verdicts.versus([group], [baseline]) for baseline in comparison.baselines_of(group)],
        **_against_sampling(group, comparison, sign),
        "outcomes": {kind: outcomes[kind] for kind in get_args(Outcome) if outcomes[kind]},
        "errors": describe_errors(entries),
        "runs": [_run(entry) for entry in entries],
        "winner": describe_winner(max(entries, key=_rank_as_winner)),
        "curves": {unit: curve for unit in charted if (curve := curves.best_so_far(entries, unit, sign))},
    }


def _scores(fitness: Array, initial: float, sign: int) -> dict[str, Any]:
    def in_score_units(interval: estimates.Interval | None) -> list[float] | None:
        return sorted(sign * end for end in interval) if interval and np.isfinite(interval).all() else None

    scored = fitness[np.isfinite(fitness)]
    mean = estimates.mean(scored) if len(scored) else -np.inf
    return {
        "unscored": len(fitness) - len(scored),
        "mean": sign * mean,
        "mean_interval": in_score_units(estimates.mean_interval(scored) if len(scored) else None),
        "median": sign * float(estimates.median(fitness)),
        "median_interval": in_score_units(estimates.median_interval(fitness)),
        "best": sign * float(fitness.max()),
        "gain": mean - initial,
    }


def _search_and_test(entries: list[Entry], sign: int, is_tested: bool) -> dict[str, float | None]:
    """Both medians, and how much worse that of the test is."""
    if not is_tested:
        return {"search_median": None, "test_median": None, "gap": None}
    fitness = np.array([[fitness_of(score, sign > 0) for score in (e.best, e.test)] for e in entries])
    search, test = (float(estimates.median(column)) for column in fitness.T)
    return {"search_median": sign * search, "test_median": sign * test, "gap": search - test}


def _rank_as_winner(entry: Entry) -> float:
    """Never by the test, or the program that is shown would have been chosen by it."""
    return fitness_of(entry.best if entry.measure == "test" else entry.score, entry.run.maximize)


def _against_sampling(group: Group, comparison: ProblemComparison, sign: int) -> dict[str, Any]:
    figures: dict[str, Any] = {"expected_best": None, "matching_samples": None}
    alike = [other for other in comparison.groups if other.settings["model"] == group.settings["model"]]
    pools = group.nearest(other for other in alike if other.settings["sampler"] == INDEPENDENT)
    # Only winners are rechecked or tested, so single samples have no score of that kind.
    if not pools or comparison.measure != "best":
        return figures
    if group in pools:
        figures["expected_best"] = curves.expected_bests(group, sign)
    elif np.isfinite(group.fitness).all():
        figures["matching_samples"] = curves.matching_samples(pools[0], estimates.mean(group.fitness))
    return figures


def _run(entry: Entry) -> dict[str, Any]:
    first, second = (rounded(fitness_of(score, entry.run.maximize)) for score in (entry.best, entry.recheck))
    return {
        "run": run_name(entry.run),
        "seed": entry.run.seed,
        "score": entry.score,
        "best_score": entry.best,
        "best_step": None if entry.best is None else entry.winner,
        "recheck": entry.recheck,
        "test_score": entry.test,
        "repeated": second >= first if entry.rechecked else None,
    }


def _initial(entries: list[Entry]) -> float:
    return float(estimates.median(np.array([entry.best_so_far[0] for entry in entries])))


def _spend_by_model(entries: list[Entry]) -> dict[str, dict[str, float | None]]:
    """Means per run."""
    lacking = {unit for entry in entries for unit in entry.unmetered}
    by_model: dict[str, dict[str, float | None]] = {}
    for name in sorted({name for entry in entries for name in entry.ledger.spend_by_model}):
        means = np.mean([entry.ledger.spend_by_model.get(name, Spend()) for entry in entries], axis=0)
        # A model without prices leaves the run's total unknown, and not another model's share.
        by_model[name] = {
            unit: None if unit in lacking and not mean else float(mean)
            for unit, mean in zip(UNITS, means, strict=True)
        }
    return by_model
