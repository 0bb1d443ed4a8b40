"""`show`: prints the state and the commonest errors of a sweep or a run, or one whole trial."""

import argparse
import json
import shlex
from dataclasses import asdict
from pathlib import Path

from autoresearch_bench.analysis import sweep_overviews
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import warn_of_skipped, write_report
from autoresearch_bench.core import BenchError, counted, plain
from autoresearch_bench.problems import direction_lookup
from autoresearch_bench.reports import overview_text
from autoresearch_bench.reports.viewer import Study, find_trial, trial_text
from autoresearch_bench.store import Loaded, RunResult, Transcript


def add_arguments(parser: Parser) -> None:
    parser.value("path", "DIR", "a sweep's or a run's folder; it may be running", Path)
    parser.value("trial", "TRIAL", "print this trial of a run: a number, `best` or `initial`", nargs="?")
    parser.switch("--json", "print JSON")
    parser.value("--html", "FILE", "also write the pages of `view` as one file that works offline", Path)
    parser.add_direction()


def main(args: argparse.Namespace) -> int:
    study = Study(args.path, direction_lookup(args.direction))
    loaded = study.loaded
    if not loaded.runs and (args.trial or args.html):
        raise BenchError("\n".join(loaded.faults) or f"No run has begun under {args.path}.")
    index = None
    if args.trial is None:
        _print_overview(loaded, args)
    else:
        run, *others = loaded.runs
        if others:
            raise BenchError(
                f"{args.path} holds {counted(len(loaded.runs), 'run')}, and a trial belongs to one. "
                f"Name its folder, as in: show {_folder(run, args.path)} {args.trial}"
            )
        index = find_trial(run, args.trial)
        print(json.dumps(Transcript(run).entry(index), indent=2) if args.json else trial_text(run, index))
    if args.html:
        from autoresearch_bench.reports.viewer import site_file  # It imports matplotlib.

        write_report(args.html, (piece.encode() for piece in site_file(study, index)))
    warn_of_skipped(loaded.faults)
    return 1 if loaded.faults else 0


def _print_overview(loaded: Loaded, args: argparse.Namespace) -> None:
    sweeps = sweep_overviews(loaded)
    if args.json:
        print(json.dumps({"sweeps": list(map(asdict, sweeps))}, indent=2))
        return
    print(overview_text(sweeps))
    if loaded.runs:
        print(plain(f"\nTo read a trial: autoresearch-bench show {_folder(loaded.runs[0], args.path)} TRIAL"))
    print(plain(f"In a browser:    autoresearch-bench view {shlex.quote(str(args.path))}"))


def _folder(run: RunResult, given: Path) -> str:
    """Returns the run's folder as the user can type it. A packed bundle must be unpacked first."""
    if given.suffix.lower() == ".zip":
        return f"UNPACKED/{shlex.quote('/'.join(run.path.parts[-4:]))}"
    return shlex.quote(str(run.path))
