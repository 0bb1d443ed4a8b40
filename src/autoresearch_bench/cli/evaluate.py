"""`evaluate`: scores programs as a run would, without Ray or a model."""

import argparse
import itertools
import json
import logging
import os
from pathlib import Path
from typing import Any

import yaml

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.progress import counting
from autoresearch_bench.config import EvaluationConfig, validate
from autoresearch_bench.core import BenchError, Evaluation, Problem, plain, table
from autoresearch_bench.engine import evaluate_all, find_problem
from autoresearch_bench.problems import expand_names, read_given_program

logger = logging.getLogger(__name__)


def add_arguments(parser: Parser) -> None:
    add_problem_arguments(parser)
    parser.value("files", "FILE", "programs, as files or folders (default: the initial program)", nargs="*")
    parser.switch("--test", "score on the problem's held-out test")
    parser.repeated("--test-param", "K=V", "change a parameter of that test")
    parser.value("--repeats", "N", "take the median of N draws (default: 1)", default=1)
    parser.value("--workers", "N", "programs at once (default: as many as fit the cores)")
    parser.switch("--json", "print a JSON list")


def add_problem_arguments(parser: Parser) -> None:
    """Adds the arguments that choose a problem and say how it runs. `audit` has them too."""
    parser.value("problem", "PROBLEM", "an id, or a problem's folder")
    parser.repeated("--param", "K=V", "change a parameter")
    parser.value("--metric", "NAME", "the key of the score (default: combined_score)")
    parser.value("--initial-program", "NAME", "a variant, or a file of the folder")
    parser.value("--format", "NAME", "the folder's format (default: detected)")
    parser.value("--isolation", "MODE", "`shared` lets a program run in its evaluator's process")
    parser.repeated("--requirements", "PACKAGE|FILE", "packages for the problem's own environment")
    parser.value("--timeout", "S", "seconds for each program (default: the problem's)")
    parser.switch("--allow-unconfined", "run even without the files or network guard")


def problem_of(name: str, args: argparse.Namespace, **settings: Any) -> Problem:
    """Loads a problem under those arguments. `settings` are further ones under `problem.`."""
    return find_problem(
        name,
        args.timeout,
        parameters=_parameters("--param", args.param),
        metric=args.metric,
        format=args.format,
        isolation=args.isolation,
        requirements=args.requirements or None,
        initial_program=args.initial_program,
        **settings,
    )


def main(args: argparse.Namespace) -> int:
    given = [args.problem] if os.access(args.problem, os.F_OK) else args.problem.split(",")
    if (names := expand_names(given)) == [args.problem]:
        _print(_results(args.problem, args), args.json)
        return 0
    results, status = [], 0
    for name in names:
        try:
            results += [{"problem": name, **result} for result in _results(name, args)]
        except BenchError as error:
            logger.warning(f"error: {name}: {error}")
            status = 2
    _print(results, args.json)
    return status


def _results(name: str, args: argparse.Namespace) -> list[dict[str, Any]]:
    repeats = validate(EvaluationConfig, {"repeats": args.repeats}, lambda _: "--repeats").repeats
    workers = validate(EvaluationConfig, {"max_workers": args.workers}, lambda _: "--workers").max_workers
    problem = problem_of(name, args, test_parameters=_parameters("--test-param", args.test_param))
    programs = [read_given_program(Path(file), problem.evaluator) for file in args.files]
    programs = programs or [problem.initial_program]
    test, unconfined = args.test or bool(args.test_param), args.allow_unconfined
    with counting("Scored", len(programs) * repeats) as advance:
        evaluations = evaluate_all(
            problem,
            programs,
            test=test,
            repeats=repeats,
            allow_unconfined=unconfined,
            workers=workers,
            on_scored=advance,
        )
    names = args.files or [args.initial_program or f"initial_program{problem.evaluator.saved_suffix}"]
    return list(map(_entry, names, evaluations))


def _print(results: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results, indent=2))
    elif results:
        keys = [key for key in ("problem", "file") if key in results[0]]
        rows = ([*(result[key] for key in keys), *_row(result)] for result in results)
        print(table([*keys, "outcome", "score", "error"], rows))
        for result, kind in itertools.product(results, ("feedback", "printed")):
            if kind in result:
                title = ", ".join([*(result[key] for key in keys), kind])
                print(f"\n{plain(title)}:\n{plain(result[kind].rstrip())}")


def _parameters(flag: str, pairs: list[str]) -> dict[str, Any]:
    """Parses `NAME=VALUE` pairs. Single values stay text, since the problem knows their types."""
    parameters = {}
    for pair in pairs:
        name, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or name in parameters:
            raise BenchError(f"{flag} {pair}: give each parameter once, as NAME=VALUE.")
        try:
            parameters[name] = yaml.safe_load(value) if value.startswith(("[", "{")) else value
        except (yaml.YAMLError, RecursionError):
            raise BenchError(f"{flag} {pair}: the value cannot be read. Write a list as [3,5].") from None
    return parameters


def _entry(file: str, done: Evaluation) -> dict[str, Any]:
    valid = done.outcome == "scored"
    entry = {"file": file, "outcome": done.outcome, "valid": valid, "score": done.score, "error": done.error}
    if done.starved:
        entry |= {"starved": True, "error": " ".join(filter(None, (done.error, _starvation(done))))}
    details = {"instance_scores": done.instance_scores, "feedback": done.feedback, "printed": done.printed}
    return entry | {key: value for key, value in details.items() if value}


def _starvation(done: Evaluation) -> str:
    return (
        f"It was starved: on this busy machine it waited for a core for {done.waited_s:.1f} of "
        f"{done.seconds:.1f} s, so the result may not be its own. Try again when the machine is idle."
    )


def _row(result: dict[str, Any]) -> list[str]:
    score = f"{result['score']:.12g}" if result["valid"] else "-"
    return [result["outcome"], score, result["error"] or ""]
