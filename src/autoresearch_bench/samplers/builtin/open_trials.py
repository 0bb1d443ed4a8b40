"""Keeps a value for each open trial, such as its island, in whichever order the trials are told."""

from __future__ import annotations

from typing import Generic, TypeVar

from autoresearch_bench import Candidate, Proposal, Question, Trial

T = TypeVar("T")
R = TypeVar("R", bound=Proposal | Question | Candidate)


class OpenTrials(Generic[T]):
    def __init__(self) -> None:
        self._open: list[tuple[object, T]] = []

    def add(self, request: R, value: T) -> R:
        self._open.append((request, value))
        return request

    def pop(self, trial: Trial) -> T:
        # By identity, since equal requests may have different values.
        # A subclass may have asked for a changed copy of the request. That is taken to be the oldest.
        place = next((n for n, (request, _) in enumerate(self._open) if request is trial.proposal), 0)
        return self._open.pop(place)[1]
