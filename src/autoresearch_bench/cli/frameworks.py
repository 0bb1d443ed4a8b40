"""`frameworks`: lists the presets, and installs them ahead of a run."""

import argparse
from typing import get_args

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.config import normal_name, suggest
from autoresearch_bench.core import BenchError, table
from autoresearch_bench.frameworks import Command, Environment, Preset, command_of, resolve_framework
from autoresearch_bench.sweep import expand

_PRESETS = get_args(Preset)


def add_arguments(parser: Parser) -> None:
    parser.add_argument("action", nargs="?", choices=["install"], help="without it, the presets are listed")
    parser.value(
        "words",
        "NAME",
        "the presets to install (default: all), and settings such as sampler.source=PATH",
        nargs="*",
    )


def main(args: argparse.Namespace) -> int:
    words = [word.removeprefix("sampler=") for word in args.words]
    settings = [word for word in words if "=" in word]
    names = [normal_name(word) for word in words if "=" not in word]
    if settings and len(names) != 1:
        raise BenchError(f"Name the one preset that `{settings[0]}` is for.")
    presets = dict(_preset(name, settings) for name in names or _PRESETS)
    if args.action == "install":
        for command in presets.values():
            Environment(command.with_forks_built()).install()
    print(table(["sampler", "package", "installed", "main departures"], map(_row, presets, presets.values())))
    return 0


def _preset(name: str, settings: list[str]) -> tuple[str, Command]:
    if name not in _PRESETS:
        raise BenchError(f"`{name}` is not a framework's preset. {suggest(name, _PRESETS)}")
    [config] = expand([f"sampler={name}", *settings], multirun=False)
    command = command_of(sampler := resolve_framework(config.sampler))
    assert command, "a preset builds on sampler=command"
    return str(sampler.name), command


def _row(name: str, command: Command) -> list[str]:
    installed = "yes" if Environment(command.with_forks_built()).is_installed else "no"
    return [name, " ".join(command.requirements), installed, command.departures or "-"]
