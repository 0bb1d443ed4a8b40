"""Renders the result of `plan` for a terminal."""

from collections.abc import Iterator

from autoresearch_bench.analysis.study import ProblemPlan, StudyPlan
from autoresearch_bench.core import budget_text, counted, dollars, number, one_line, table, whole
from autoresearch_bench.reports.wording.numbers import SCORE_NAMES


def plan_text(plan: StudyPlan) -> str:
    method = (
        f"The seeds are for each strategy. They find a true lead of {number(plan.margin)} in "
        f"{plan.power:.0%} of studies, at {plan.level:.0%} over {counted(plan.comparisons, 'comparison')}."
        "\nLow and high are the ends of a 95% interval for the deviation. All assume normal scores."
    )
    if plan.excluded_runs:
        method += f"\n{counted(plan.excluded_runs, 'run')} of the pilot took no part. `compare` says why."
    return "\n\n".join([*("\n".join(_problem_lines(problem)) for problem in plan.problems), method])


def _problem_lines(problem: ProblemPlan) -> Iterator[str]:
    model = f"{problem.model}, " if problem.model else ""
    yield one_line(
        f"{problem.title}: {model}at {budget_text(problem.at)}, by the {SCORE_NAMES[problem.score]}, "
        f"{problem.strategies} strategies, from a pilot of {counted(problem.pilot_runs, 'run')}"
    )
    if problem.estimate is None:
        yield "No strategy has two different scores, so the spread is unknown. Add seeds to the pilot."
        return
    rows = [
        (name, f"{s.deviation:.3g}", *map(whole, (s.seeds, s.runs, s.calls, s.tokens)), dollars(s.usd))
        for name, s in {"estimate": problem.estimate, "low": problem.low, "high": problem.high}.items()
        if s
    ]
    yield table(["", "deviation", "seeds", "runs", "calls", "tokens", "cost"], rows)
    if problem.unscored:
        runs = counted(problem.unscored, "run")
        yield f"! {runs} had no score. The deviation leaves such runs out, so expect to need more seeds."
