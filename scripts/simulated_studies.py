"""Invents studies for the simulations, and judges them by the product's own analysis.

The runs are records without trials. They skip only the reading of files and the sorting into rows.
"""

import argparse
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from autoresearch_bench.analysis.compare.across_problems import find_suites, rankings_of
from autoresearch_bench.analysis.compare.family import Family
from autoresearch_bench.analysis.compare.grouping import Group, ProblemGroups
from autoresearch_bench.analysis.compare.truncation import Cutoff, TruncatedRun
from autoresearch_bench.analysis.study.design import design_stopping_rule
from autoresearch_bench.analysis.study.interim import Study
from autoresearch_bench.analysis.study.verdicts import look_at
from autoresearch_bench.core.terminal import table
from autoresearch_bench.store.journal.records import Span
from autoresearch_bench.store.results.run_result import RunResult

SHAPES = {
    "normal": lambda rng, size: rng.normal(size=size),
    "skewed": lambda rng, size: rng.lognormal(sigma=1.5, size=size),
    "tied": lambda rng, size: rng.integers(3, size=size).astype(float),
    "best of 50": lambda rng, size: scipy.special.ndtri(rng.random(size) ** (1 / 50)),
}
"""The last is the best of 50 normal samples."""

BUDGET = Cutoff(calls=1)
SWEEP = "sweep"
_RUN = RunResult(
    **dict.fromkeys(["run_id", "name", "sampler_type", "problem", "best_code", "fingerprint"], ""),
    **dict.fromkeys(["initial_score", "best_score", "best_step"]),
    **dict.fromkeys(["seed", "started_at", "ended_at"], 0),
    status="finished",
    ended_by="sampler",
    sampler_mode="edit",
    model="m",
    maximize=True,
    sweep=SWEEP,
    sweep_id=SWEEP,
    config={"budget": BUDGET.limits},
    steps=[],
    path=Path(),
)


def runs_of(scores, launches=lambda problem, seed: [0]):
    """Makes runs of scores[strategy][problem][seed]. The first strategy is the baseline, and NaN has failed.

    `launches` gives the days on which a run was first launched, and launched with a higher budget.
    """
    return [
        replace(
            _RUN,
            name=f"p{problem}-s{strategy}-seed{seed}",
            sampler_type=f"s{strategy}" if strategy else "random",
            problem=f"p{problem}",
            seed=seed,
            status="failed" if np.isnan(score) else "finished",
            initial_score=float(score),
            best_score=float(score),
            spans=[Span(day * 86_400, day * 86_400 + 60) for day in launches(problem, seed)],
        )
        for strategy, problems in enumerate(scores)
        for problem, seeds in enumerate(problems)
        for seed, score in enumerate(seeds)
    ]


def analyse(runs, study=None):
    """Returns the report's rankings, the suite's last, and its family of tests."""
    problems = {}
    for run in runs:
        groups = problems.setdefault(run.problem, {})
        if run.sampler_type not in groups:
            groups[run.sampler_type] = Group({"sampler": run.sampler_type}, [], run.sampler_type == "random")
        groups[run.sampler_type].results.append(run)
        if run.status == "finished":
            groups[run.sampler_type].runs.append(TruncatedRun(run, BUDGET.limits, "best"))
    tables = [
        ProblemGroups(title, "m", runs[0], list(groups.values()), BUDGET, "best", "best")
        for title, groups in problems.items()
    ]
    rankings = rankings_of(tables, find_suites(tables))
    in_force, rules = ({SWEEP: study}, {SWEEP: study.rule}) if study else ({}, {})
    return rankings, Family(rankings, lambda pair: look_at(pair, in_force, rules))


def first_test(analysis):
    """Returns the first challenger's test against the baseline, across the problems if there are several."""
    rankings, family = analysis
    return family.tests[rankings[-1].baseline_pairs()[0]]


def finds_the_lead(analysis):
    return first_test(analysis).verdict == "better"


def claims_anything(analysis):
    """Tells whether any pair of rows has a verdict, or a lead that a sentence could call established."""
    return any(test.verdict != "not distinguishable" for test in analysis[1].tests.values())


def print_tables(description, tables):
    """Prints the tables that the command line names. Each has its headers and a function that yields rows."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", help=f"of {', '.join(tables)}; by default all")
    parser.add_argument("--studies", type=int, default=1000, help="for each cell")
    args = parser.parse_args()
    for name in args.tables or tables:
        headers, rows = tables[name]
        print(table(headers, list(rows(args.studies))), end="\n\n", flush=True)


def mean_of(measure, studies, *arguments):
    """Averages `measure(rng, *arguments)` over seeded studies."""
    rng = np.random.default_rng(0)
    return np.mean([measure(rng, *arguments) for _ in range(studies)], axis=0)


def rate(measure, studies, *arguments):
    return f"{mean_of(measure, studies, *arguments):.1%}"


def with_a_lead(rng, lead, shape):
    """Draws normal (strategies, problems, seeds) scores, of which the first challenger's are ahead."""
    scores = rng.normal(size=shape)
    scores[1] += lead
    return scores


@cache
def rule_for(shape, stored=None):
    """Returns the stopping rule for (strategies, problems, seeds)."""
    return design_stopping_rule(runs_of(np.zeros(shape)), None, stored)


def stop_early(scores, grown_from=None):
    """Runs (strategies, problems, seeds) scores in waves. Returns the analysis, and the runs paid."""
    rule, runs = rule_for(scores.shape, grown_from and rule_for(grown_from)), runs_of(scores)
    whole = Study(rule, runs)
    paid = [run for run in runs if not whole.is_skipped(run.name, run.seed)]
    return analyse(paid, Study(rule, paid)), len(paid)
