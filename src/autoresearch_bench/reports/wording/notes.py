"""Writes what stands around a table: its facts, its notes and its method."""

import re
from collections.abc import Iterator, Mapping, Sequence

from autoresearch_bench.analysis.compare import (
    FailedTrial,
    ProblemRow,
    ProblemTable,
    Report,
    Row,
    SuiteTable,
    Versus,
)
from autoresearch_bench.core import DEFAULT_MODEL, budget_text, cost_text, counted, percent
from autoresearch_bench.reports.wording.numbers import Format, score_format
from autoresearch_bench.reports.wording.threats import accepted_text, times
from autoresearch_bench.store import ErrorGroup

MAX_LISTED = 3
"""Of sweeps, and of winners that did not repeat."""

_RESOURCE_NAMES = {"usd": "cost", "cpu_s": "CPU"}
_SCORE_MEANINGS = {
    "best": "each run's best",
    "recheck": "the winners' second evaluation",
    "test": "those of each run's best program on the held-out test",
}
_DISCREPANCIES = {
    "package": "The evaluator had different versions of {name}: {values}.",
    "weights": "The server reported different weights for {name}: {values}.",
    "sampler": "{name} has a row for each hash of its code, `hash.sampler`: {values}. An edit changes the "
    "hash, and so can another version of autoresearch-bench.",
}


def sweeps_text(report: Report) -> str:
    """Names the newest sweeps, each with its date and commit."""
    texts = []
    for sweep in report.sweeps[-MAX_LISTED:]:
        commits = ", ".join(re.sub(r"^(\w{10})\w+", r"\1", commit) for commit in sweep.git_commits)
        commit = f"commit {commits}" if commits else "no commit recorded"
        texts.append(f"Sweep {sweep.name}, {sweep.started_at[:10]}, {commit}")
    if (more := len(report.sweeps) - MAX_LISTED) > 0:
        texts.append(f"and {counted(more, 'earlier sweep')}")
    return " · ".join(texts)


def problem_facts(table: ProblemTable) -> list[str]:
    """Lists the facts that follow a problem's title."""
    initial, show = table.initial_score, score_format(table)
    facts = [
        table.model,
        f"at {budget_text(table.at)}",
        table.score == "test" and "on the held-out test",
        "higher is better" if table.maximize else "lower is better",
        "the initial program has no score" if initial is None else f"initial program {show(initial)}",
        table.reference is not None and f"reference {table.reference:.10g}",
    ]
    return [fact for fact in facts if fact]


def error_text(error: ErrorGroup[FailedTrial], row: ProblemRow) -> str:
    # Without answered questions, or a framework would seem to fail half as often as it does.
    share = error.count / sum(count for kind, count in row.outcomes.items() if kind != "answered")
    cause = ": ".join(filter(None, [error.outcome.replace("_", " "), error.message]))
    return f"{counted(error.count, 'trial')} ({percent(share)}), {cause}"


def expected_best_text(row: ProblemRow, show: Format) -> str:
    return ", ".join(f"k={point.k:,}: {show(point.score)}" for point in row.expected_best or ())


def restarts_text(table: ProblemTable) -> str:
    text = "The expected best of one long run, and of several short ones that share its budget."
    if table.score == "test":
        text += (
            " The best of the short runs is chosen by the search's score, never by the test, and the figure"
            " is that program's test score."
        )
    return f"{text} These are estimates, without a verdict."


def caveats(versus: Versus) -> Iterator[str]:
    """Yields what was unequal between a row and its baseline, though their budgets were equal."""
    for unit, ratio in versus.unequal_resources.items():
        yield f"{times(ratio)}x the {_RESOURCE_NAMES.get(unit, unit)}"
    counts = {
        "finished early": versus.finished_early,
        "from a checkpoint": versus.from_checkpoint,
        "of the baseline's runs finished early": versus.baseline_finished_early,
        "of the baseline's runs from a checkpoint": versus.baseline_from_checkpoint,
    }
    yield from (f"{count} {what}" for what, count in counts.items() if count)


def problem_notes(table: ProblemTable) -> Iterator[str]:
    yield from (f"Caution: {caution}" for caution in table.cautions)
    yield from discrepancy_notes(table)
    if table.missing:
        yield f"Missing here: {'; '.join(table.missing)}."
    if len(table.rows) > 1 and not any(row.is_baseline for row in table.rows):
        yield "No run of the baseline counts here, so there are no verdicts. Name one with `--baseline`."
    for row in table.rows:
        yield from _spend_notes(row, table)
        yield from departure_notes(row)
        yield from _run_notes(row, table)
        yield from _confounder_notes(row)


def suite_notes(table: SuiteTable) -> Iterator[str]:
    if table.problems_left_out:
        yield f"Left out, as incomplete or repeated: {'; '.join(table.problems_left_out)}."
    if table.groups_left_out:
        yield f"Left out, since they lack some of these problems: {'; '.join(table.groups_left_out)}."
    for row in table.rows:
        yield from _confounder_notes(row)


def discrepancy_notes(table: ProblemTable) -> Iterator[str]:
    """Names the packages, weights and sampler code that differ between the table's runs."""
    for each in table.discrepancies:
        values = "; ".join(f"{value} in {', '.join(sweeps)}" for value, sweeps in each.sweeps.items())
        yield _DISCREPANCIES[each.kind].format(name=each.name, values=values)


def refusal_notes(label: str, outcomes: Mapping[str, int]) -> Iterator[str]:
    """Counts refused calls, which use up budget and fall unevenly on samplers whose prompts differ."""
    too_long = outcomes.get("context_overflow", 0)
    if refused := too_long + outcomes.get("refused", 0):
        share = f"{refused:,} of {counted(sum(outcomes.values()), 'trial')}"
        yield f"{label}: the server refused {share}{f', {too_long:,} as too long' if too_long else ''}."


def departure_notes(row: ProblemRow) -> Iterator[str]:
    """Says how a framework's preset departs from its authors' setup."""
    if (framework := row.framework) and framework.departures:
        packages = f" ({', '.join(framework.requirements)})" if framework.requirements else ""
        yield f"{row.label}{packages} departs from its authors' setup: {framework.departures}."


def method_text(report: Report, only: Sequence[ProblemTable] = ()) -> str:
    """Explains the figures of the report, or `only` those of some of its tables."""
    kinds = sorted({table.score for table in only or report.problems}, reverse=True) or [report.score]
    score = ", or on other problems ".join(_SCORE_MEANINGS[kind] for kind in kinds)
    text = f"Scores are {score}; tokens and dollars are means per run; intervals are 95%."
    if report.comparisons:
        text += (
            " The lead is over the baseline, and its interval is at its verdict's level. P(improve) is "
            f"the chance that a run beats one of the baseline's. {rank_test_text(report)}"
        )
    if report.comparisons and report.study and report.rule:
        text += (
            f" The rule spared {report.study.skipped_runs:,} of {counted(report.rule.runs, 'run')}. "
            "Another --at, --score, --baseline or --where voids its guarantee."
        )
    return f"{text} {accepted_text(report)}".strip()


def rank_test_text(report: Report) -> str:
    """Names the test behind the verdicts, and its correction."""
    test = (
        f"Verdicts come from a rank test at {report.level:.0%} for the whole report, with Holm's correction "
        "for every pair of rows"
    )
    if report.rule:
        looks = ", ".join(map(str, report.rule.looks))
        return (
            f"{test} and a stopping rule with looks at {looks} seeds. The p-value and the intervals of the "
            "lead and of P(improve) allow for the stopping, and the other intervals do not."
        )
    tables: list[ProblemTable | SuiteTable] = [*report.problems, *report.across_problems]
    look = max((versus.look for table in tables for row in table.rows for versus in row.versus), default=1)
    return f"{test}. The level is spent over the launches that add to a study, and this is look {look}."


def _spend_notes(row: ProblemRow, table: ProblemTable) -> Iterator[str]:
    label, start = row.label, row.start
    if list(row.spend_by_model) not in ([], [DEFAULT_MODEL]):
        shares = (f"{name} {cost_text(spend)}" for name, spend in row.spend_by_model.items())
        yield f"{label}, per run by model: {'; '.join(shares)}."
    if start:
        inherited = cost_text(start.spend) if start.spend else "an unknown spend"
        source = start.source if row.sources == 1 else f"{row.sources} runs such as {start.source}"
        yield f"{label} started from {source}, and inherits {inherited}, which the table leaves out."
    if mixed := [rule for rule, numbers in row.revisions.items() if len(numbers) > 1]:
        yield f"{label}: its runs come from releases that differ in {' and '.join(mixed)}."


def _run_notes(row: ProblemRow, table: ProblemTable) -> Iterator[str]:
    """Counts the runs that resumed from a checkpoint, failed the test, had no score or did not repeat."""
    label, runs = row.label, counted(row.seeds, "run")
    if resumed := row.framework and row.framework.from_checkpoint:
        cause = "went on from the framework's own checkpoint"
        yield f"{label}: {resumed} of {runs} {cause}, so steps may be lost."
    winners = [run for run in row.runs if run.best_score is not None]
    failed = sum(run.test_score is None for run in winners)
    if failed and table.test_parameters is not None:
        yield f"{label}: {failed} of {counted(len(winners), 'winner')} failed the held-out test."
    if row.unscored:
        yield (
            f"{label}: {row.unscored} of {runs} had no score. "
            "Such runs rank last in the median and the verdict, and the mean leaves them out."
        )
    if worse := [run for run in row.runs if run.repeated is False]:
        pairs = [score for run in worse[:MAX_LISTED] for score in (run.best_score, run.recheck)]
        show = score_format(table, also=pairs)
        listed = [
            f"seed {run.seed}: {show(run.best_score)}, then "
            + ("no score" if run.recheck is None else show(run.recheck))
            for run in worse[:MAX_LISTED]
        ]
        more = f"; {len(worse) - MAX_LISTED} more" if len(worse) > MAX_LISTED else ""
        yield f"{label}: {counted(len(worse), 'winner')} did not repeat ({'; '.join(listed)}{more})."


def _confounder_notes(row: Row) -> Iterator[str]:
    for versus in row.versus:
        if versus.also_differs:
            yield f"{row.label} also differs from {versus.baseline} in {', '.join(versus.also_differs)}."
