"""`resume`: finishes or extends a sweep."""

from __future__ import annotations

import argparse
from pathlib import Path

from autoresearch_bench.cli.sweep.launch import exit_status, launch
from autoresearch_bench.sweep.plan.resume import plan_resume


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sweep", type=Path, metavar="SWEEP_DIR")
    parser.add_argument(
        "overrides",
        nargs="*",
        metavar="KEY=VALUE",
        help="a larger budget, or another address, key, concurrency or cluster",
    )


def main(args: argparse.Namespace) -> int:
    return exit_status(launch(plan_resume(args.sweep, args.overrides)))
