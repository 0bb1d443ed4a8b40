"""`import`: loads stored runs and other tools' results into MLflow."""

import argparse
import logging
from pathlib import Path

from autoresearch_bench.cli.flags import DEFAULT_STORE, Parser
from autoresearch_bench.cli.output import warn_of_skipped
from autoresearch_bench.core import BenchError, counted, grouped, plain
from autoresearch_bench.problems import direction_lookup
from autoresearch_bench.store import RunResult, load_runs
from autoresearch_bench.tracking import RunWriter, default_experiment, resolve_uri

logger = logging.getLogger(__name__)


def add_arguments(parser: Parser) -> None:
    kinds = "our runs, test-autoresearch-frameworks' results or ResearchClawBench workspaces, at any depth"
    parser.value("folders", "DIR", kinds, Path, nargs="+")
    parser.value("--tracking-uri", "URI", DEFAULT_STORE)
    parser.value(
        "--experiment",
        "NAME",
        "where to load them (default: each run's own, else MLFLOW_EXPERIMENT_NAME or autoresearch)",
    )
    parser.add_direction()


def main(args: argparse.Namespace) -> int:
    loaded = load_runs(args.folders, direction_lookup(args.direction), workspaces=True)
    runs, faults = loaded.runs, loaded.faults
    warn_of_skipped(faults)
    if not runs:
        where = ", ".join(map(str, args.folders))
        raise BenchError(f"Found no {'readable ' if faults else ''}run under {where}. Nothing was imported.")
    uri = resolve_uri(args.tracking_uri, Path("outputs"))
    for experiment, members in grouped(runs, lambda run: args.experiment or _experiment_of(run)).items():
        writer = RunWriter(uri, experiment)
        for run in members:
            writer.write(run)
        for warning in writer.warnings.values():
            logger.warning(warning)
        count = counted(len(members), "run")
        print(plain(f"Imported {count} into the experiment `{experiment}` in {writer.store_name}"))
    return 1 if faults else 0


def _experiment_of(run: RunResult) -> str:
    return str(run.config.get("tracking", {}).get("experiment") or default_experiment())
