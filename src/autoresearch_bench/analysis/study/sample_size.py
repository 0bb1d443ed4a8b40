"""From a pilot's runs: the seeds, and so the spend, that a study needs to tell a given margin."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import special

from autoresearch_bench.analysis.compare.report import Node
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.terminal import counted, number, one_line, table
from autoresearch_bench.reports.wording import notes as wording
from autoresearch_bench.stats.significance import LEVEL, rounded, seeds_needed

POWER = 0.8
_UNITS = ("calls", "tokens", "usd")
_SMALLEST_LEAD = 1e-6
"""In standard deviations. It would take trillions of seeds, and much below it the arithmetic fails."""


def plan_study(report: Node, margin: float) -> Node:
    """`report` is `compare`'s document of the pilot. docs/studies.md lists the keys of the result."""
    if not 0 < margin < math.inf:
        raise BenchError(f"`--margin` should be a lead in the problem's score, above 0 (it is {margin:g}).")
    if not report["problems"]:
        raise BenchError("No run of the pilot could be compared. `compare` says why each was set aside.")
    # A pilot of one strategy stands for a study with one challenger.
    comparisons = max(report["comparisons"], len(report["problems"]) + len(report["across_problems"]))
    return {
        "margin": margin,
        "power": POWER,
        "level": LEVEL,
        "comparisons": comparisons,
        "runs_set_aside": len(report["set_aside"]),
        "problems": [_plan_problem(problem, margin, comparisons) for problem in report["problems"]],
    }


def seeds_to_tell(lead: float, comparisons: int) -> int:
    """Noether's size for the rank test, for a lead in standard deviations of normal scores."""
    improvement = special.ndtr(max(lead, _SMALLEST_LEAD) / math.sqrt(2))
    z = special.ndtri(1 - LEVEL / comparisons / 2) + special.ndtri(POWER)
    return max(math.ceil(z**2 / (6 * (improvement - 0.5) ** 2)), seeds_needed(1, comparisons))


def deviation_interval(deviation: float, freedom: int) -> tuple[float, float]:
    """From the chi-squared distribution, so it assumes normal scores."""
    low, high = deviation * np.sqrt(freedom / special.chdtri(freedom, [LEVEL / 2, 1 - LEVEL / 2]))
    return float(low), float(high)


def _plan_problem(problem: Node, margin: float, comparisons: int) -> Node:
    groups = problem["groups"]
    scored = [[run["score"] for run in group["runs"] if run["score"] is not None] for group in groups]
    scored = [list(map(rounded, scores)) for scores in scored if len(scores) > 1]
    freedom = sum(len(scores) - 1 for scores in scored)
    strategies = max(2, len(groups))
    plan: Node = {
        **{key: problem[key] for key in ("title", "model", "at", "score")},
        "strategies": strategies,
        "pilot_runs": sum(group["seeds"] for group in groups),
        "unscored": sum(group["unscored"] for group in groups),
        **dict.fromkeys(["estimate", "low", "high"]),
    }
    if all(len(set(scores)) == 1 for scores in scored):
        return plan
    pooled = math.sqrt(sum(float(np.var(scores)) * len(scores) for scores in scored) / freedom)
    low, high = deviation_interval(pooled, freedom)
    for name, deviation in {"estimate": pooled, "low": low, "high": high}.items():
        seeds = seeds_to_tell(margin / deviation, comparisons)
        plan[name] = {"deviation": deviation, "seeds": seeds, **_spend(groups, seeds * strategies)}
    return plan


def _spend(groups: list[Node], runs: int) -> dict[str, Any]:
    means = {unit: [group[unit] for group in groups] for unit in _UNITS}
    return {"runs": runs} | {
        unit: None if None in each else runs * float(np.mean(each)) for unit, each in means.items()
    }


def plan_text(plan: Node) -> str:
    aside, comparisons = plan["runs_set_aside"], counted(plan["comparisons"], "comparison")
    method = (
        f"The seeds are for each strategy. They find a true lead of {number(plan['margin'])} in "
        f"{plan['power']:.0%} of studies, at {plan['level']:.0%} over {comparisons}."
        "\nLow and high are the ends of a 95% interval for the deviation. All assume normal scores."
    )
    if aside:
        method += f"\n{counted(aside, 'run')} of the pilot took no part. `compare` says why."
    return "\n\n".join([*("\n".join(_problem_lines(problem)) for problem in plan["problems"]), method])


def _problem_lines(problem: Node) -> Iterator[str]:
    facts = [
        problem["model"],
        f"at {wording.spend_text(problem['at'])}",
        f"by the {wording.SCORE_NAMES[problem['score']]}",
        f"{problem['strategies']} strategies",
        f"from a pilot of {counted(problem['pilot_runs'], 'run')}",
    ]
    yield one_line(f"{problem['title']}: {', '.join(filter(None, facts))}")
    if problem["estimate"] is None:
        yield "No strategy has two different scores, so the spread is unknown. Add seeds to the pilot."
        return
    rows = [
        (
            name,
            f"{size['deviation']:.3g}",
            *(wording.whole(size[key]) for key in ("seeds", "runs", "calls", "tokens")),
            wording.dollars(size["usd"]),
        )
        for name in ("estimate", "low", "high")
        for size in [problem[name]]
    ]
    yield table(["", "deviation", "seeds", "runs", "calls", "tokens", "cost"], rows)
    if problem["unscored"]:
        runs = counted(problem["unscored"], "run")
        yield f"! {runs} had no score. The deviation leaves such runs out, so expect to need more seeds."
