"""How a folder's program is run: its language, its commands, and the files that lie beside it."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path, PurePosixPath

from autoresearch_bench.config.yaml_file import YamlFile
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.languages import KNOWN_SUFFIXES, PROGRAM_STEM, PYTHON, language_of
from autoresearch_bench.problems.spec import Spec

ARGUMENTS_PER_INPUT = ("instance", "seconds")
_NEVER_FOR_THE_PROGRAM = ("evaluator.py", "spec.yaml", "spec.yml")


def program_suffix(folder: Path, has_run_command: bool) -> str:
    """That of the initial program, or else of its variants. Python goes before any other."""
    for paths in folder.glob("initial_program.*"), folder.glob("initial_programs/[!.]*"):
        found = {path.suffix for path in paths if path.is_file() and path.name.count(".") == 1}
        # An unknown suffix may be a backup's or an object file's, unless a command says how to run it.
        suffixes = sorted(found & KNOWN_SUFFIXES or (found if has_run_command else ()))
        if PYTHON.suffix in suffixes or any(folder.glob("initial_programs/[!.]*.py")):
            break
        if len(suffixes) > 1:
            raise BenchError(f"{folder} has initial programs in {' and '.join(suffixes)}. Keep one language.")
        if suffixes:
            return suffixes[0]
    return PYTHON.suffix


def with_commands(spec: Spec, file: YamlFile, suffix: str, shared_process: bool) -> Spec:
    """The spec with its language's commands, once its keys are known to fit together."""
    if shared_process:  # Such an evaluator runs the program in its own way.
        for key in "instances", "run":
            if getattr(spec, key):
                raise BenchError(
                    f"{file.locate((key,))}: `{key}` needs an evaluator that takes the program's output, "
                    "and this one takes the program itself."
                )
        return spec
    language = language_of(suffix)
    build, run = spec.build or language.build, spec.run or language.run
    if language is not PYTHON and not run:
        raise BenchError(
            f"{file.path} needs `run`: the shell command that runs the {language.name} program "
            f"{PROGRAM_STEM}{suffix}. If it must be compiled first, add `build` too."
        )
    if spec.harness and run:
        raise BenchError(
            f"{file.locate(('harness',))}: a harness calls a Python function, and this program is run as "
            f"`{run}`. List the code that drives it under `candidate_files`, and use it in the commands."
        )
    for name in ARGUMENTS_PER_INPUT:
        if spec.instances and name in spec.parameters:
            raise BenchError(
                f"{file.locate(('parameters', name))}: with `instances`, `{name}` is an argument that the "
                "evaluator gets for each input. Give the parameter another name."
            )
    return spec.model_copy(update={"build": build, "run": run})


def candidate_files(spec: Spec, file: YamlFile, suffix: str, files: Collection[str]) -> tuple[str, ...]:
    """The files that `candidate_files` names, and those in the folders that it names."""
    place, chosen = file.locate(("candidate_files",)), set()
    for entry in spec.candidate_files:
        found = {name for name in files if PurePosixPath(name).is_relative_to(entry)}
        if not found:
            raise BenchError(
                f"{place}: `{entry}` is not among the files of {file.path.parent}. Give a path inside that "
                "folder. Dot files, ignored files and settings that hold a key are left out of it."
            )
        if secret := next((name for name in _NEVER_FOR_THE_PROGRAM if name in found), None):
            raise BenchError(
                f"{place}: `{entry}` would show the program {secret}. Move what it needs to another file."
            )
        if PROGRAM_STEM + suffix in found:
            raise BenchError(f"{place}: the program itself is saved as {PROGRAM_STEM}{suffix}. Rename yours.")
        chosen |= found
    return tuple(sorted(chosen))
