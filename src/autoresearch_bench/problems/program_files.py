"""Finds the files of a problem's folder that its initial program needs. Other programs see no more."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from autoresearch_bench.problems.source import parse


def imported_files(program: str, files: Mapping[str, bytes], evaluator_file: str) -> tuple[str, ...]:
    """Returns the modules that the program imports, directly or not, and the data files that these name.

    A `__main__` block does not count, since it never runs. The evaluator's own file is never among them.
    """
    hidden = {name: PurePosixPath(name) for name in files if name != evaluator_file}
    found: list[str] = []
    sources = [(program, PurePosixPath())]
    for source, folder in sources:  # The list grows as it is walked.
        nodes = [*_nodes_that_run(source)]
        modules = {module for node in nodes for module in _imported_by(node, folder)}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and type(node.value) is str]
        names = {re.split(r"[/\\]", text)[-1] for text in texts}
        paths = {text.removeprefix("./") for text in texts}
        for name, path in [*hidden.items()]:
            if path.suffix == ".py":
                module = path.parent if path.stem == "__init__" else path.with_suffix("")
                if module not in modules:
                    continue
                sources.append((files[name].decode(errors="replace"), path.parent))
            elif path.name not in names or not _is_meant(path, paths):
                continue
            found.append(name)
            del hidden[name]
    return tuple(sorted(found))


def _is_meant(path: PurePosixPath, texts: set[str]) -> bool:
    """Says whether the code names the file's folder too: train/data.csv does not reveal test/data.csv."""
    return all(any(part in re.split(r"[/\\]", text) for text in texts) for part in path.parts)


def _nodes_that_run(source: str) -> Iterator[ast.AST]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        for statement in parse(source).body:
            if not (
                isinstance(statement, ast.If) and "__name__ == '__main__'" in ast.unparse(statement.test)
            ):
                yield from ast.walk(statement)


def _imported_by(node: ast.AST, folder: PurePosixPath) -> Iterator[PurePosixPath]:
    """Yields the modules that a statement in that folder may import, with their packages."""
    match node:
        case ast.Import(names):
            base, dotted = PurePosixPath(), [alias.name for alias in names]
        case ast.ImportFrom(module, names, level):
            base = PurePosixPath(*folder.parts[: len(folder.parts) - level + 1]) if level else PurePosixPath()
            dotted = [f"{module or ''}.{alias.name}" for alias in names]
        case _:
            return
    for name in dotted:
        path = base.joinpath(*name.split("."))
        yield from (path, *path.parents[:-1])
