"""Renders the result of `plan` for a terminal."""

from collections.abc import Iterator

from autoresearch_bench.analysis.study import ProblemPlan, Sizes, StudyPlan, SuitePlan
from autoresearch_bench.core import budget_text, counted, dollars, number, one_line, table, whole
from autoresearch_bench.reports.wording.numbers import SCORE_NAMES


def plan_text(plan: StudyPlan) -> str:
    lead = number(plan.margin) if plan.margin else f"{plan.deviations:g} times the deviation"
    method = (
        f"The seeds are for each strategy on each problem. In one launch they find a true lead of {lead} in "
        f"{plan.power:.0%} of studies, at {plan.level:.0%} for the whole report. All assume normal scores."
    )
    if plan.margin:
        method += "\nLow and high are the ends of a 95% interval for the deviation."
    if plan.across_problems:
        method += "\nEach problem's own table is for a study of that problem alone."
        method += " If their scores differ in scale, use `--deviations`." if plan.margin else ""
    if plan.excluded_runs:
        method += f"\n{counted(plan.excluded_runs, 'run')} of the pilot took no part. `compare` says why."
    parts = [*map(_suite_lines, plan.across_problems), *map(_problem_lines, plan.problems)]
    return "\n\n".join([*map("\n".join, parts), method])


def _suite_lines(suite: SuitePlan) -> Iterator[str]:
    yield from _size_lines(suite, f"Across {len(suite.problems)} problems", suite.model)
    if suite.estimate and suite.without_spread:
        yield one_line(f"! These show no spread, and are taken to tie: {'; '.join(suite.without_spread)}.")


def _problem_lines(problem: ProblemPlan) -> Iterator[str]:
    budget, score = f"at {budget_text(problem.at)}", f"by the {SCORE_NAMES[problem.score]}"
    yield from _size_lines(problem, problem.title, problem.model, budget, score)
    if problem.estimate and problem.unscored:
        runs = counted(problem.unscored, "run")
        yield f"! {runs} had no score. The deviation leaves such runs out, so expect to need more seeds."


def _size_lines(sizes: Sizes, title: str, *facts: str | None) -> Iterator[str]:
    pilot = f"{sizes.strategies} strategies, from a pilot of {counted(sizes.pilot_runs, 'run')}"
    yield one_line(f"{title}: {', '.join(filter(None, [*facts, pilot]))}")
    if sizes.estimate is None:
        yield "No strategy has two different scores, so the spread is unknown. Add seeds to the pilot."
        return
    rows = []
    for name, size in {"estimate": sizes.estimate, "low": sizes.low, "high": sizes.high}.items():
        if size:
            deviation = f"{size.deviation:.3g}" if size.deviation else "-"
            counts = map(whole, (size.seeds, size.runs, size.calls, size.tokens))
            rows.append((name, deviation, *counts, dollars(size.usd)))
    yield table(["", "deviation", "seeds", "runs", "calls", "tokens", "cost"], rows)
