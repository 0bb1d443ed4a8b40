"""`bundle`: packs a study for a reviewer."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from autoresearch_bench.bundle import Packer
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import write_report
from autoresearch_bench.core import BenchError, counted
from autoresearch_bench.runtime import writing


def add_arguments(parser: Parser) -> None:
    parser.value("paths", "DIR", "folders that hold runs", Path, nargs="+")
    parser.value("--output", "FILE.zip", "the bundle to write", Path, required=True)
    parser.repeated("--problem", "DIR", "a copy of a problem's folder that has since moved or changed", Path)


def main(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".zip":
        raise BenchError(f"--output should end in .zip (it is {args.output}).")
    packer = Packer(args.paths, args.problem)
    # Built aside, so that a refusal halfway leaves no file that looks like a bundle.
    with writing(args.output), tempfile.TemporaryFile() as draft:
        packer.write(draft)
        draft.seek(0)
        write_report(args.output, iter(partial(draft.read, 2**20), b""))
    print(f"Packed {counted(len(packer.runs), 'run')}. `compare`, `show` and `verify` read it as it is.")
    return 0
