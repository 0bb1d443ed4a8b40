"""What can be learnt from a problem's Python files without running them."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from contextlib import suppress
from pathlib import Path

from autoresearch_bench.config.text import decode, read_bytes
from autoresearch_bench.core.errors import BenchError

_CODING = re.compile(r"\A((?:[ \t]*(?:#.*)?\n)??[ \t]*#.*?coding[:=][ \t]*)([-\w.]+)", re.ASCII)


def read_program(path: Path) -> str:
    """The source in one form, so that how it was saved never changes a hash.

    A `coding:` line is honoured as Python honours it, and then changed to say UTF-8.
    """
    data = read_bytes(path)
    with suppress(SyntaxError, LookupError, UnicodeError):  # Editors also save what Python refuses.
        data = data.decode(tokenize.detect_encoding(io.BytesIO(data).readline)[0]).encode()
    source = _CODING.sub(r"\1utf-8", decode(data, str(path))).rstrip()
    return source and f"{source}\n"


def parse(source: str, name: str) -> ast.Module:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except SyntaxError as error:
        raise BenchError(f"{name}, line {error.lineno}: not valid Python: {error.msg}.") from None
    except (ValueError, RecursionError, MemoryError) as error:
        raise BenchError(f"{name} is not Python that can be read: {type(error).__name__}.") from None


def nodes(source: str) -> list[ast.AST]:
    """Nothing for a broken file, which matters only if it is run."""
    try:
        return list(ast.walk(parse(source, "")))
    except BenchError:
        return []


def mentions(source: str) -> set[str]:
    """The modules that the code imports, the functions that it calls, and its one-line strings."""
    found: set[str] = set()
    for node in nodes(source):
        match node:
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                found.update(name.split("."))
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                found.add(f"{name}()")
            case ast.Constant(value=str(text)) if "\n" not in text:
                found.update(re.split(r"[/\\]", text))
    return found


def identifiers(source: str) -> set[str]:
    """The names that the code defines, imports or uses, with `*` for an import of everything."""
    found = set()
    for node in nodes(source):
        match node:
            case ast.FunctionDef(name=name) | ast.Name(id=name) | ast.Attribute(attr=name):
                found.add(name)
            case ast.alias(name=name, asname=alias):
                found.add(alias or name)
    return found


def functions(source: str) -> set[str]:
    """The functions that the code defines and the names that it imports from modules, `*` included."""
    found = set()
    for node in nodes(source):
        match node:
            case ast.FunctionDef(name=name):
                found.add(name)
            case ast.ImportFrom(names=aliases):
                found.update(alias.asname or alias.name for alias in aliases)
    return found


def strings(source: str) -> list[str]:
    """Its strings, less docstrings."""
    found = nodes(source)
    unused = {node.value for node in found if isinstance(node, ast.Expr)}
    constants = (node.value for node in found if isinstance(node, ast.Constant) and node not in unused)
    return [value for value in constants if isinstance(value, str)]


def arguments(source: str, function: str) -> dict[str, bool]:
    """The function's arguments in order, each with whether its annotation or default makes it text."""
    for node in nodes(source):
        if isinstance(node, ast.FunctionDef) and node.name == function and node.col_offset == 0:
            positional = node.args.posonlyargs + node.args.args
            required = [None] * (len(positional) - len(node.args.defaults))
            defaults = [*required, *node.args.defaults, *node.args.kw_defaults]
            pairs = zip(positional + node.args.kwonlyargs, defaults, strict=True)
            return {argument.arg: _is_text(argument.annotation, default) for argument, default in pairs}
    return {}


def _is_text(annotation: ast.expr | None, default: ast.expr | None) -> bool:
    if annotation is not None:
        return re.search(r"\bstr\b", ast.unparse(annotation)) is not None
    return default is not None and re.search("['\"]", ast.unparse(default)) is not None
