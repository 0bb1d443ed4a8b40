"""`evaluate`: scores programs as a run would, without Ray or a model."""

import argparse
import json
from pathlib import Path
from typing import Any

import yaml

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import EvaluationConfig, validate
from autoresearch_bench.core import BenchError, Evaluation, Problem, plain, table
from autoresearch_bench.engine import evaluate_all, find_problem
from autoresearch_bench.problems import read_program


def add_arguments(parser: Parser) -> None:
    add_problem_arguments(parser)
    parser.value("files", "FILE", "programs (default: the initial program)", nargs="*")
    parser.switch("--test", "score on the problem's held-out test")
    parser.repeated("--test-param", "K=V", "the same, with this change to it")
    parser.value("--repeats", "N", "take the median of N draws (default: 1)", default=1)
    parser.switch("--json", "print a JSON list")


def add_problem_arguments(parser: Parser) -> None:
    """Adds the arguments that choose a problem and say how it runs. `audit` has them too."""
    parser.value("problem", "PROBLEM", "an id, or a problem's folder")
    parser.repeated("--param", "K=V", "change a parameter")
    parser.value("--metric", "NAME", "as problem.metric (default: combined_score)")
    parser.value("--initial-program", "NAME", "a variant, or a file of the folder")
    parser.value("--format", "NAME", "the folder's format (default: detected)")
    parser.value("--isolation", "MODE", "`shared` lets a program run in its evaluator's process")
    parser.repeated("--requirements", "PACKAGE|FILE", "as problem.requirements")
    parser.value("--timeout", "S", "seconds for each program (default: the problem's)")
    parser.switch("--allow-unconfined", "run even without the files or network guard")


def problem_of(args: argparse.Namespace, **settings: Any) -> Problem:
    """Loads the problem that those arguments name. `settings` are further ones under `problem.`."""
    return find_problem(
        args.problem,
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
    repeats = validate(EvaluationConfig, {"repeats": args.repeats}, lambda _: "--repeats").repeats
    problem = problem_of(args, test_parameters=_parameters("--test-param", args.test_param))
    programs = [read_program(Path(name)) for name in args.files] or [problem.initial_program]
    test, unconfined = args.test or bool(args.test_param), args.allow_unconfined
    evaluations = evaluate_all(problem, programs, test=test, repeats=repeats, allow_unconfined=unconfined)
    names = args.files or [args.initial_program or f"initial_program{problem.evaluator.suffix}"]
    results = list(map(_entry, names, evaluations))
    if args.json:
        print(json.dumps(results, indent=2))
    else:
        print(table(["file", "outcome", "score", "error"], map(_row, results)))
        for result in results:
            for key in "feedback", "printed":
                if key in result:
                    print(f"\n{plain(result['file'])}, {key}:\n{plain(result[key].rstrip())}")
    return 0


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
    return [result["file"], result["outcome"], score, result["error"] or ""]
