"""Formats text for terminals, pipes and reports."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

_UNUSUAL = re.compile("[^\t\n -~]")


def plain(text: object) -> str:
    """Escapes control characters and direction overrides, with which a model's text could hide other text."""
    return _UNUSUAL.sub(lambda match: _shown(match.group()), str(text))


def _shown(char: str) -> str:
    return ascii(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cf", "Cs") else char


def one_line(text: object) -> str:
    return " ".join(plain(text).split())


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def number(value: float | None) -> str:
    return "-" if value is None else f"{value:.6g}"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligns columns. They are never wrapped or cut, so that they survive a pipe."""
    cells = [list(headers), *(list(map(one_line, row)) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells)
    return "\n".join(line.rstrip() for line in lines)
