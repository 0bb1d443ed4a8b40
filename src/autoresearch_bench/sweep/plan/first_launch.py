"""Works out what a sweep's first launch fixes: the program that it starts from, and its stopping rule."""

import logging
from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.core import BenchError, Problem, counted
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.problems import known_direction, read_given_program
from autoresearch_bench.store import UNITS, RunResult, Spend, Start, StoppingRule, StoredStart, load_runs

logger = logging.getLogger(__name__)


def read_start(path: Path, problem: Problem) -> StoredStart:
    """Reads what `problem.start_from` names: a run's best program, or a program's file."""
    if not path.exists():
        raise BenchError(f"problem.start_from: {path} does not exist. Name a run's folder or a program.")
    is_folder = problem.evaluator.editable and (path / problem.evaluator.main).is_file()
    if is_folder or (path.is_file() and path.suffix.lower() not in (".json", ".jsonl")):
        if not (program := read_given_program(path, problem.evaluator)):
            raise BenchError(f"problem.start_from: {path} is empty.")
        return StoredStart(program, Start(path.name, spend=None))
    loaded = load_runs([path], known_direction)
    if loaded.faults:
        raise BenchError(f"problem.start_from: {loaded.faults[0]}")
    if len(loaded.runs) != 1:
        example = f", such as {loaded.runs[0].path}" if loaded.runs else ""
        found = counted(len(loaded.runs), "run")
        raise BenchError(f"problem.start_from: {path} holds {found}. Name the folder of one{example}.")
    [run] = loaded.runs
    if run.best_score is None or not run.best_code:
        raise BenchError(f"problem.start_from: the run in {path} has no program with a score.")
    if (run.problem, run.maximize) != (problem.id, problem.maximize):
        other = f"{run.problem}, {'maximised' if run.maximize else 'minimised'}"
        logger.warning(f"problem.start_from: {path} is a run on another problem ({other}).")
    ledger, earlier = run.ledger(), (run.start and run.start.spend) or Spend()._asdict()
    # It inherits what that run spent and inherited. If either is unknown in a unit, so is the sum.
    amounts = {unit: (ledger.total(unit), earlier[unit]) for unit in UNITS}
    spend = {unit: None if None in pair else sum(filter(None, pair)) for unit, pair in amounts.items()}
    origin = (run.start and run.start.origin) or run.hashes.get("initial_program")
    return StoredStart(run.best_code, Start(f"{run.sweep}/{run.name}", spend, origin))


def make_rule(
    specs: Sequence[RunSpec], stored: StoppingRule | None = None, new_budget: bool = False
) -> StoppingRule | None:
    """Returns a rule for the comparisons that `compare` will make of these runs, if one is wanted."""
    if not specs[0].config.study.stop_early:
        return None
    from autoresearch_bench.analysis.study import design_stopping_rule  # It loads numpy.

    return design_stopping_rule(
        list(map(_without_trials, specs)), specs[0].config.study.baseline, stored, new_budget
    )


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
