"""Judges a report by the stopping rule that its sweep recorded, or says why that rule does not hold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from autoresearch_bench.analysis.compare.grouping import ProblemGroups
from autoresearch_bench.analysis.compare.ranking import Contender, Pair, Ranking
from autoresearch_bench.analysis.compare.report import ExcludedRun, RankTest, RuleSummary, Stop, StudySummary
from autoresearch_bench.analysis.compare.selection import Selection
from autoresearch_bench.analysis.compare.truncation import budget_of, default_score_kind
from autoresearch_bench.analysis.compare.verdicts import Design, verdict_of
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.analysis.study.design import planned_comparison
from autoresearch_bench.analysis.study.interim import InterimAnalysis, Study, skipped_by_early_stop
from autoresearch_bench.stats import Interval, sequential
from autoresearch_bench.store import Loaded, row_of


@dataclass(frozen=True)
class SequentialDesign(Design):
    """A group-sequential design, whose tests and intervals hold at whichever wave the rows stopped.

    Each is made at one look, on as many seeds of both rows, and at that look's level. The levels bound the
    chance of an error at any of the looks, so it does not matter what chose the look.
    """

    study: Study

    def test_baselines(self, pairs: Sequence[Pair]) -> list[RankTest]:
        """Reports the rule's own analysis of each pair."""
        rule, tests = self.study.rule, []
        for comparison in map(planned_comparison, pairs):
            # While some rows have no complete wave, a report may pair rows that the rule does not.
            analysis = self.study.analyses.get(comparison, InterimAnalysis())
            p, seeds = analysis.test.p_value, analysis.seeds
            adjusted = sequential.adjusted_p_value(p, seeds, rule.looks, len(rule.comparisons))
            stop = Stop(analysis.state, seeds, self.study.failed_runs(comparison, seeds))
            tests.append(RankTest(p, adjusted, analysis.verdict, stop=stop))
        return tests

    def test_all_pairs(self, pairs: Sequence[Pair]) -> list[RankTest]:
        """Tests each pair at the last look that both rows have reached."""
        tests = []
        for pair in pairs:
            comparison = planned_comparison(pair)
            seeds = self.study.common_seeds(comparison)
            test = sequential.worst_case_test(self.study.strata(comparison, seeds))
            # The answer takes the side from all the seeds that the rows have, so the two must agree.
            agrees = (test.side == "better") == (pair.probability > 0.5)
            adjusted = sequential.adjusted_p_value(test.p_value, seeds, self.study.rule.looks, len(pairs))
            adjusted = adjusted if agrees else 1.0
            tests.append(RankTest(test.p_value, adjusted, verdict_of(pair, adjusted)))
        return tests

    def lead_interval(self, ranking: Ranking, pair: Pair, level: float) -> Interval | None:
        """Returns a repeated confidence interval: that of one look, at the level that the look has."""
        comparison, looks = planned_comparison(pair), self.study.rule.looks
        analysis = self.study.analyses.get(comparison)
        seeds = analysis.seeds if analysis else self.study.common_seeds(comparison)
        if self.study.failed_runs(comparison, seeds):
            return None
        at_look = Pair(_first_seeds(pair.row, seeds), _first_seeds(pair.other, seeds))
        return ranking.lead_interval(at_look, sequential.efficacy_bounds(looks, level)[looks.index(seeds)])


def check_study(
    loaded: Loaded,
    studies: Mapping[str, Study],
    problems: list[ProblemGroups],
    baseline: Selection,
    where: Selection,
) -> tuple[StudySummary | None, Study | None]:
    """Finds the report's sweep that stops early, and checks that its rule was made for this report.

    Returns its summary, if there is such a sweep, and the study, if its rule holds.
    """
    results = (run.result for problem in problems for run in problem.runs)
    example = next((run for run in results if stored_settings(run).study.stop_early), None)
    if example is None:
        return None, None
    sweep_id = example.sweep_id
    if (study := studies.get(sweep_id)) is None:
        return StudySummary(example.sweep, ["leaving out its sweep.json"], 0, None), None
    rule = study.rule
    voided_by = ["another --baseline"] if str(baseline) != rule.baseline else []
    if not all(where.matches(run) for run in loaded.runs if run.sweep_id == sweep_id):
        voided_by.append("--where")
    voided_by += dict.fromkeys(_deviations(problems, sweep_id))
    skipped = sum(skipped_by_early_stop(run, {sweep_id: study}) for run in loaded.unstarted)
    if voided_by:
        return StudySummary(example.sweep, voided_by, skipped, None), None
    runs, comparisons = len(rule.rows) * len(rule.seeds), len(rule.comparisons)
    n_open = sum(analysis.state == "open" for analysis in study.analyses.values())
    summary = RuleSummary(runs, comparisons, n_open, rule.looks, rule.efficacy_bounds, rule.futility_bounds)
    return StudySummary(example.sweep, [], skipped, summary), study


def drop_unfinished_waves(study: Study, problems: list[ProblemGroups]) -> list[ExcludedRun]:
    """Removes the runs of waves that have not ended, in place. Those that end first are no fair sample."""
    dropped = []
    for problem in problems:
        for group in problem.groups:
            seeds = study.rule.seeds[: len(study.fitness[row_of(group.runs[0].result.name)])]
            dropped += [run.name for run in group.runs if run.result.seed not in seeds]
            group.runs = [run for run in group.runs if run.result.seed in seeds]
        problem.missing += [group.label for group in problem.groups if not group.runs]
        problem.groups = [group for group in problem.groups if group.runs]
    return [ExcludedRun(name, "unfinished wave", "It counts once its wave has ended.") for name in dropped]


def _deviations(problems: list[ProblemGroups], sweep_id: str) -> Iterator[str]:
    """Names each way in which a compared run is not as the sweep's rule judged it."""
    for problem in problems:
        for run in problem.runs:
            if run.result.sweep_id != sweep_id:
                yield "adding runs of another sweep"
                continue
            if problem.at.limits != budget_of(run.result).limits:
                yield "another --at"
            if problem.score_kind != default_score_kind(run.result):
                yield "another --score"


def _first_seeds(row: Contender, seeds: int) -> Contender:
    return replace(row, groups=[replace(group, runs=group.runs[:seeds]) for group in row.groups])
