"""`study.stop_early`: fixes the rule at launch, and says which runs each wave has."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from autoresearch_bench.analysis.compare.across_problems import across_problems
from autoresearch_bench.analysis.compare.grouping import ProblemComparison, arrange
from autoresearch_bench.analysis.compare.verdicts import Verdicts
from autoresearch_bench.analysis.study.interim import Study
from autoresearch_bench.analysis.study.verdicts import planned
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.terminal import counted, one_line, table
from autoresearch_bench.core.utils import grouped
from autoresearch_bench.engine.run import Run
from autoresearch_bench.engine.spec import RunSpec
from autoresearch_bench.reports.compare.comparison import read_baseline
from autoresearch_bench.reports.wording.stopping import stop_text
from autoresearch_bench.stats import sequential
from autoresearch_bench.stats.significance import LEVEL
from autoresearch_bench.store.results.run_result import RunFollower, RunResult
from autoresearch_bench.store.stopping_rule import PlannedComparison, StoppingRule, row_of


def make_rule(specs: Sequence[RunSpec]) -> StoppingRule | None:
    """It covers the comparisons that `compare` will make of these runs. None without `study.stop_early`."""
    if not specs[0].config.study.stop_early:
        return None
    rows = grouped(specs, lambda spec: row_of(spec.name))
    seeds = _common_seeds(rows)
    examples = [_without_trials(alike[0]) for alike in rows.values()]
    baseline = read_baseline(specs[0].config.study.baseline, examples, flag="study.baseline")
    baseline.require_match(examples)
    tables, aside = arrange(examples, None, baseline, None)
    budgets = [{str(entry.run.config["budget"]) for entry in each.entries} for each in tables]
    if aside or any(len(distinct) > 1 for distinct in budgets):
        raise BenchError(
            "study.stop_early needs one budget for all the runs of a problem, and strategies that differ in "
            "more than a budget or a server. Give budget.calls, or another unit, one value."
        )
    comparisons = tuple(_comparisons(tables, Verdicts(baseline)))
    looks, level = sequential.looks_for(len(seeds)), LEVEL / max(1, len(comparisons))
    rule = StoppingRule(
        baseline=str(baseline),
        seeds=seeds,
        looks=looks,
        decided_at=tuple(sequential.decided_at(looks, level).tolist()),
        hopeless_above=tuple(sequential.hopeless_above(looks, level).tolist()),
        comparisons=comparisons,
    )
    if alone := sorted(rows.keys() - rule.rows):
        raise BenchError(
            f"study.stop_early has nothing to compare {alone[0]} with. Each problem and model needs the "
            f"baseline ({baseline}) and another strategy, from the same start. study.baseline names another."
        )
    return rule


def describe_rule(rule: StoppingRule) -> str:
    rows = [
        (
            seeds,
            seeds * len(rule.rows),
            f"{decided:.2g}",
            f"{hopeless:.2g}" if hopeless < 1 and seeds < rule.looks[-1] else "-",
        )
        for seeds, decided, hopeless in zip(rule.looks, rule.decided_at, rule.hopeless_above, strict=True)
    ]
    looks = table(["seeds", "runs at most", "decided at p", "hopeless above p"], rows)
    comparisons = counted(len(rule.comparisons), "comparison")
    return f"Seeds start in waves, for {comparisons} with {one_line(rule.baseline)}:\n{looks}"


def _common_seeds(rows: dict[str, list[RunSpec]]) -> tuple[int, ...]:
    seeds, *others = {tuple(sorted(spec.config.seed for spec in alike)) for alike in rows.values()}
    if others:
        raise BenchError("study.stop_early needs the same seeds for every strategy and problem.")
    if len(seeds) < sequential.MIN_SEEDS:
        raise BenchError(
            f"study.stop_early needs at least {sequential.MIN_SEEDS} seeds for its waves, and this sweep "
            f"has {len(seeds)}. Give the most that you would pay for, as in 'seed=range(20)'."
        )
    return seeds


def _comparisons(tables: list[ProblemComparison], verdicts: Verdicts) -> Iterator[PlannedComparison]:
    for problem in tables:
        for group in problem.groups:
            yield from (planned([group], [baseline]) for baseline in problem.baselines_of(group))
    for across in across_problems(tables, verdicts):
        for row in across.rows:
            yield from (planned(row.groups, other.groups) for other in across.rows if row.versus(other))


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
        start={"source": spec.start.source, "spend": spec.start.spend} if spec.start else None,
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
        is_spared = self._study.is_spared
        return [
            run
            for run in self._runs
            if run.journal.launch or not is_spared(run.spec.name, run.spec.config.seed)
        ]

    def describe(self) -> list[str]:
        """Where each comparison stood at the last look."""
        lines = []
        for comparison, analysis in self._study.analyses.items():
            pair = f"{', '.join(comparison.challengers)} against {', '.join(comparison.baselines)}"
            verdict = f"{analysis.verdict}, " if analysis.state == "decided" else ""
            stop = stop_text({"state": analysis.state, "seeds": analysis.seeds, "failed": 0})
            lines.append(f"{pair}: {verdict}{stop}.")
        spared = len(self._runs) - len(self.not_spared())
        return [*lines, f"The stopping rule spared {spared:,} of {len(self._runs):,} runs."]
