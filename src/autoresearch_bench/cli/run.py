"""`run`: launches a sweep from Hydra overrides or an experiment file."""

import argparse
import sys
from pathlib import Path

import hydra

from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.sweep.launch import exit_status, launch
from autoresearch_bench.core import BenchError
from autoresearch_bench.plugins import SAMPLERS
from autoresearch_bench.sweep import CONF, expand, plan_launch, register_options, with_problem_options

_EXAMPLES = """\
examples:
  -m sampler=random,iterative                       the embedded model, no server
  -m model=vllm model.name=NAME sampler=random,islands 'seed=range(5)' budget.calls=200
  problem=./mine                                    your own problem's folder
  +experiment=baselines model=gpt_oss_120b          a ready study
  --cfg job                                         every setting with its value

groups:
{groups}
  problem: any that `autoresearch-bench problems` lists, all, ./DIR, './SUITE/*'
"""


def add_arguments(parser: Parser) -> None:
    groups = []
    for group in ("model", "sampler", "cluster", "experiment"):
        files = [path.stem for path in (CONF / group).glob("*.yaml")]
        options = {*files, *SAMPLERS.names()} if group == "sampler" else files
        groups.append(f"  {group}: {', '.join(sorted(options))}")
    parser.epilog = _EXAMPLES.format(groups="\n".join(groups))
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.value("overrides", "KEY=VALUE", "settings, in Hydra's grammar", nargs="*")
    parser.add_argument("-m", "--multirun", action="store_true", help="sweep over lists of values")
    parser.switch("--dry-run", "print the runs and start nothing")
    parser.switch("--install", "in a dry run too, build the problems' own environments")
    parser.value("--config", "FILE", "run a one-file experiment", Path)
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="DIR", help="your own config groups")
    parser.add_argument("-cn", "--config-name", default="config", metavar="NAME", help="the primary config")
    shown = parser.add_argument_group("Hydra's views of the config")
    shown.add_argument("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config and stop")
    shown.add_argument("--resolve", action="store_true", help="with --cfg, resolve interpolations")
    shown.add_argument("-p", "--package", help="with --cfg, print this part")
    shown.add_argument("-i", "--info", nargs="?", const="all", help="print how it is composed and stop")


def main(args: argparse.Namespace) -> int:
    if (args.resolve or args.package) and not (args.cfg or args.info):
        raise BenchError("--resolve and --package have no effect without --cfg.")
    if args.config:
        if args.cfg or args.info or args.config_dir or args.config_name != "config":
            raise BenchError("--config runs a one-file experiment, which Hydra's flags do not apply to.")
        from autoresearch_bench.sweep import read_experiment

        configs = read_experiment(args.config, args.overrides)
    elif args.cfg or args.info:
        return _show_with_hydra(args)
    else:
        primary = {"config_dir": args.config_dir, "config_name": args.config_name}
        configs = expand(args.overrides, multirun=args.multirun, **primary)
    if args.dry_run:
        configs = [config.changed(dry_run=True) for config in configs]
    return exit_status(launch(plan_launch(configs, install=args.install), install=args.install))


def _show_with_hydra(args: argparse.Namespace) -> int:
    flags = {"cfg": args.cfg, "package": args.package, "info": args.info, "config-dir": args.config_dir}
    sys.argv[1:] = [
        *with_problem_options(args.overrides),
        *(f"--{flag}={value}" for flag, value in flags.items() if value),
    ]
    if args.resolve:
        sys.argv.append("--resolve")
    register_options()
    hydra.main(str(CONF), args.config_name, version_base="1.3")(lambda _: None)()
    return 0
