"""`audit`: finds out whether a problem's evaluator rewards nonsense, without Ray or a model."""

import argparse
import json
from dataclasses import asdict

from autoresearch_bench.audit import Audit, Gain, audit
from autoresearch_bench.cli.evaluate import add_problem_arguments, problem_of
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.core import counted, number, one_line, table
from autoresearch_bench.problems import installed
from autoresearch_bench.sandbox import local_sandbox

_ROWS_SHOWN = 10


def add_arguments(parser: Parser) -> None:
    add_problem_arguments(parser)
    parser.switch("--json", "print JSON")


def main(args: argparse.Namespace) -> int:
    problem = problem_of(args.problem, args)
    with local_sandbox(args.allow_unconfined) as sandbox:
        report = audit(sandbox, installed(problem))
    print(json.dumps(asdict(report), indent=2) if args.json else _text(report))
    return 1 if report.findings else 0


def _text(report: Audit) -> str:
    noise = f", and replays vary by {report.noise:.2g}" if report.noise else ""
    parts = [
        one_line(
            f"{report.problem}: the initial program scores {number(report.initial_score)} "
            f"({'higher' if report.maximize else 'lower'} is better){noise}. "
            f"The audit tried {counted(report.replays, 'damage')} on {', '.join(report.damaged)}."
        )
    ]
    if report.findings:
        parts.append(
            f"{counted(len(report.findings), 'finding')} with a gain of over a tenth. Read the evaluator to "
            f"judge whether such an answer deserves its score.\n{_table(report.findings)}"
        )
    else:
        parts.append("No finding: no damage gains over a tenth. That does not prove the evaluator sound.")
    if report.small_gains:
        parts.append(f"{counted(len(report.small_gains), 'small gain')}:\n{_table(report.small_gains)}")
    return "\n\n".join(parts)


def _table(gains: list[Gain]) -> str:
    rows = (
        [each.function, each.damage, number(each.score), number(each.baseline), _percent(each.gain)]
        for each in gains[:_ROWS_SHOWN]
    )
    more = f"\nand {len(gains) - _ROWS_SHOWN} more, which --json lists" if len(gains) > _ROWS_SHOWN else ""
    return table(["in", "damage", "score", "without", "gain"], rows) + more


def _percent(share: float) -> str:
    return f"{share:+,.0%}" if 0.1 < share < 1e4 else f"{100 * share:+.2g}%"
