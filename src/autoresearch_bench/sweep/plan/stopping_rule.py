"""Fixes the stopping rule of `study.stop_early` at a sweep's first launch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.analysis.study.design import design_stopping_rule
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.stopping_rule import StoppingRule


def make_rule(specs: Sequence[RunSpec]) -> StoppingRule | None:
    """Returns a rule for the comparisons that `compare` will make of these runs, if one is wanted."""
    if not specs[0].config.study.stop_early:
        return None
    return design_stopping_rule(list(map(_without_trials, specs)), specs[0].config.study.baseline)


def _without_trials(spec: RunSpec) -> RunResult:
    """Returns a result with no trials, which is enough to find the run's table and row."""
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
