"""`ui`: serves MLflow's UI on loopback."""

import argparse
import logging
import signal
from pathlib import Path

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import TrackingConfig
from autoresearch_bench.core import InfrastructureError, plain
from autoresearch_bench.tracking import History, find_store, find_sweep, resolve_uri, runs_page, ui_server

logger = logging.getLogger(__name__)


def add_arguments(parser: Parser) -> None:
    parser.value("folder", "DIR", "a sweep's or an output folder", Path, nargs="?")
    parser.value("--tracking-uri", "URI", "default: DIR's store, MLFLOW_TRACKING_URI or outputs/mlflow.db")
    parser.add_argument("--port", type=int, help=f"default: {ui_server.DEFAULT_PORT}, or any that is free")


def main(args: argparse.Namespace) -> int:
    if args.folder and not args.tracking_uri:
        uri, experiment = find_store(args.folder)
    else:
        uri, experiment = resolve_uri(args.tracking_uri, Path("outputs")), None
    history = History(uri)
    sweep = find_sweep(args.folder) if args.folder else None
    experiment = sweep.tracking.experiment if sweep else experiment or TrackingConfig().experiment
    page = runs_page(history, experiment, sweep.sweep_id if sweep else None)
    if uri.startswith(("http://", "https://")):
        print(plain(f"The store is a server with its own UI: {history.name.rstrip('/')}{page}"))
        return 0
    port = ui_server.choose_port(args.port)
    logger.info(f"Starting MLflow on {history.name}")
    for stop in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(stop, signal.default_int_handler)
    try:
        with ui_server.serving(uri, port) as server:
            print(f"Open http://{ui_server.HOST}:{port}{page}  (Ctrl-C stops it)", flush=True)
            status = server.wait()
    except KeyboardInterrupt:
        return 0
    raise InfrastructureError(f"MLflow's server stopped with status {status}. Run `ui` again.")
