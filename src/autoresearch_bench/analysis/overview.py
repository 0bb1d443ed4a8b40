"""Sums up the state of some runs, and each strategy's commonest errors.

The records' fields are the keys of `show --json`.
"""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.analysis.study.interim import skipped_by_early_stop, studies_in
from autoresearch_bench.core import grouped
from autoresearch_bench.store import ErrorGroup, Loaded, RunResult, UnstartedRun, commonest_errors, has_failed

MAX_ERRORS = 10
"""The kinds of error that are listed for each strategy."""


@dataclass(frozen=True)
class RunState:
    run: str
    path: str
    status: str
    budget: dict[str, float]


@dataclass(frozen=True)
class StartedRunState(RunState):
    error: str | None
    ended_by: str | None
    log: str | None
    """The end of what a framework printed, if it stopped early."""
    trials: int
    spend: dict[str, float | None]
    outcomes: dict[str, int]
    valid_rate: float | None
    initial_score: float | None
    best_score: float | None
    best_step: int | None
    test_score: float | None


@dataclass(frozen=True)
class TrialReference:
    run: str
    index: int


@dataclass(frozen=True)
class StrategyErrors:
    strategy: str
    trials: int
    failed: int
    calls: int
    cut_off: int
    outcomes: dict[str, int]
    errors: list[ErrorGroup[TrialReference]]


@dataclass(frozen=True)
class SweepOverview:
    sweep: str
    runs: list[RunState]
    strategies: list[StrategyErrors]


def sweep_overviews(loaded: Loaded) -> list[SweepOverview]:
    started = grouped(loaded.runs, lambda run: run.sweep)
    unstarted = grouped(loaded.unstarted, lambda run: run.sweep)
    studies = studies_in(loaded)

    def unstarted_state(run: UnstartedRun) -> RunState:
        status = "not needed" if skipped_by_early_stop(run, studies) else "not started"
        return RunState(run.path.name, str(run.path), status, stored_settings(run).limits)

    return [
        SweepOverview(
            sweep,
            [*map(run_state, started.get(sweep, ())), *map(unstarted_state, unstarted.get(sweep, ()))],
            errors_by_strategy(started.get(sweep, ()), MAX_ERRORS),
        )
        for sweep in started | unstarted
    ]


def run_state(run: RunResult) -> StartedRunState:
    ledger = run.ledger()
    return StartedRunState(
        run=run.name,
        path=str(run.path),
        status=run.status,
        budget=stored_settings(run).limits,
        error=run.error,
        ended_by=run.ended_by,
        log=run.framework.log if run.framework else None,
        trials=ledger.trials,
        spend={unit: ledger.total(unit) for unit in ledger.spend._fields},
        outcomes=dict(ledger.outcomes.most_common()),
        valid_rate=ledger.valid_rate,
        initial_score=run.initial_score,
        best_score=run.best_score,
        best_step=run.best_step,
        test_score=run.test_score,
    )


def errors_by_strategy(runs: Sequence[RunResult], limit: int) -> list[StrategyErrors]:
    """Counts each strategy's errors over all its problems and seeds, and keeps the `limit` commonest."""
    modes, models = {run.sampler_mode for run in runs}, {run.model for run in runs}

    def label(run: RunResult) -> str:
        words = [run.sampler_type]
        words += [word for word, among in [(run.sampler_mode, modes), (run.model, models)] if len(among) > 1]
        swept = {key: value for key, value in run.swept.items() if not key.startswith("problem.")}
        return " ".join([*words, *(_setting(key, value) for key, value in swept.items())])

    return [
        StrategyErrors(
            strategy=name,
            trials=sum(len(run.steps) for run in members),
            failed=sum(has_failed(step) for run in members for step in run.steps),
            calls=sum(step.is_call for run in members for step in run.steps),
            cut_off=sum(step.is_cut_off for run in members for step in run.steps),
            outcomes=dict(Counter(step.outcome for run in members for step in run.steps)),
            errors=[
                ErrorGroup(it.outcome, it.message, it.count, TrialReference(it.example.run, it.example.index))
                for it in commonest_errors(members, limit)
            ],
        )
        for name, members in grouped(runs, label).items()
    ]


def _setting(key: str, value: object) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    return f"{key}={PurePath(text).name if key.endswith('_file') else text}"
