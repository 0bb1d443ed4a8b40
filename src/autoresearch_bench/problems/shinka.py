"""The task and the time limit of a ShinkaEvolve folder, which stand in its launch script or its YAML."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.config.yaml_file import read_yaml
from autoresearch_bench.problems.definition import Definition
from autoresearch_bench.problems.source import nodes, read_program

LAUNCH_FILES = "run_evo*.py shinka*.yaml results results_*"
"""They set up or record a search, and are no part of the evaluator."""

_DEFAULT_TIMEOUT_S = 300
_TASK = "task_sys_msg"


def with_launch_settings(definition: Definition, folder: Path) -> Definition:
    settings = [(name.lower(), text) for name, text in _texts(folder)]
    tasks = [text.strip() for name, text in settings if name.endswith(_TASK)]
    times = [re.fullmatch(r"(\d+):(\d\d):(\d\d)", text) for name, text in settings if name == "time"]
    limits = [3600 * int(time[1]) + 60 * int(time[2]) + int(time[3]) for time in times if time]
    return replace(
        definition,
        spec=definition.spec.with_default_timeout(next(filter(None, limits), _DEFAULT_TIMEOUT_S)),
        prompts={**definition.prompts, _TASK: tasks[0]} if tasks else definition.prompts,
    )


def _texts(folder: Path) -> Iterator[tuple[str, str]]:
    """Each text that is given a name. The script is not run: it would start a search."""
    for script in sorted(folder.glob("run_evo*.py")):
        for node in nodes(read_program(script)):
            match node:
                case (
                    ast.Assign(targets=[ast.Name(id=name)], value=ast.Constant(value=str(text)))
                    | ast.keyword(arg=str(name), value=ast.Constant(value=str(text)))
                ):
                    yield name, text
    for file in sorted(folder.glob("shinka*.yaml")):
        match read_yaml(file).data:
            case {"evo_config": {"task_sys_msg": str(text)}}:
                yield _TASK, text
