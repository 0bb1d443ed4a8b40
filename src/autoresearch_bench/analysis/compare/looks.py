"""Finds how often a pair of rows has been looked at, from the launches in their journals.

A look is a launch that added or replaced the pair's seeds, budget or problems. Launches that overlap in
time are one look, and a resume that only finishes runs is none.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from autoresearch_bench.analysis.compare.ranking import Pair
from autoresearch_bench.analysis.compare.report import Stop
from autoresearch_bench.stats import Allowance, Sizes, WorstCaseTest, sequential, significance
from autoresearch_bench.store import RunResult, Span, StoppingRule

_SAME_LAUNCH_S = 1.0
"""A run that ends at once may do so before the next run of its launch has begun."""


@dataclass(frozen=True)
class Look:
    """The latest look at a pair of rows, before the correction for the report's other pairs."""

    number: int
    level: float
    test: WorstCaseTest
    tested: Pair | None
    """The rows with just the runs that it tests. None if some of those failed."""
    allowance: Allowance | None = None
    """What it leaves for later looks. None under a stopping rule, which plans them."""
    rule: StoppingRule | None = None
    stop: Stop | None = None
    """Where it stands, if it is one of the comparisons that the rule stops for."""


def latest_look(pair: Pair, rules: Mapping[str, StoppingRule]) -> Look:
    """Tests all the pair's runs, at the level that its earlier looks left. `rules` is by sweep."""
    ours, theirs = ({run.sweep_id for group in row.groups for run in group.results} for row in pair)
    # A stopping rule has paid for its own waves, and left the rest.
    ruled = {sweep: left for sweep in ours & theirs & rules.keys() if (left := rules[sweep].level_left)}
    allowance = Allowance(min(ruled.values()), len(ruled)) if ruled else Allowance()
    for sizes in list(_sizes_by_look(pair, set(ruled)))[:-1]:
        allowance = allowance.after(sizes)
    strata = pair.strata
    sizes, test = significance.sizes_of(strata), sequential.worst_case_test(strata)
    return Look(allowance.looks + 1, allowance.level(sizes), test, pair, allowance.after(sizes))


def _sizes_by_look(pair: Pair, ruled_sweeps: set[str]) -> Iterator[Sizes]:
    """Yields the seeds that the rows had on each problem after each look, oldest first."""
    groups = pair.groups
    seeds = {group: set[int]() for both in groups for group in both}
    launches = [(span, group, run) for group in seeds for run in group.results for span in _spans(run)]
    launches.sort(key=lambda launch: launch[0].start)
    end, counts = -math.inf, False
    for (span, group, run), following in zip(launches, [*launches[1:], None], strict=True):
        seeds[group].add(run.seed)
        end, counts = max(end, span.end), counts or run.sweep_id not in ruled_sweeps
        if counts and (following is None or following[0].start > end + _SAME_LAUNCH_S):
            yield [(len(seeds[a]), len(seeds[b])) for a, b in groups]
            counts = False


def _spans(run: RunResult) -> list[Span]:
    """A run that was read without its journal is taken to have been launched once, with its sweep."""
    return run.spans or [Span(run.started_at, run.ended_at or run.started_at)]
