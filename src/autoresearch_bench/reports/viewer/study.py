"""Holds the runs under a folder and their comparison, and keeps both up to date."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from autoresearch_bench.analysis import StartedRunState, run_state
from autoresearch_bench.analysis.compare import Placement, Report, build_report, place_runs, run_name
from autoresearch_bench.core import BenchError
from autoresearch_bench.store import (
    ErrorGroup,
    Example,
    FollowingReader,
    Journal,
    Loaded,
    RunResult,
    Transcript,
    UnstartedRun,
    commonest_errors,
    load_runs,
    unpacked,
)

_Run = TypeVar("_Run", RunResult, UnstartedRun)


class StudyRun:
    """A run, with the figures that are derived from it when first needed."""

    def __init__(self, result: RunResult, journal: Journal | None) -> None:
        self.result = result
        self._journal = journal

    @cached_property
    def state(self) -> StartedRunState:
        return run_state(self.result)

    @cached_property
    def winners(self) -> list[int]:
        return self.result.ledger().winners

    @cached_property
    def errors(self) -> list[ErrorGroup[Example]]:
        return commonest_errors([self.result], None)

    def transcript(self) -> Transcript:
        return Transcript(self.result, self._journal)


class Study:
    """The runs under a folder or in a bundle, as of the last `refresh`."""

    def __init__(self, path: Path, direction_of: Callable[[str], bool | None]) -> None:
        self.path = path
        self._folder = unpacked(path)
        self._direction_of = direction_of
        self._reader = FollowingReader()
        self.loaded = Loaded([])
        self.runs: dict[str, StudyRun] = {}
        """By the name that links use, oldest sweep first."""
        self._comparison: tuple[Report, dict[str, Placement]] | None = None
        self.refresh()

    def refresh(self) -> bool:
        """Reads what is new, and says whether there was any."""
        loaded = _with_distinct_sweeps(load_runs([self._folder], self._direction_of, reader=self._reader))
        if not loaded.runs and not loaded.unstarted:
            raise BenchError("\n".join(loaded.faults) or f"No run has begun under {self.path}.")
        if loaded == self.loaded:
            return False
        if _comparable(loaded) != _comparable(self.loaded):
            self._comparison = None
        known = self.runs
        self.loaded, self.runs = loaded, {}
        for result in loaded.runs:
            name = run_name(result)
            is_same = name in known and known[name].result == result
            self.runs[name] = known[name] if is_same else StudyRun(result, self._reader.journal(result))
        return True

    @property
    def report(self) -> Report:
        """What `compare` finds by default. It is the same object until a run begins or ends."""
        return self._compared()[0]

    def placement(self, run: StudyRun) -> Placement:
        return self._compared()[1][run.result.run_id]

    @property
    def labels(self) -> dict[str, bool]:
        """Each strategy's label, and whether it is a baseline. A report has only those that finished."""
        return {placement.label: placement.is_baseline for placement in self._compared()[1].values()}

    def _compared(self) -> tuple[Report, dict[str, Placement]]:
        if not self._comparison:
            self._comparison = build_report(self.loaded, quotes=False), place_runs(self.loaded.runs)
        return self._comparison


def _comparable(loaded: Loaded) -> object:
    """Returns what a comparison depends on. A run that goes on is in none of its figures."""
    runs = [run.run_id if run.status == "running" else run for run in loaded.runs]
    return runs, loaded.unstarted, loaded.faults, loaded.rules


def _with_distinct_sweeps(loaded: Loaded) -> Loaded:
    """Adds their ids to sweeps that share a name, so that a run's name, and so a link, is never ambiguous."""
    sweeps = {(run.sweep, run.sweep_id) for runs in (loaded.runs, loaded.unstarted) for run in runs}
    counts = Counter(name for name, _ in sweeps)

    def renamed(runs: list[_Run]) -> list[_Run]:
        return [
            replace(run, sweep=f"{run.sweep}~{run.sweep_id[:8]}") if counts[run.sweep] > 1 else run
            for run in runs
        ]

    return replace(loaded, runs=renamed(loaded.runs), unstarted=renamed(loaded.unstarted))
