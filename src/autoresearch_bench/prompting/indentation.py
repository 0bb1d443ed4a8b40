"""Measures and shifts indentation."""

import re

_FIRST_CODE_LINE = re.compile(r"^([ \t]*)[^\s#]", re.MULTILINE)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def reindent(line: str, old: str, new: str) -> str:
    """Shifts a line's indent by the difference between `old` and `new`."""
    if old == new or not line.strip():
        return line
    if line.startswith(old):
        return new + line[len(old) :]
    # The line is indented less than `old`, and stays that much less than `new`.
    width = max(0, len(new) - len(old) + len(indent_of(line)))
    return new[:width] + line.lstrip(" \t")


def first_indent(code: str) -> str:
    found = _FIRST_CODE_LINE.search(code)
    return found[1] if found else ""


def with_indent(code: str, indent: str) -> str:
    """Shifts all lines, so that the first line of code has this indent."""
    old = first_indent(code)
    return code if old == indent else "\n".join(reindent(line, old, indent) for line in code.split("\n"))
