"""`resume`: finishes or extends a sweep, or one of its runs."""

import argparse
from pathlib import Path

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.sweep.launch import exit_status, launch
from autoresearch_bench.sweep import plan_resume


def add_arguments(parser: Parser) -> None:
    parser.value("sweep", "SWEEP_DIR[/RUN]", "the folder of a sweep, or of one run", Path)
    changes = "a larger budget, or another address, key, concurrency or cluster"
    parser.value("overrides", "KEY=VALUE", changes, nargs="*")


def main(args: argparse.Namespace) -> int:
    return exit_status(launch(plan_resume(args.sweep, args.overrides)))
