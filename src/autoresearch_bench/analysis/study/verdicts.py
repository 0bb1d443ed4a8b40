"""Judges a report by the stopping rule that its sweep recorded, or says why that rule does not hold."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from autoresearch_bench.analysis.compare.grouping import ProblemGroups
from autoresearch_bench.analysis.compare.looks import Look, latest_look
from autoresearch_bench.analysis.compare.ranking import Contender, Pair
from autoresearch_bench.analysis.compare.report import (
    BY_RECHECKS,
    ExcludedRun,
    RuleSummary,
    Stop,
    StudySummary,
)
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.truncation import TruncatedRun, budget_of
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.analysis.study.design import planned_comparison
from autoresearch_bench.analysis.study.interim import Study, skipped_by_early_stop
from autoresearch_bench.store import Loaded, StoppingRule, row_of


def look_at(pair: Pair, in_force: Mapping[str, Study], rules: Mapping[str, StoppingRule]) -> Look:
    """Returns the pair's latest look: a wave, if all its runs are of one sweep whose rule is in force.

    A wave's test takes as many seeds of both rows. It is the one at which the rule stopped the pair, or
    else the last that both have ended. Each wave has its own level, so it does not matter what chose it.
    """
    sweep_id, *others = {run.result.sweep_id for row in pair for run in row.runs}
    if others or (study := in_force.get(sweep_id)) is None:
        return latest_look(pair, rules)
    rule, comparison = study.rule, planned_comparison(pair)
    analysis = study.analyses.get(comparison)
    seeds = analysis.seeds if analysis else study.common_seeds(comparison)
    wave, failed = rule.looks.index(seeds), study.failed_runs(comparison, seeds)
    tested = None if failed else Pair(*(_with_seeds(row, rule.seeds[:seeds]) for row in pair))
    test = analysis.test if analysis else study.test(comparison, seeds)
    stop = Stop(analysis.state, seeds, failed) if analysis else None
    return Look(wave + 1, rule.level(wave), test, tested, rule=rule, stop=stop)


def check_study(
    loaded: Loaded,
    studies: Mapping[str, Study],
    problems: list[ProblemGroups],
    baseline: Selection,
    where: Selection,
) -> tuple[StudySummary | None, dict[str, Study]]:
    """Finds the report's sweeps that stop early, and checks that each one's rule was made for this report.

    Returns the summary of one, a void one first, and by sweep the studies whose rule is in force.
    """
    results = (run.result for problem in problems for run in problem.runs)
    names = {run.sweep_id: run.sweep for run in results if stored_settings(run).study.stop_early}
    summaries, in_force = [], {}
    for sweep_id, name in names.items():
        if (study := studies.get(sweep_id)) is None:
            summaries.append(StudySummary(name, ["leaving out its sweep.json"], 0, None))
            continue
        voided_by = ["another --baseline"] if str(baseline) != study.rule.baseline else []
        if not all(where.matches(run) for run in loaded.runs if run.sweep_id == sweep_id):
            voided_by.append("--where")
        voided_by += dict.fromkeys(_deviations(problems, sweep_id, study.rule))
        skipped = sum(skipped_by_early_stop(run, {sweep_id: study}) for run in loaded.unstarted)
        summaries.append(StudySummary(name, voided_by, skipped, None if voided_by else _summary(study)))
        if not voided_by:
            in_force[sweep_id] = study
    return min(summaries, key=lambda summary: not summary.voided_by, default=None), in_force


def drop_unfinished_waves(studies: Mapping[str, Study], problems: list[ProblemGroups]) -> list[ExcludedRun]:
    """Removes the runs of waves that have not ended, in place. Those that end first are no fair sample."""

    def counts(run: TruncatedRun) -> bool:
        study, row = studies.get(run.result.sweep_id), row_of(run.result.name)
        return study is None or run.result.seed in study.rule.seeds[: len(study.fitness[row])]

    dropped = []
    for problem in problems:
        for group in problem.groups:
            dropped += [run.name for run in group.runs if not counts(run)]
            group.runs = list(filter(counts, group.runs))
        problem.missing += [group.label for group in problem.groups if not group.runs]
        problem.groups = [group for group in problem.groups if group.runs]
    return [ExcludedRun(name, "unfinished wave", "It counts once its wave has ended.") for name in dropped]


def _summary(study: Study) -> RuleSummary:
    rule, n_open = study.rule, sum(analysis.state == "open" for analysis in study.analyses.values())
    runs, comparisons = len(rule.rows) * len(rule.seeds), len(rule.comparisons)
    return RuleSummary(runs, comparisons, n_open, rule.looks, rule.efficacy_bounds, rule.futility_bounds)


def _deviations(problems: list[ProblemGroups], sweep_id: str, rule: StoppingRule) -> Iterator[str]:
    """Names each way in which a compared run is not as the sweep's rule judged it."""
    for problem in problems:
        for run in problem.runs:
            if run.result.sweep_id != sweep_id:
                if not rule.level_left:
                    yield "adding runs of another sweep"
                continue
            if problem.at.limits != budget_of(run.result).limits:
                yield "another --at"
            if problem.own_score_kind == "recheck" and not rule.by_recheck:
                if problem.score_kind != "best":
                    yield BY_RECHECKS
            elif problem.score_kind != problem.own_score_kind:
                yield "another --score"


def _with_seeds(row: Contender, seeds: Collection[int]) -> Contender:
    groups = [replace(it, runs=[run for run in it.runs if run.result.seed in seeds]) for it in row.groups]
    return replace(row, groups=groups)
