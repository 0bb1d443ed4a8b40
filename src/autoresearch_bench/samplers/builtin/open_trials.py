"""Keeps a value for each open trial, such as its island, in whichever order the trials are told."""

from __future__ import annotations

from typing import Generic, TypeVar

from autoresearch_bench import Proposal, Trial

T = TypeVar("T")


class OpenTrials(Generic[T]):
    def __init__(self) -> None:
        self._open: list[tuple[Proposal, T]] = []

    def add(self, proposal: Proposal, value: T) -> Proposal:
        self._open.append((proposal, value))
        return proposal

    def pop(self, trial: Trial) -> T:
        # A subclass may have asked for a changed copy of the proposal. That is taken to be the oldest.
        place = next((n for n, (proposal, _) in enumerate(self._open) if proposal is trial.proposal), 0)
        return self._open.pop(place)[1]
