"""`problems`: lists the problems, with their cautions."""

import argparse
import json
import logging
from typing import Any

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import BenchError, Problem, plain, table
from autoresearch_bench.problems import library_ids, load_problem, problem_ids

logger = logging.getLogger(__name__)


def add_arguments(parser: Parser) -> None:
    parser.switch("--json", "print a JSON list")


def main(args: argparse.Namespace) -> int:
    problems = []
    for problem_id in problem_ids():
        try:
            problems.append(load_problem(ProblemConfig(id=problem_id)))
        except BenchError as error:
            logger.warning(f"Skipped: {error}")
    if args.json:
        print(json.dumps([_record(problem) for problem in problems], indent=2))
        return 0
    print(table(["problem", "direction", "reference", "parameters", "source"], map(_row, problems)))
    if cautions := [f"  {problem.id}: {caution}" for problem in problems for caution in problem.cautions]:
        print(plain("\n".join(["", "Cautions:", *cautions])))
    try:
        library_ids()
    except BenchError as error:
        logger.warning(f"\nOnly the built-in problems are listed. {error}")
    return 0


def _record(problem: Problem) -> dict[str, Any]:
    return {
        "id": problem.id,
        "maximize": problem.maximize,
        "reference": problem.reference,
        "parameters": dict(problem.evaluator.parameters),
        "source": problem.source,
        "cautions": list(problem.cautions),
    }


def _row(problem: Problem) -> list[str]:
    return [
        problem.id + (" (caution)" if problem.cautions else ""),
        "max" if problem.maximize else "min",
        "-" if problem.reference is None else f"{problem.reference:.10g}",
        " ".join(f"{name}={value}" for name, value in problem.evaluator.parameters.items()) or "-",
        problem.source or "-",
    ]
