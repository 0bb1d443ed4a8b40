"""`verify`: checks a bundle's files, and scores its winners again without a model."""

import argparse
import json
import logging
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path

from autoresearch_bench.bundle import Check, OpenStudy, Verifier
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import EvaluationConfig, validate
from autoresearch_bench.core import BenchError, Problem, counted, one_line, table
from autoresearch_bench.problems import installed, locked
from autoresearch_bench.sandbox import local_sandbox
from autoresearch_bench.store import RunResult

logger = logging.getLogger(__name__)

_SUMMARY = {"same": "as recorded", "differs": "different", "varies": "not repeatable"}


def add_arguments(parser: Parser) -> None:
    parser.value("path", "FILE.zip|DIR", "a bundle, packed or unpacked, or a folder of runs", Path)
    parser.value("--problem", "DIR", "score the winners under this problem's evaluator", Path)
    parser.repeated(
        "--data", "PATH", "your copy of granted data that the bundle leaves out, under the same name", Path
    )
    parser.value("--timeout", "S", "seconds for each program (default: the run's)")
    parser.switch("--install", "build the problems' own environments, from the packages that they name")
    parser.switch("--allow-unconfined", "run even without the files or network guard")
    parser.switch("--json", "print JSON")


def main(args: argparse.Namespace) -> int:
    timeout_s = validate(EvaluationConfig, {"timeout_s": args.timeout}, lambda _: "--timeout").timeout_s
    study = OpenStudy(args.path, args.data)
    try:
        checks = _check_scores(study, args.problem, timeout_s, args.install, args.allow_unconfined)
    except BenchError as error:
        if not study.changed_files():
            raise
        checks = []  # A changed file explains the error, and is the finding.
        logger.warning(f"No score was checked. {error}")
    changed = study.changed_files()
    if args.json:
        files = {"checked": study.file_count, "changed": changed}
        print(json.dumps({"files": files, "scores": list(map(asdict, checks))}, indent=2))
    else:
        print(_text(study.file_count, changed, checks))
    verdicts = {check.verdict for check in checks}
    if changed or "differs" in verdicts:
        return 1
    return 2 if "not checked" in verdicts else 0


def _check_scores(
    study: OpenStudy, other: Path | None, timeout_s: float | None, install: bool, allow_unconfined: bool
) -> list[Check]:
    def problem_of(run: RunResult) -> Problem:
        problem = study.other_problem(run, other) if other else study.original_problem(run)
        problem = installed(problem) if install else locked(problem, may_resolve=False)
        limits = replace(problem.limits, timeout_s=timeout_s or problem.limits.timeout_s)
        return replace(problem, limits=limits)

    runs = study.runs(other)
    logger.info(f"Scoring the winners of {counted(len(runs), 'run')}.")
    with local_sandbox(allow_unconfined) as sandbox:
        verifier = Verifier(sandbox, problem_of)
        return [check for run in runs for check in verifier.checks(run)]


def _text(file_count: int, changed: list[str], checks: list[Check]) -> str:
    headers = ["run", "score", "recorded", "now", "verdict", ""]
    lines = [table(headers, map(_row, checks)), ""] if checks else []
    if changed:
        lines += map(one_line, changed)
    elif file_count:
        lines.append(f"All {file_count:,} files match their hashes.")
    verdicts = Counter(check.verdict for check in checks)
    counts = ", ".join(f"{count} {_SUMMARY.get(verdict, verdict)}" for verdict, count in verdicts.items())
    lines.append(f"{counted(len(checks), 'score')}: {counts}." if checks else "No score was checked.")
    return "\n".join(lines)


def _row(check: Check) -> list[str]:
    now = ", ".join(dict.fromkeys(map(_figure, check.scores))) or "-"
    return [check.run, check.score, _figure(check.recorded), now, check.verdict, check.detail or ""]


def _figure(score: float | None) -> str:
    return "no score" if score is None else f"{score:.12g}"
