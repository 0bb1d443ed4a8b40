"""Reads ShinkaEvolve's format: evaluate.py, with the task and the time limit in a launch script or YAML."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from autoresearch_bench.config import ProblemConfig, read_yaml
from autoresearch_bench.core import BenchError, ShinkaFormat
from autoresearch_bench.problems.definition import ProblemDefinition
from autoresearch_bench.problems.formats.folder import ProblemFolder, programs_matching
from autoresearch_bench.problems.source import nodes, read_program

_LAUNCH_FILES = "run_evo*.py shinka*.yaml results results_*"
"""They set up or record a search, and are no part of the evaluator."""
_TASK = "task_sys_msg"


class ShinkaReader:
    """The evaluator is a script that takes the program's path, and writes its metrics to files."""

    def recognizes(self, folder: Path) -> bool:
        if (folder / "evaluator.py").is_file() or (folder / "evaluator/evaluator.py").is_file():
            return False
        return (folder / "evaluate.py").is_file() and "results_dir" in read_program(folder / "evaluate.py")

    def read(self, folder: Path, config: ProblemConfig) -> ProblemDefinition:
        problem = ProblemFolder(folder, "evaluate.py", config, programs_matching(folder, "initial.*"))
        settings = [(name.lower(), text) for name, text in _launch_settings(folder)]
        if tasks := [text.strip() for name, text in settings if name.endswith(_TASK)]:
            problem.prompts[_TASK] = tasks[0]
        limits = (_seconds(text, folder) for name, text in settings if name == "time")
        problem.spec = problem.spec.with_default_timeout(next(filter(None, limits), 300))
        files = problem.read_files(ShinkaFormat(), withheld="initial.*", ignored=_LAUNCH_FILES)
        return problem.definition(ShinkaFormat(), files)


def _seconds(time: str, folder: Path) -> int:
    if not (match := re.fullmatch(r"(\d+):(\d+):(\d+)", time)):
        raise BenchError(f'The launch script in {folder} sets time="{time}". Write it as HH:MM:SS.')
    return 3600 * int(match[1]) + 60 * int(match[2]) + int(match[3])


def _launch_settings(folder: Path) -> Iterator[tuple[str, str]]:
    """Yields each string that is given a name. The script is parsed and not run: it would start a search."""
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
