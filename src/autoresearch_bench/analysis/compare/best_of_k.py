"""Estimates the best of k, from the stored runs: of k independent samples, and of k restarts."""

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.report import ExpectedBest, MatchingSamples, Restarts, finite
from autoresearch_bench.analysis.compare.selection import INDEPENDENT_SAMPLER
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.stats import Array, estimates
from autoresearch_bench.store import Budget

RESTART_COUNTS = (1, 2, 4, 8)


def expected_bests(group: Group, problem: ProblemGroups) -> list[ExpectedBest] | None:
    """Returns the expected best of 1, 2, 5, 10, ... samples, if the group samples independently."""
    if group not in _independent_groups(group, problem):
        return None
    samples = _samples(group)
    sizes = [k for power in range(7) for digit in (1, 2, 5) if (k := digit * 10**power) <= len(samples)]
    return [ExpectedBest(k, finite(problem.sign * estimates.expected_best(samples, k))) for k in sizes]


def matching_samples(group: Group, problem: ProblemGroups) -> MatchingSamples | None:
    """Returns how many independent samples are expected to reach the group's mean."""
    independent = _independent_groups(group, problem)
    if not independent or group in independent or not np.isfinite(group.fitness).all():
        return None
    samples = _samples(independent[0])
    needed = estimates.samples_to_match(samples, estimates.mean(group.fitness))
    return MatchingSamples(independent[0].label, needed, len(samples)) if len(samples) else None


def restarts(problem: ProblemGroups) -> list[Restarts]:
    """Sets one long run against several short ones that share its budget.

    A shorter run is a prefix of a longer one, so truncating the stored runs gives them.
    """
    if problem.score_kind == "recheck":
        return []  # Only the final winner was evaluated again.
    splits = []
    for k in RESTART_COUNTS:
        limits = problem.at.limits.items()
        at = {unit: limit / k if unit in ("usd", "cpu_s") else limit // k for unit, limit in limits}
        groups = [group for group in problem.groups if len(group.runs) >= k]
        if not groups or not all(at.values()):
            break
        expected = {group.label: finite(problem.sign * _best_of(group.runs, k, at)) for group in groups}
        splits.append(Restarts(k, at, expected))
    return splits if len(splits) > 1 else []


def _independent_groups(group: Group, problem: ProblemGroups) -> list[Group]:
    """Returns the groups of independent samples, from the same model, that are most like this one."""
    if problem.score_kind != "best":
        return []  # Only winners are rechecked or tested, so single samples have no score of that kind.
    alike = (other for other in problem.groups if other.example.model == group.example.model)
    independent = (other for other in alike if other.example.sampler_type == INDEPENDENT_SAMPLER)
    return list(filter(group.has_start_of, group.nearest(independent)))


def _samples(group: Group) -> Array:
    """Returns the fitness of each trial, or that of the initial program where it is better."""
    samples = np.concatenate(
        [np.maximum(run.fitness_of(*(t.score for t in run.trials)), run.best_so_far[0]) for run in group.runs]
    )
    scored = samples[np.isfinite(samples)]
    return np.asarray(np.maximum(samples, scored.min()) if len(scored) else scored)


def _best_of(runs: list[TruncatedRun], k: int, at: Budget) -> float:
    """Returns the expected fitness of the best of k runs. The search's score picks it, never the test's."""
    if k > 1:
        runs = [TruncatedRun(run.result, at, run.score_kind) for run in runs]
    search, judged = np.array([run.fitness_of(run.best_score, run.score) for run in runs]).T
    return estimates.expected_of_chosen(search, judged, k)
