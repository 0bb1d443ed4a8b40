"""Reads a program of several files: the problem's own, which `editable` names, or one in another folder."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from autoresearch_bench.config import read_text
from autoresearch_bench.core import (
    KNOWN_SUFFIXES,
    PYTHON,
    BenchError,
    Evaluator,
    check_files,
    check_size,
    editable_pattern,
    join_files,
    split_files,
)
from autoresearch_bench.problems.files import is_settings_with_key
from autoresearch_bench.problems.source import find_function, read_program
from autoresearch_bench.problems.tree import GENERATED, FileTree

NEVER_EDITABLE = ("spec.yaml", "spec.yml", "initial_prompt.md", "config.yaml", "config.yml")


def read_editable(folder: Path, patterns: Sequence[str], fixed: Collection[str]) -> dict[str, str]:
    """Returns the texts of the folder's files that match and are not `fixed`, by relative path."""
    tree, pattern = FileTree(folder, f"{GENERATED} .* *.env"), editable_pattern(patterns)
    paths, size = {}, 0
    for path in (path for entry in tree.children(folder) for path in tree.files(entry)):
        if pattern.match(name := tree.name(path)) and name not in fixed:
            paths[name], size = path, size + path.stat().st_size
            check_size(len(paths), size)
    return {name: _read(path) for name, path in paths.items() if not is_settings_with_key(path)}


def main_file(files: Mapping[str, str], patterns: Sequence[str], function_name: str) -> str:
    """Returns the file that is imported or run: that which defines the function, or else the first listed."""
    matchers = [editable_pattern((pattern,)) for pattern in patterns]

    def rank(name: str) -> tuple[object, ...]:
        path, text = Path(name), files[name]
        defines = (
            path.suffix == PYTHON.suffix and function_name in text and find_function(text, function_name)
        )
        place = next(index for index, matcher in enumerate(matchers) if matcher.match(name))
        is_code, is_package = path.suffix in KNOWN_SUFFIXES - {".txt"}, path.stem == "__init__"
        return (
            path.stem != "initial_program",
            not defines,
            not is_code,
            place,
            len(path.parts),
            not is_package,
        )

    return min(files, key=rank)


def read_given_program(path: Path, evaluator: Evaluator) -> str:
    """Reads the program that a user names: a file or, if the problem has `editable`, a folder.

    Of a folder, only the editable files count. So it may be a changed copy of the whole repository.
    """
    if not evaluator.editable:
        return read_program(path)
    if path.is_dir():
        fixed = {*evaluator.files, *NEVER_EDITABLE}
        files = read_editable(path, evaluator.editable, fixed)
    elif "" in (files := split_files(read_program(path))):
        raise BenchError(f"{path} is a file, and this problem's programs are folders. Name the folder.")
    if not files:
        raise BenchError(f"{path} has none of the editable files: {', '.join(evaluator.editable)}.")
    check_files(files, evaluator)
    return join_files(files)


def _read(path: Path) -> str:
    try:
        return read_program(path) if path.suffix == PYTHON.suffix else read_text(path)
    except BenchError as error:
        raise BenchError(f"{error} To keep it fixed, add '!**/{path.name}' to `editable`.") from None
