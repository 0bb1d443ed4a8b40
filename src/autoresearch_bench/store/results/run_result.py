"""A run as comparisons and tracking see it: all its figures, without the prompts and replies."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from autoresearch_bench.core import INITIAL, Isolation, Outcome, Status, revisions
from autoresearch_bench.store.files import load_record
from autoresearch_bench.store.journal.journal import Journal
from autoresearch_bench.store.journal.ledger import Budget, Ledger, Step
from autoresearch_bench.store.journal.records import Span, Start
from autoresearch_bench.store.results.result_file import ResultBuilder


@dataclass(frozen=True)
class HeldOutResult:
    """The held-out test's result for a program that was once the search's best."""

    step: int
    outcome: Outcome
    score: float | None
    error: str | None


@dataclass(frozen=True)
class Recheck:
    """The best program's scores under fresh seeds, and their median."""

    score: float | None
    scores: list[float | None]


@dataclass(frozen=True)
class Rescore:
    """The score of a starved trial's program, once it had its cores."""

    step: int
    score: float | None


@dataclass(frozen=True)
class FrameworkResult:
    """What reports use of a framework's own process."""

    checkpoint_resumes: int
    log: str | None
    guards: list[str] | None = None


@dataclass(frozen=True)
class RunResult:
    """A run's result. Its fields are those of `result.json`, but for `path` and the last three."""

    run_id: str
    name: str
    status: Status | Literal["running"]
    """`running` is never stored. Only `load_runs` tells it from `interrupted`."""
    sampler_type: str
    sampler_mode: str
    model: str
    problem: str
    seed: int
    maximize: bool
    initial_score: float | None
    best_score: float | None
    best_step: int | None
    best_code: str
    sweep: str
    sweep_id: str
    started_at: float
    """When its sweep was first launched."""
    ended_at: float | None
    """None while the run goes on, and after a kill."""
    fingerprint: str
    """The same for runs with the same seed, prompts and replies."""
    config: dict[str, Any]
    steps: list[Step]
    path: Path
    """The run's folder; for a flat result of another tool, the file."""
    error: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    swept: dict[str, Any] = field(default_factory=dict)
    hashes: dict[str, str] = field(default_factory=dict)
    git_commit: str | None = None
    reference: float | None = None
    cautions: list[str] = field(default_factory=list)
    recheck: Recheck | None = None
    test_parameters: dict[str, Any] | None = None
    test_score: float | None = None
    tests: list[HeldOutResult] = field(default_factory=list)
    overspend: dict[str, int | float] = field(default_factory=dict)
    starved: dict[str, int] = field(default_factory=dict)
    rescores: list[Rescore] = field(default_factory=list)
    guards: list[str] | None = None
    """Those that every evaluation had. None if none recorded them."""
    initial_program: str | None = None
    suffix: str = ".py"
    isolation: Isolation | None = None
    """None for another tool's result."""
    initial_raised_calls: int = 0
    ended_by: str | None = None
    start: Start | None = None
    framework: FrameworkResult | None = None
    revisions: dict[str, int] = field(default_factory=lambda: dict.fromkeys(revisions.CURRENT, 1))
    package_versions: list[str] = field(default_factory=list)
    """The release that began its sweep, and then each other that launched it."""
    packages: dict[str, str] = field(default_factory=dict)
    """The version of each package that the evaluator declares. Several, if it changed between launches."""
    weights: dict[str, str] = field(default_factory=dict)
    """What each model's server reported of its weights. Several, if that changed between launches."""
    programs: dict[int, str] = field(default_factory=dict)
    """The code of each program that was once the best, and of its ancestors, by index."""
    spans: list[Span] = field(default_factory=list)
    """When it was first launched, and launched with another budget. A report counts its looks from them."""
    foreign: bool = False
    """Whether another tool wrote it. Then it has no hashes, parents or sweep of its own."""

    def test_of(self, step: int | None) -> HeldOutResult | None:
        return next((test for test in self.tests if test.step == step), None)

    def raised_calls(self, step: int | None) -> int:
        """Returns the calls in which that trial's program raised and its evaluator went on."""
        return self.initial_raised_calls if step is None or step == INITIAL else self.steps[step].raised_calls

    def new_ledger(self, budget: Budget | None = None) -> Ledger:
        """Returns an empty ledger for this run."""
        return Ledger(self.initial_score, self.maximize, budget)

    def ledger(self) -> Ledger:
        """Returns a ledger with all the run's trials entered."""
        ledger = self.new_ledger()
        for step in self.steps:
            ledger.enter(step)
        return ledger

    def with_programs(self, code_of: Callable[[int], str | None]) -> RunResult:
        """Fills `programs` with those that a report may show, whichever budget it cuts the run at."""
        kept = {INITIAL}
        for index in self.ledger().winners:
            while index not in kept and 0 <= index < len(self.steps):
                kept.add(index)
                index = (self.steps[index].parents or [INITIAL])[-1]
        return replace(self, programs={i: code for i in kept if (code := code_of(i)) is not None})


def to_result(summary: Mapping[str, Any], steps: list[Step], path: Path) -> RunResult:
    """Builds a run from the keys of `result.json`. Keys that are not among its fields are dropped."""
    return load_record(RunResult, {**summary, "steps": steps, "path": path})


class RunFollower:
    """Follows a run's journal. Each poll reads only the new lines."""

    def __init__(self, directory: Path) -> None:
        self.journal = Journal(directory)
        self._builder = ResultBuilder(self.journal)

    def poll(self, *, with_programs: bool = False) -> RunResult:
        """Returns the run as far as its journal has got."""
        command_end = self.journal.command_end
        self.journal.refresh()
        # A new launch may have another budget, and a command's end adds CPU time to its last trial.
        if self.journal.launch is not self._builder.launch or self.journal.command_end is not command_end:
            self._builder = ResultBuilder(self.journal)
        for _ in self._builder.read():
            pass
        run = to_result(self._builder.summary(), self._builder.steps, self.journal.directory)
        return run.with_programs(self._code) if with_programs else run

    def _code(self, index: int) -> str | None:
        record = self.journal.evaluation(index)
        return (record.code or "") if record else None
