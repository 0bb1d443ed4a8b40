"""Bounds the scores of runs that are in doubt, and asks whether any scores within them change a verdict."""

from collections.abc import Callable, Collection, Sequence

import numpy as np

from autoresearch_bench.analysis.compare.grouping import Group
from autoresearch_bench.analysis.compare.report import ThreatKind, Verdict
from autoresearch_bench.analysis.compare.truncation import TruncatedRun
from autoresearch_bench.core import INITIAL, fitness_of
from autoresearch_bench.stats import Array, Interval, Stratum
from autoresearch_bench.store import CAP_ENDS

_UNKNOWN = (-np.inf, np.inf)


def possible_verdicts(
    groups: Sequence[tuple[Group, Group]],
    doubts: Collection[ThreatKind],
    verdict_if: Callable[[list[Stratum]], Verdict],
) -> set[Verdict]:
    """Returns the verdicts with every run in doubt set against the first row, and with all set for it."""
    bounds = [(_bounds(ours, doubts), _bounds(theirs, doubts)) for ours, theirs in groups]
    return {verdict_if([(ours[end], theirs[1 - end]) for ours, theirs in bounds]) for end in (0, 1)}


def is_in_doubt(group: Group, kind: ThreatKind) -> bool:
    """Tells whether some run of the group could have had another score, for this cause."""
    return not np.array_equal(_bounds(group, [kind]), _bounds(group, []))


def was_capped(run: TruncatedRun) -> bool:
    return run.early_end in CAP_ENDS


def _bounds(group: Group, doubts: Collection[ThreatKind]) -> Array:
    """(2, seeds): the lowest and the highest fitness of each run."""
    bounds = [_run_bounds(run, doubts) for run in group.runs]
    if "unfinished_runs" in doubts:
        bounds += [_UNKNOWN] * len(group.unfinished)
    return np.array(bounds, dtype=float).reshape(-1, 2).T


def _run_bounds(run: TruncatedRun, doubts: Collection[ThreatKind]) -> Interval:
    own = fitness_of(run.score, run.result.maximize)
    low, high = _without_starvation(run, own) if "starved" in doubts else (own, own)
    return low, (np.inf if "ended_by_cap" in doubts and was_capped(run) else high)


def _without_starvation(run: TruncatedRun, own: float) -> Interval:
    """Bounds the run's fitness, had its starved programs had at once the scores that they got later."""
    result = run.result
    rescored = {each.step: each.score for each in result.rescores if each.step < len(run.trials)}
    best = run.fitness_of(run.best_score)[0]
    if rescored:
        scores = {INITIAL: result.initial_score} | {trial.step: trial.score for trial in run.trials}
        fair_best = float(run.fitness_of(*(scores | rescored).values()).max())
        if fair_best != best:
            # Another program may have won, which was neither rechecked nor tested.
            return (fair_best, fair_best) if run.score_kind == "best" else _UNKNOWN
    is_judged_starved = run.score_kind != "best" and result.starved.get("other")
    return own, (np.inf if is_judged_starved else own)
