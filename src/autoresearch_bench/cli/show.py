"""`show`: prints the state and the commonest errors of a sweep or a run, or one whole trial."""

from __future__ import annotations

import argparse
import json
import logging
import shlex
from dataclasses import asdict
from pathlib import Path

from autoresearch_bench.analysis.overview import sweep_overviews
from autoresearch_bench.cli.flags import add_direction_argument
from autoresearch_bench.cli.output import write_report
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.terminal import counted, plain
from autoresearch_bench.problems.catalog import direction_lookup
from autoresearch_bench.reports.overview import overview_text
from autoresearch_bench.reports.viewer.explorer import explorer_page
from autoresearch_bench.reports.viewer.trial import find_trial, trial_text
from autoresearch_bench.store.discovery import Loaded, load_runs
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.results.transcript import Transcript

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="DIR", help="a sweep's or a run's folder; it may be running")
    add("trial", nargs="?", metavar="TRIAL", help="print this trial of a run: a number, `best` or `initial`")
    add("--json", action="store_true", help="print JSON in place of text")
    add("--html", type=Path, metavar="FILE", help="also write an explorer of the trials that works offline")
    add_direction_argument(parser)


def main(args: argparse.Namespace) -> int:
    loaded = load_runs([args.path], direction_lookup(args.direction))
    if not loaded.runs and (args.trial or args.html or not loaded.unstarted):
        raise BenchError("\n".join(loaded.faults) or f"No run has begun under {args.path}.")
    index = None
    if args.trial is None:
        _print_overview(loaded, args)
    else:
        run = _only_run(loaded.runs, args)
        index = find_trial(run, args.trial)
        print(json.dumps(Transcript(run).entry(index), indent=2) if args.json else trial_text(run, index))
    if args.html:
        write_report(args.html, (piece.encode() for piece in explorer_page(loaded.runs, index)))
    for fault in loaded.faults:
        logger.warning(f"skipped: {fault}")
    return 1 if loaded.faults else 0


def _print_overview(loaded: Loaded, args: argparse.Namespace) -> None:
    sweeps = sweep_overviews(loaded)
    if args.json:
        print(json.dumps({"sweeps": list(map(asdict, sweeps))}, indent=2))
        return
    print(overview_text(sweeps))
    if loaded.runs:
        print(plain(f"\nTo read a trial: autoresearch-bench show {_folder(loaded.runs[0], args.path)} TRIAL"))


def _only_run(runs: list[RunResult], args: argparse.Namespace) -> RunResult:
    if len(runs) > 1:
        raise BenchError(
            f"{args.path} holds {counted(len(runs), 'run')}, and a trial belongs to one. "
            f"Name its folder, as in: show {_folder(runs[0], args.path)} {args.trial}"
        )
    return runs[0]


def _folder(run: RunResult, given: Path) -> str:
    """Returns the run's folder as the user can type it. A packed bundle must be unpacked first."""
    if given.suffix.lower() == ".zip":
        return f"UNPACKED/{shlex.quote('/'.join(run.path.parts[-4:]))}"
    return shlex.quote(str(run.path))
