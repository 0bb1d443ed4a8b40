"""The seeds under which a run evaluates a program."""

from __future__ import annotations

from collections.abc import Mapping

from autoresearch_bench.core.hashing import derive_seed
from autoresearch_bench.store.journal.records import Purpose


def evaluation_seeds(
    seed: int, revisions: Mapping[str, int], purpose: Purpose, times: int, code: str
) -> list[int]:
    """`seed` and `revisions` are the run's. The purpose of the search's own evaluations is `repeat`."""
    if revisions["seeding"] > 1:
        # All programs meet the same draws, so that their scores differ by merit and not by luck.
        return [derive_seed(seed, purpose, n) for n in range(times)]
    # Stored sweeps keep revision 1. They have no `evaluation.repeats`.
    if purpose == "repeat":
        return [derive_seed(seed, "program", code)]
    return [derive_seed(seed, purpose, n, code) for n in range(times)]
