"""`study.stop_early`: fixes the rule at launch, and says which runs each wave has."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.analysis.study.design import design_stopping_rule
from autoresearch_bench.analysis.study.interim import Study
from autoresearch_bench.engine.run import Run
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.reports.wording.stopping import progress_lines
from autoresearch_bench.store.results.run_result import RunFollower, RunResult
from autoresearch_bench.store.stopping_rule import StoppingRule


def make_rule(specs: Sequence[RunSpec]) -> StoppingRule | None:
    """It covers the comparisons that `compare` will make of these runs. None without `study.stop_early`."""
    if not specs[0].config.study.stop_early:
        return None
    return design_stopping_rule(list(map(_without_trials, specs)), specs[0].config.study.baseline)


def _without_trials(spec: RunSpec) -> RunResult:
    """The run as `compare` would load it had it ended at once, which is enough to find its table and row."""
    config, problem = spec.config, spec.problem
    return RunResult(
        run_id=spec.name,
        name=spec.name,
        status="finished",
        ended_by="sampler",
        sampler_type=str(config.sampler.name),
        sampler_mode=config.mode,
        model=str(config.model.name),
        problem=problem.id,
        parameters=dict(problem.evaluator.parameters),
        test_parameters=None if problem.test_parameters is None else dict(problem.test_parameters),
        seed=config.seed,
        maximize=problem.maximize,
        initial_score=None,
        best_score=None,
        best_step=None,
        best_code="",
        sweep="",
        sweep_id="",
        started_at=0,
        ended_at=0,
        fingerprint=spec.name,
        config=config.stored(),
        swept=spec.swept,
        hashes=spec.hashes,
        start=spec.start,
        steps=[],
        path=Path(spec.name),
    )


class Waves:
    """One launch's way through a study. It keeps nothing on disk: each look is made from the journals."""

    def __init__(self, rule: StoppingRule, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._ended: dict[Run, RunResult] = {}
        self._study = Study(rule, [])

    def next_wave(self) -> list[Run]:
        """Call it while no run is being driven. It is empty when this launch has nothing left to do.

        A run that failed in an earlier launch is tried again before its wave is judged.
        """
        untried = []
        for run in self._runs:
            if not (run.status or run.already_finished):
                untried.append(run)
            elif run not in self._ended and run.journal.launch:
                self._ended[run] = RunFollower(run.journal.directory).poll()
        self._study = study = Study(self._study.rule, self._ended.values())
        due = [run for run in untried if study.is_due(run.spec.name, run.spec.config.seed)]
        # Mending a failed run can decide an earlier wave. Runs that had begun by then are still finished.
        return due or [run for run in untried if run.journal.launch]

    def not_spared(self) -> list[Run]:
        """Those that have begun, or that a comparison may still need."""
        is_skipped = self._study.is_skipped
        return [
            run
            for run in self._runs
            if run.journal.launch or not is_skipped(run.spec.name, run.spec.config.seed)
        ]

    def describe(self) -> list[str]:
        """Where each comparison stood at the last look."""
        spared = len(self._runs) - len(self.not_spared())
        return [
            *progress_lines(self._study),
            f"The stopping rule spared {spared:,} of {len(self._runs):,} runs.",
        ]
