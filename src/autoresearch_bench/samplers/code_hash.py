"""Hashes Python code as parsed, so that comments, docstrings, layout and Python's version do not count."""

import ast
from collections.abc import Iterator

from autoresearch_bench.core import digest, parse

OUR_PACKAGE = "autoresearch_bench"


def source_hash(source: bytes) -> str:
    """Hashes the syntax tree of a Python file, or its bytes if it does not parse."""
    tree = parse(source)
    return digest(list(tokens(tree)) if tree else source.hex())


def tokens(tree: ast.AST) -> Iterator[str]:
    """Serialises a syntax tree. Unlike `ast.dump`, it gives the same result on every supported Python."""
    stack: list[object] = [tree]
    while stack:
        match stack.pop():
            case ast.Constant(value=value):
                yield f"Constant({value!a})"
            case ast.FormattedValue(format_spec=ast.Constant() as spec) as node:
                # Some versions leave out the f-string around a plain format.
                stack.append(ast.FormattedValue(node.value, node.conversion, ast.JoinedStr([spec])))
            case ast.JoinedStr(values=parts):
                # Versions differ in where they split an f-string's text, and in its empty parts.
                yield "f-string"
                stack.append([atom for part in parts for atom in _characters(part)])
            case ast.AST() as node:
                # Newer versions add fields, which are empty in code that older ones can parse.
                fields = {name: value for name, value in ast.iter_fields(node) if value not in (None, [])}
                yield f"{type(node).__name__}({','.join(fields)})"
                stack += fields.values()
            case list(items):
                items = [item for item in items if not _is_ignored(item)]
                yield f"[{len(items)}]"
                stack += items
            case name:
                yield ascii(name)


def _characters(part: ast.expr) -> list[object]:
    return list(str(part.value)) if isinstance(part, ast.Constant) else [part]


def _is_ignored(node: object) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant(value=str())):
            return True
        case ast.ImportFrom(module=str(module), names=names):
            # So that moving a name within this package leaves the hashes of its importers as they are.
            return module.partition(".")[0] == OUR_PACKAGE and not any(name.asname for name in names)
    return False
