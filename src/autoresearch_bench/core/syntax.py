"""Parses Python code that users or models wrote."""

import ast
import warnings


def parse(source: bytes | str) -> ast.Module | None:
    """Returns the syntax tree, or None if the code is not valid. It prints no warning."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
