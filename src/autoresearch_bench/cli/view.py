"""`view`: serves a study's pages on loopback, and follows it while it runs."""

import argparse
import signal
from pathlib import Path

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.output import warn_of_skipped
from autoresearch_bench.problems import direction_lookup
from autoresearch_bench.reports.viewer import SiteServer, Study


def add_arguments(parser: Parser) -> None:
    parser.value("path", "DIR", "a folder that holds runs, or a bundle; it may be running", Path)
    parser.value("--port", "N", "default: one that stays the same for DIR, or any that is free", int)
    parser.add_direction()


def main(args: argparse.Namespace) -> int:
    for stop in (signal.SIGTERM, signal.SIGHUP):  # So that an unpacked bundle is removed.
        signal.signal(stop, signal.default_int_handler)
    study = Study(args.path, direction_lookup(args.direction))
    warn_of_skipped(study.loaded.faults)
    server = SiteServer(study, args.port)
    print(f"Open {server.url}  (Ctrl-C stops it)", flush=True)
    server.run()
    return 0
