"""Prints the generated parts of the reference pages. Cog runs it, for `make references` and `make docs`."""

import argparse
import importlib
import json
from collections.abc import Iterable

import griffe
from pydantic import BaseModel

import autoresearch_bench
from autoresearch_bench import trend
from autoresearch_bench.cli.flags import Parser
from autoresearch_bench.cli.main import COMMANDS
from autoresearch_bench.config import RunConfig, is_overridable
from autoresearch_bench.problems.spec import Spec

PACKAGE = griffe.load("autoresearch_bench")

# `resume` answers these with advice of its own.
REFUSED_BY_RESUME = ("output_dir", "sweep_name", "sampler.num_samples", "sampler.num_steps")


def commands() -> None:
    """Prints each command's arguments. A shared option is described only where it first appears."""
    first_seen: dict[tuple[str, str | None], str] = {}
    for command, (module, summary) in COMMANDS.items():
        parser = Parser(add_help=False)
        importlib.import_module(f"autoresearch_bench.cli.{module}").add_arguments(parser)
        print(f"\n## {command}\n\n{summary}.\n")
        shared = []
        for action in sorted(parser._actions, key=lambda action: bool(action.option_strings)):
            owner = first_seen.setdefault((_usage(action), action.help), command)
            if owner == command or not action.option_strings:
                print(f"- `{_usage(action)}`: {action.help}")
            else:
                shared.append(f"[`{action.option_strings[-1]}`](#{owner})")
        if shared:
            print(f"- Also {', '.join(shared)}")


def settings(*sections: str) -> None:
    """Prints a table of the settings in these sections, or else of those in no section."""
    classes = {name: field.annotation for name, field in RunConfig.model_fields.items()}
    rows = [row for section in sections for row in _fields(classes[section], f"{section}.")]
    _table(
        "Setting",
        (
            (f"`{key}`{' ↻' if is_overridable(key) and key not in REFUSED_BY_RESUME else ''}", default, text)
            for key, default, text in rows or _fields(RunConfig)
        ),
    )


def spec() -> None:
    """Prints a table of the keys of spec.yaml."""
    _table("Key", ((f"`{key}`", default, text) for key, default, text in _fields(Spec)))


def python(*in_full: str) -> None:
    """Prints the signature and docstring of these names, and a sentence for every other public name."""
    for path in in_full:
        member = PACKAGE[path]
        print(f"\n## {member.name}\n\n`{path}({', '.join(_parameters(member.parameters))})`\n")
        print(member.docstring.value)
    print("\n## Other names\n")
    for path in [*autoresearch_bench.__all__, *(f"trend.{name}" for name in trend.__all__)]:
        if path not in in_full:
            print(f"- `{path}`: {PACKAGE[path].docstring.lines[0].partition('. ')[0].rstrip('.')}.")


def _usage(action: argparse.Action) -> str:
    value = action.metavar or "|".join(action.choices or [action.dest.upper()])
    forms = {0: "", "?": f"[{value}]", "*": f"[{value}...]", "+": f"{value}..."}
    return f"{'/'.join(action.option_strings)} {forms.get(action.nargs, value)}".strip()


def _fields(schema: type[BaseModel], prefix: str = "") -> Iterable[tuple[str, str, str]]:
    """Yields the key, default and docstring of each field that is not itself a section."""
    source = PACKAGE.modules_collection[f"{schema.__module__}.{schema.__name__}"]
    for name, field in schema.model_fields.items():
        if hasattr(field.annotation, "model_fields"):
            continue
        if not source[name].docstring:
            raise ValueError(f"{schema.__name__}.{name} needs a docstring, for the manual.")
        default = None if field.is_required() else field.get_default(call_default_factory=True)
        shown = "" if default in (None, "", (), {}) else "`" + json.dumps(default).strip('"') + "`"
        yield prefix + (field.alias or name), shown, " ".join(source[name].docstring.lines)


def _parameters(parameters: griffe.Parameters) -> Iterable[str]:
    starred = False
    for parameter in parameters:
        if parameter.name == "self":
            continue
        if parameter.kind is griffe.ParameterKind.var_positional:
            starred = True
            yield f"*{parameter.name}"
            continue
        if parameter.kind is griffe.ParameterKind.keyword_only and not starred:
            starred = True
            yield "*"
        yield parameter.name if parameter.required else f"{parameter.name}={parameter.default}"


def _table(first_heading: str, rows: Iterable[tuple[str, str, str]]) -> None:
    print(f"\n{first_heading} | Default | Meaning\n---|---|---")
    print(*(" | ".join(row) for row in rows), sep="\n", end="\n\n")
