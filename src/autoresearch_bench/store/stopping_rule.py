"""The stopping rule of a sweep with `study.stop_early`, as `sweep.json` records it."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class PlannedComparison:
    """A challenger's row and its baseline's, on one problem or on each of several.

    A row is the runs that differ only in their seed. Its name is theirs, without `-seedN`.
    """

    challengers: tuple[str, ...]
    baselines: tuple[str, ...]


@dataclass(frozen=True)
class StoppingRule:
    """A group-sequential design, fixed at the first launch. It and the journals decide each comparison."""

    baseline: str
    """The baseline, in the form of `compare --baseline`."""
    seeds: tuple[int, ...]
    """The seeds of every row, in the order in which they start."""
    looks: tuple[int, ...]
    """How many of them have run after each wave."""
    decided_at: tuple[float, ...]
    """The efficacy bounds: for each look, the p-value at or under which a comparison is decided."""
    hopeless_above: tuple[float, ...]
    """The futility bounds: for each look, the p-value over which it is given up."""
    comparisons: tuple[PlannedComparison, ...]

    def __post_init__(self) -> None:
        one_for_each_look = len(self.looks) == len(self.decided_at) == len(self.hopeless_above)
        if not one_for_each_look or self.looks[-1:] != (len(self.seeds),):
            raise ValueError("the stopping rule's seeds, looks and levels do not agree")

    @property
    def rows(self) -> list[str]:
        return sorted({row for each in self.comparisons for row in (*each.challengers, *each.baselines)})


def row_of(run_name: str) -> str:
    """Returns the name of a run's row."""
    return run_name.rpartition("-seed")[0]
