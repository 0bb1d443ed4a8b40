"""Recognises runs that each go on from the best of their own seed, and rows that share their start."""

import math
from collections.abc import Sequence

from autoresearch_bench.analysis.compare.settings import Settings, as_text
from autoresearch_bench.core import grouped
from autoresearch_bench.store import RunResult, row_of

START_KEYS = ("problem.start_from", "problem.initial_program", "hash.initial_program")
_EQUAL_SPEND = 0.1
"""The relative tolerance within which earlier runs count as having had one budget."""


def with_shared_starts(runs: Sequence[RunResult], settings: Sequence[Settings]) -> list[Settings]:
    """Gives one `problem.start_from` to like runs that each go on from their own seed of one sweep.

    Their initial programs differ only as the seeds of that sweep did, so they form one row.
    """

    def rest(index: int) -> Settings:
        return {key: value for key, value in settings[index].items() if key not in START_KEYS}

    def sweep_and_rest(index: int) -> tuple[object, ...]:
        return _source(runs[index])[0], *rest(index).items()

    shared = list(settings)
    for indices in grouped((i for i, run in enumerate(runs) if run.start), sweep_and_rest).values():
        alike = [runs[index] for index in indices]
        one_for_each_seed = len(set(map(_source, alike))) == len({run.seed for run in alike}) > 1
        if one_for_each_seed and all(map(_has_own_seed, alike)):
            sweep, name = _source(alike[0])
            start = as_text(f"{sweep}/{'own' if all(map(_continues_itself, alike)) else row_of(name)}")
            for index in indices:
                shared[index] = dict(sorted({**rest(index), "problem.start_from": start}.items()))
    return shared


def have_same_start(ours: Sequence[RunResult], theirs: Sequence[RunResult]) -> bool:
    """Tells whether two rows began with the same programs, or continue runs of their own that did."""
    our_programs, their_programs = (
        {run.seed: run.hashes.get("initial_program") for run in row} for row in (ours, theirs)
    )
    is_one_program = len({*our_programs.values(), *their_programs.values()}) == 1
    common_seeds = our_programs.keys() & their_programs.keys()
    if is_one_program or (common_seeds and all(our_programs[s] == their_programs[s] for s in common_seeds)):
        return True
    both = [*ours, *theirs]
    if not all(map(_continues_itself, both)):
        return False
    origins = {run.start.origin for run in both if run.start} - {None}
    return len(origins) <= 1 and (len({_source(run)[0] for run in both}) == 1 or _inherit_alike(ours, theirs))


def _source(run: RunResult) -> tuple[str, str]:
    """Returns the sweep and the name of the run that it started from."""
    sweep, _, name = (run.start.source if run.start else "").rpartition("/")
    return sweep, name


def _has_own_seed(run: RunResult) -> bool:
    return _source(run)[1].endswith(f"-seed{run.seed}")


def _continues_itself(run: RunResult) -> bool:
    return _has_own_seed(run) and f"-{run.sampler_type}-" in _source(run)[1]


def _inherit_alike(ours: Sequence[RunResult], theirs: Sequence[RunResult]) -> bool:
    def most(runs: Sequence[RunResult], unit: str) -> float:
        return max(((run.start and run.start.spend) or {}).get(unit) or 0 for run in runs)

    amounts = ((most(ours, unit), most(theirs, unit)) for unit in ("calls", "tokens", "usd", "evaluations"))
    return any(a and math.isclose(a, b, rel_tol=_EQUAL_SPEND) for a, b in amounts)
