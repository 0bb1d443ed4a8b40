"""Builds the report of a comparison from loaded runs and the command's options."""

from collections.abc import Sequence
from typing import NamedTuple, get_args

from autoresearch_bench.analysis.compare.across_problems import Suite, find_suites, rankings_of
from autoresearch_bench.analysis.compare.family import Family
from autoresearch_bench.analysis.compare.grouping import group_all_runs, group_runs
from autoresearch_bench.analysis.compare.report import ExcludedRun, Report, SweepSummary
from autoresearch_bench.analysis.compare.selection import KeyValues, Selection, parse_baseline
from autoresearch_bench.analysis.compare.summary import summarise_problem
from autoresearch_bench.analysis.compare.truncation import parse_cutoff
from autoresearch_bench.analysis.compare.verdicts import judge
from autoresearch_bench.analysis.score_kind import ScoreKind
from autoresearch_bench.analysis.stored_settings import stored_settings
from autoresearch_bench.analysis.study.interim import skipped_by_early_stop, studies_in
from autoresearch_bench.analysis.study.verdicts import check_study, drop_unfinished_waves, look_at
from autoresearch_bench.analysis.threats.exploratory import find_absent
from autoresearch_bench.analysis.threats.withhold import Referee, parse_accepted
from autoresearch_bench.config import suggest
from autoresearch_bench.core import BenchError, grouped, timestamp
from autoresearch_bench.stats import LEVEL
from autoresearch_bench.store import Loaded, RunResult


def build_report(
    loaded: Loaded,
    *,
    at: KeyValues = None,
    baseline: KeyValues = None,
    where: KeyValues = None,
    score: ScoreKind | None = None,
    accept: str | Sequence[str] | None = None,
    quotes: bool = True,
) -> Report:
    """Compares the runs. The options are the command's flags, such as `at="calls=200"`.

    Without `quotes`, errors have no prompt or reply and winners no ancestry, so no journal is read again.
    """
    if score not in (None, *get_args(ScoreKind)):
        raise BenchError(f"`{score}` is not a kind of score. {suggest(str(score), get_args(ScoreKind))}")
    cutoff, accepted = parse_cutoff(at), parse_accepted(accept)
    reference = parse_baseline(baseline or _recorded_baseline(loaded.runs), loaded.runs)
    wanted = Selection.parse("--where", where, "mode=edit")
    if not loaded.runs and not loaded.unstarted:
        advice = "Name a folder that `run` wrote, such as `outputs`."
        raise BenchError("\n".join(loaded.faults) or f"No runs were found. {advice}")
    wanted.require_match([*loaded.runs, *loaded.unstarted])
    runs = list(filter(wanted.matches, loaded.runs))
    unstarted = list(filter(wanted.matches, loaded.unstarted))
    if baseline:
        reference.require_match([*runs, *unstarted])

    problems, excluded = group_runs(runs, cutoff, reference, score)
    studies = studies_in(loaded)
    excluded += [
        ExcludedRun(f"{run.sweep}/{run.path.name}", "not started", "Resume its sweep.")
        for run in unstarted
        if not skipped_by_early_stop(run, studies)
    ]
    study_summary, in_force = check_study(loaded, studies, problems, reference, wanted)
    excluded += drop_unfinished_waves(in_force, problems)
    problems = [problem for problem in problems if problem.groups]

    suites = find_suites(problems)
    rankings = rankings_of(problems, suites)
    family = Family(rankings, lambda pair: look_at(pair, in_force, loaded.rules))
    referee = Referee(family, reference, accepted, problems, find_absent(loaded, runs), in_force.keys())
    tables = list(map(referee.review, rankings, judge(rankings, family, reference)))
    compared = [run.result for problem in problems for run in problem.runs]
    return Report(
        score=score
        or max((each.score_kind for each in problems), key=get_args(ScoreKind).index, default="best"),
        baseline=str(reference),
        where=str(wanted) or None,
        accepted=accepted,
        level=LEVEL,
        comparisons=sum(len(row.versus) for table in tables for row in table.rows),
        study=study_summary,
        runs_compared=len(compared),
        sweeps=_sweeps(compared),
        problems=[summarise_problem(*pair, quotes) for pair in zip(problems, tables, strict=False)],
        across_problems=list(map(Suite.summarise, suites, tables[len(problems) :])),
        excluded=sorted(excluded, key=lambda run: (run.reason, run.detail, run.run)),
        unreadable=loaded.faults,
    )


class Placement(NamedTuple):
    """Where a run stands in the default report, or will once it has finished."""

    title: str
    label: str
    is_baseline: bool
    score_kind: ScoreKind


def place_runs(runs: list[RunResult]) -> dict[str, Placement]:
    """Returns the table and the row of every run, by its id."""
    problems, _ = group_all_runs(runs, None, parse_baseline(_recorded_baseline(runs), runs), None)
    return {
        run.run_id: Placement(problem.title, group.label, group.is_baseline, problem.score_kind)
        for problem in problems
        for group in (*problem.groups, *problem.empty)
        for run in group.results
    }


def _sweeps(runs: list[RunResult]) -> list[SweepSummary]:
    by_sweep = grouped(runs, lambda run: (run.started_at, run.sweep))
    return [
        # Runs that were added to a sweep later may be of another commit.
        SweepSummary(name, timestamp(started), sorted({run.git_commit for run in own if run.git_commit}))
        for (started, name), own in sorted(by_sweep.items())
    ]


def _recorded_baseline(runs: list[RunResult]) -> str | None:
    """Returns `study.baseline`, if all the runs that have one agree."""
    named = {name for run in runs if (name := stored_settings(run).study.baseline)}
    return named.pop() if len(named) == 1 else None
