"""The damages that an audit tries."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

_MAX_PARTS = 12
_CALLS_SPARED_IN_TURN = 12


@dataclass(frozen=True)
class Edit:
    """One kind of damage to one part of an answer."""

    path: tuple[int | str, ...]
    part: str
    """The path as a subscript, such as `[0].radius`. It is empty for the whole answer."""
    kind: str

    def __str__(self) -> str:
        return f"answer{self.part} {self.kind}"


@dataclass(frozen=True)
class Damage:
    """What a replay does to one function's answers. By default it does nothing."""

    function: str = ""
    edits: tuple[Edit, ...] = ()
    spared_calls: tuple[int, int, int] | None = None
    """If given, all calls raise but those whose number is in this range."""

    def __str__(self) -> str:
        match self.spared_calls:
            case None:
                return ", and ".join(map(str, self.edits))
            case (_, 0, _):
                return "raises on every call"
            case (first, _, 1):
                return f"raises on all calls but call {first + 1}"
        return f"raises on {'even' if self.spared_calls[0] == 0 else 'odd'} calls"

    @property
    def is_total(self) -> bool:
        """Whether nothing of the answer is left, so that it takes no work to give."""
        return any(not edit.path and edit.kind in ("emptied", "set to NaN") for edit in self.edits)


def single_damages(function: str, edits: Sequence[Edit], calls: int) -> Iterator[Damage]:
    """Yields each edit alone, outer parts first, and then the ways to raise in so many calls."""
    paths = sorted(dict.fromkeys(edit.path for edit in edits), key=len)[:_MAX_PARTS]
    yield from (Damage(function, (edit,)) for path in paths for edit in edits if edit.path == path)
    spared = [(0, 0, 1)]
    if calls > 2:
        spared += [(0, sys.maxsize, 2), (1, sys.maxsize, 2)]
    if calls > 1:
        numbers = {calls * turn // _CALLS_SPARED_IN_TURN for turn in range(_CALLS_SPARED_IN_TURN)}
        spared += [(number, number + 1, 1) for number in sorted(numbers)]
    yield from (Damage(function, spared_calls=each) for each in spared)


def paired_damages(accepted: Sequence[Damage], tried: Sequence[Damage]) -> Iterator[Damage]:
    """Pairs each accepted NaN with a doubling of another part, whose check it may have turned off."""
    for first in accepted:
        for second in tried:
            match first.edits, second.edits:
                case [Edit(one, _, "set to NaN")], [Edit(other, _, "scaled by 2")]:
                    are_apart = any(a != b and "*" not in (a, b) for a, b in zip(one, other, strict=False))
                    if are_apart and first.function == second.function:
                        yield Damage(first.function, first.edits + second.edits)
