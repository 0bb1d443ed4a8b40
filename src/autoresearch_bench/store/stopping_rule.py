"""The stopping rule of a sweep with `study.stop_early`, as `sweep.json` records it."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field


@dataclass(frozen=True)
class PlannedComparison:
    """A challenger's row and its baseline's, on one problem or on each of several.

    A row is the runs that differ only in their seed. Its name is theirs, without `-seedN`.
    """

    challengers: tuple[str, ...]
    baselines: tuple[str, ...]

    @property
    def rows(self) -> tuple[str, ...]:
        return *self.challengers, *self.baselines

    @property
    def parts(self) -> set[tuple[str, str]]:
        """The challenger's row and the baseline's, on each problem."""
        return set(zip(self.challengers, self.baselines, strict=True))


@dataclass(frozen=True)
class StoppingRule:
    """A group-sequential design, fixed before its runs start. It and the journals decide each comparison."""

    baseline: str
    """The baseline, in the form of `compare --baseline`."""
    seeds: tuple[int, ...]
    """The seeds of every row, in the order in which they start."""
    looks: tuple[int, ...]
    """How many of them have run after each wave."""
    efficacy_bounds: Annotated[tuple[float, ...], Field(alias="decided_at")]
    """For each look, the p-value at or under which a comparison is decided."""
    futility_bounds: Annotated[tuple[float, ...], Field(alias="hopeless_above")]
    """For each look, the p-value over which it is given up."""
    comparisons: tuple[PlannedComparison, ...]
    """Those that it stops for."""
    levels: tuple[float, ...] = ()
    """For each look, what it spends of the 5%, for all the sweep's pairs of rows together."""
    level_left: float = 0
    """What is kept back for the sweep to grow."""
    test: Literal["permutation", "studentised"] = "permutation"
    """`studentised` is the permutation test together with Brunner and Munzel's."""
    by_recheck: bool = False
    """Without a held-out test, it judges a run by its recheck and not by its best score."""

    def __post_init__(self) -> None:
        one_for_each_look = len(self.looks) == len(self.efficacy_bounds) == len(self.futility_bounds)
        one_for_each_look &= len(self.levels) in (0, len(self.looks))
        if not one_for_each_look or self.looks[-1:] != (len(self.seeds),):
            raise ValueError("the stopping rule's seeds, looks and levels do not agree")

    def level(self, look: int) -> float:
        """Returns the level of a look, counted from 0. Without `levels`, its comparisons share it all."""
        return self.levels[look] if self.levels else self.efficacy_bounds[look] * len(self.comparisons)

    @property
    def stages(self) -> list[tuple[int, float, float]]:
        """The seeds, the efficacy bound and the futility bound of each look."""
        return list(zip(self.looks, self.efficacy_bounds, self.futility_bounds, strict=True))

    @property
    def rows(self) -> list[str]:
        return sorted({row for each in self.comparisons for row in each.rows})


def row_of(run_name: str) -> str:
    """Returns the name of a run's row."""
    return run_name.rpartition("-seed")[0]
