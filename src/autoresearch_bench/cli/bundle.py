"""`bundle`: packs a study for a reviewer."""

import argparse
from pathlib import Path

from autoresearch_bench.bundle import Packer
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import report_file
from autoresearch_bench.core import BenchError, counted


def add_arguments(parser: Parser) -> None:
    parser.value("paths", "DIR", "folders that hold runs", Path, nargs="+")
    parser.value("--output", "FILE.zip", "the bundle to write", Path, required=True)
    parser.repeated("--problem", "DIR", "a copy of a problem's folder that has since moved or changed", Path)
    parser.switch("--allow-private", "pack programs and problems although they name a private path or host")


def main(args: argparse.Namespace) -> int:
    if args.output.suffix.lower() != ".zip":
        raise BenchError(f"--output should end in .zip (it is {args.output}).")
    packer = Packer(args.paths, args.problem)
    with report_file(args.output) as file:
        packer.write(file, allow_private=args.allow_private)
    print(f"Packed {counted(len(packer.runs), 'run')}. `view`, `show`, `compare` and `verify` read the zip.")
    return 0
