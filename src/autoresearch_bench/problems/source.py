"""Reads a problem's Python files and analyses them statically. Nothing here runs them."""

import ast
import io
import re
import tokenize
import warnings
from collections.abc import Mapping
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from autoresearch_bench.config import decode, read_bytes, read_text
from autoresearch_bench.core import BenchError

_CODING = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)", re.ASCII)


def read_program(path: Path) -> str:
    """Reads a source file, normalised so that its encoding and line ends never change a hash.

    A `coding:` line is honoured as Python honours it, and then changed to say UTF-8.
    """
    data = read_bytes(path)
    with suppress(SyntaxError, LookupError, UnicodeError):  # Editors also save what Python refuses.
        data = data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0]).encode()
    source = _CODING.sub(r"\1utf-8", decode(data, str(path))).rstrip()
    return source and f"{source}\n"


def read_statement(path: Path) -> str:
    """Reads a suite's statement of a task, without which a search would be blind."""
    if not (text := read_text(path).strip()):
        raise BenchError(f"{path} is empty. It should state the task.")
    return text


@lru_cache(maxsize=8)
def parse(source: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)


def read_evaluator(path: Path) -> str:
    """Reads an evaluator's source, and raises BenchError unless it is valid Python."""
    source = read_program(path)
    try:
        parse(source)
    except SyntaxError as error:
        raise BenchError(f"{path}, line {error.lineno}: not valid Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise BenchError(f"{path} is not Python that can be read: {type(error).__name__}.") from None
    return source


def nodes(source: str) -> list[ast.AST]:
    """Returns all nodes of the syntax tree, or none for a broken file, which matters only if it is run."""
    try:
        return list(ast.walk(parse(source)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return []


def referenced_names(source: str) -> set[str]:
    """Returns the modules that the code imports, and the path components of its one-line strings."""
    found: set[str] = set()
    unused: set[ast.AST] = set()
    for node in nodes(source):
        match node:
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                found.update(name.split("."))
            case ast.Constant(value=str(text)) if "\n" not in text and node not in unused:
                found.update(re.split(r"[/\\]", text))
            case ast.Call(args=[ast.Constant(value="--program_path"), *_]):
                unused.update(ast.walk(node))  # We pass this option, so its default is never opened.
            case ast.Call(
                func=ast.Attribute(attr="system" | "popen") | ast.Attribute(ast.Name("subprocess"))
            ):
                found.update(re.findall(r"[\w.*-]+", ast.unparse(node)))  # The words of a command line.
    return found


def imported_sources(files: Mapping[str, bytes], start: str) -> list[str]:
    """Returns the source of the file `start` and of the modules that it refers to, directly or not."""
    modules = {name: data for name, data in files.items() if name.endswith(".py")}
    sources, wanted = [], modules.keys() & {start}
    while wanted:
        found = [modules.pop(name).decode(errors="replace") for name in wanted]
        named = set[str]().union(*map(referenced_names, found))
        wanted = {name for name in modules if {name, *Path(name).with_suffix("").parts} & named}
        sources += found
    return sources


def identifiers(source: str) -> set[str]:
    """Returns the names that the code defines, imports or uses, with `*` for a star import."""
    found = set()
    for node in nodes(source):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name) | ast.Attribute(attr=name):
                found.add(name)
            case ast.alias(name=name, asname=alias):
                found.add(alias or name)
    return found


def find_function(source: str, name: str) -> ast.FunctionDef | None:
    """Returns the definition of a top-level function."""
    functions = (node for node in nodes(source) if isinstance(node, ast.FunctionDef))
    return next((node for node in functions if node.name == name and node.col_offset == 0), None)


def arguments(source: str, name: str) -> dict[str, bool]:
    """Returns a function's arguments in order, each with whether its annotation or default is a string."""
    if (function := find_function(source, name)) is None:
        return {}
    positional = function.args.posonlyargs + function.args.args
    required = [None] * (len(positional) - len(function.args.defaults))
    defaults = [*required, *function.args.defaults, *function.args.kw_defaults]
    pairs = zip(positional + function.args.kwonlyargs, defaults, strict=True)
    return {argument.arg: _is_string(argument.annotation, default) for argument, default in pairs}


def _is_string(annotation: ast.expr | None, default: ast.expr | None) -> bool:
    if annotation is not None:
        return re.search(r"\bstr\b", ast.unparse(annotation)) is not None
    return default is not None and re.search("['\"]", ast.unparse(default)) is not None
