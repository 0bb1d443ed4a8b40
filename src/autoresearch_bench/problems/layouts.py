"""Where a folder keeps its evaluator and its initial program. Each framework has its own places."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.problems.names import find_spec
from autoresearch_bench.problems.source import identifiers, mentions, parse, read_program

NAME_THE_PROGRAM = "name its file with problem.initial_program=FILE (`evaluate --initial-program FILE`)"


@dataclass(frozen=True)
class Layout:
    evaluator: Path
    """The folder that holds this file travels with it."""
    source: str
    style: Literal["function", "shinka", "printing"] = "function"
    programs: tuple[Path, ...] = ()
    """Initial programs that have another name than `initial_program.EXT`."""

    @property
    def runs_in_a_container(self) -> bool:
        """SkyDiscover then starts evaluate.sh, and runs no cascade."""
        return self.evaluator.parent.name == "evaluator" and self.evaluator.with_name("evaluate.sh").exists()


def find_layout(folder: Path) -> Layout:
    if not folder.is_dir():
        fault = "is a file" if folder.exists() else "does not exist"
        raise BenchError(f"{folder} {fault}. A problem is a folder that holds evaluator.py.")
    if (usual := folder / "evaluator.py").is_file():
        return Layout(usual, _source(usual))
    if (skydiscover := folder / "evaluator/evaluator.py").is_file() and not find_spec(skydiscover.parent):
        source = _source(skydiscover)
        has_function = {"evaluate", "*"} & identifiers(source)
        return Layout(skydiscover, source, "function" if has_function else "printing")
    if (shinka := folder / "evaluate.py").is_file() and _takes_a_results_folder(source := _source(shinka)):
        programs = (path for path in sorted(folder.glob("initial.*")) if path.name.count(".") == 1)
        return Layout(shinka, source, "shinka", tuple(filter(Path.is_file, programs)))
    inner = next(iter(sorted(folder.glob("*/evaluator.py"))), None)
    fix = f"Did you mean {inner.parent}?" if inner else "Add one that defines `evaluate`."
    raise BenchError(f"{folder} has no evaluator.py. {fix}")


def program_file(folder: Path, layout: Layout, setting: str | None) -> Path | None:
    """The file that `problem.initial_program` names, unless that is a variant's name; else the layout's."""
    variants = {path.stem for path in folder.glob("initial_programs/*")}
    if setting and Path(setting).stem not in variants and (folder / setting).is_file():
        return folder / setting
    programs = [path for path in layout.programs if path.suffix == ".py"] or layout.programs
    if len(programs) > 1:
        names = " and ".join(path.name for path in programs)
        raise BenchError(f"{folder} has {names}. To choose the initial program, {NAME_THE_PROGRAM}.")
    return next(iter(programs), None)


def _source(path: Path) -> str:
    source = read_program(path)
    parse(source, str(path))
    return source


def _takes_a_results_folder(source: str) -> bool:
    return "results_dir" in identifiers(source) or "--results_dir" in mentions(source)
