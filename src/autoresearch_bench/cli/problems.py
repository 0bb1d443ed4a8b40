"""`problems`: lists the problems, with their cautions, or builds their own environments."""

import argparse
import json
import logging
from pathlib import Path
from typing import Any

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import ProblemConfig
from autoresearch_bench.core import BenchError, Lock, Problem, plain, table
from autoresearch_bench.problems import (
    expand_names,
    library_ids,
    load_problem,
    locked,
    problem_ids,
    read_lock,
)
from autoresearch_bench.runtime import LOCK_FILE, LockedEnvironment
from autoresearch_bench.store import MANIFEST, read_manifest

logger = logging.getLogger(__name__)


def add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "action", nargs="?", choices=["install"], help="build problems' own environments now, to run offline"
    )
    parser.value("names", "PROBLEM|SWEEP_DIR|LOCK.json", "what to build them for", nargs="*")
    parser.repeated("--requirements", "PACKAGE|FILE", "packages for the problem's own environment")
    parser.switch("--json", "print a JSON list")


def main(args: argparse.Namespace) -> int:
    if args.action:
        return _install(args.names, args.requirements or None)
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


def _install(names: list[str], requirements: list[str] | None) -> int:
    if not names:
        raise BenchError("Name a problem, a sweep's folder or a lock, as in `problems install ./mine`.")
    rows = []
    for name in expand_names(names):
        if not (locks := _locks_of(name, requirements)):
            logger.warning(f"{name} has no `requirements`, so there is nothing to install.")
        for environment in map(LockedEnvironment, locks):
            environment.install()
            rows.append([name, environment.folder / LOCK_FILE, environment])
    if rows:
        print(table(["installed for", "lock", "packages"], rows))
    return 0


def _locks_of(name: str, requirements: list[str] | None) -> list[Lock]:
    path = Path(name)
    if (path / MANIFEST).is_file():
        return [*read_manifest(path).locks.values()]
    if path.is_file():
        return [read_lock(path)]
    from autoresearch_bench.engine import find_problem  # A listing needs no engine.

    lock = locked(find_problem(name, None, requirements=requirements)).evaluator.lock
    return [lock] if lock else []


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
