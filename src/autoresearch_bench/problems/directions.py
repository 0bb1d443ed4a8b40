"""Looks up the direction of imported results, which do not store it: in `--direction`, then the catalog."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems.catalog import known_direction

_MAXIMIZE = {
    **dict.fromkeys(("max", "maximize", "maximise"), True),
    **dict.fromkeys(("min", "minimize", "minimise"), False),
}


def direction_lookup(flags: Iterable[str]) -> Callable[[str], bool | None]:
    """Returns a function that says whether a problem is maximised, or None if that is unknown."""
    given: dict[str, bool] = {}
    for text in flags:
        problem, _, word = (part.strip() for part in text.rpartition("="))
        maximize = _MAXIMIZE.get(word.lower())
        if maximize is None:
            raise BenchError(f"`--direction {text}` should end in max or min, as in `my_problem=min`.")
        if given.setdefault(problem, maximize) != maximize:
            raise BenchError(f"`--direction` gives both max and min for {problem or 'the unknown problems'}.")

    def direction_of(problem: str) -> bool | None:
        if problem in given:
            return given[problem]
        known = known_direction(problem)
        return given.get("") if known is None else known

    return direction_of
