"""`frameworks`: lists the presets, and installs them ahead of a run."""

import argparse
from typing import get_args

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import normal_name, suggest
from autoresearch_bench.core import BenchError, table
from autoresearch_bench.frameworks import Command, Environment, Preset, command_of
from autoresearch_bench.sweep import expand

_PRESETS = get_args(Preset)


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=["install"], help="without it, the presets are listed")
    parser.value("names", "NAME", "the presets to install (default: all)", nargs="*")


def main(args: argparse.Namespace) -> int:
    presets = {name: _preset(name) for name in map(normal_name, args.names or _PRESETS)}
    if args.action == "install":
        for command in presets.values():
            Environment(command).install()
    print(table(["sampler", "package", "installed", "main departures"], map(_row, presets, presets.values())))
    return 0


def _preset(name: str) -> Command:
    if name not in _PRESETS:
        raise BenchError(f"`{name}` is not a framework's preset. {suggest(name, _PRESETS)}")
    [config] = expand([f"sampler={name}"], multirun=False)
    command = command_of(config.sampler)
    assert command, "a preset builds on sampler=command"
    return command


def _row(name: str, command: Command) -> list[str]:
    installed = "yes" if Environment(command).is_installed else "no"
    return [name, " ".join(command.requirements), installed, command.departures or "-"]
