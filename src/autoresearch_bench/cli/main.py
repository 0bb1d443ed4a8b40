"""The `autoresearch-bench` command. Each subcommand is a module that is imported only when called."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from autoresearch_bench.version import __version__

COMMANDS = {
    "run": ("run", "Run a sweep, composed by Hydra or from a one-file experiment"),
    "resume": ("resume", "Finish or extend a sweep"),
    "problems": ("problems", "List the problems, or install their own environments"),
    "frameworks": ("frameworks", "List or install the presets of other frameworks"),
    "evaluate": ("evaluate", "Score programs without Ray or a model"),
    "audit": ("audit", "Check whether a problem's evaluator rewards nonsense"),
    "view": ("view", "Serve a study's pages on loopback, and follow it while it runs"),
    "show": ("show", "Show the state and the errors of a sweep or a run, or one trial"),
    "compare": ("compare", "Compare strategies at equal spend"),
    "plan": ("plan", "From a pilot, the seeds and the spend that a study needs"),
    "bundle": ("bundle", "Pack a study for a reviewer, without keys, host names or paths"),
    "verify": ("verify", "Check a bundle's files, and score its winners again"),
    "trend": ("trend", "Fit trends over MLflow's history and tag regressing runs"),
    "import": ("import_runs", "Load run folders, ours or another tool's, into MLflow"),
    "ui": ("ui", "Open MLflow's UI on the store, on loopback"),
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    command = _command_parser().parse_args(arguments[:1]).command
    from autoresearch_bench.cli.flags import Parser  # Not before, so that --help is quick.
    from autoresearch_bench.core import BenchError, log_to_stderr, plain

    module_name, summary = COMMANDS[command]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log_to_stderr()
    try:
        module = importlib.import_module(f"autoresearch_bench.cli.{module_name}")
        parser = Parser(prog=f"autoresearch-bench {command}", description=f"{summary}.")
        module.add_arguments(parser)
        status: int = module.main(parser.parse_intermixed_args(arguments[1:]))
        sys.stdout.flush()
    except BenchError as error:
        print(f"error: {plain(error)}", file=sys.stderr)
        return 2
    except UnicodeEncodeError as error:
        if error.encoding != "ascii":
            raise
        print(f"error: This locale cannot encode {error.object!a}. Set PYTHONUTF8=1.", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader left, as `head` does. Without this, Python complains again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status


def _command_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="autoresearch-bench", description="Fair comparisons of LLM-driven program search."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (_, summary) in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser
