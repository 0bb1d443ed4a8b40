"""Parses unified diffs, and the `*** Begin Patch` kind that OpenAI's models write. Counts are ignored."""

import re

from autoresearch_bench.prompting.extract.fences import DIFF, PYTHON, Block
from autoresearch_bench.prompting.extract.patching import Hunk
from autoresearch_bench.prompting.python_source import Source

_START = re.compile(r"^(?:@@|--- .*\n\+\+\+ |\*\*\* (?:Update|Add) File)", re.MULTILINE)
_REPLACED_LINE = re.compile(r"^-.*\n\+", re.MULTILINE)
_FILE_HEADER = re.compile(
    r"^(?:--- .*\n\+\+\+ .*|(?:---|\+\+\+) \S+\.py\b.*|diff -.*|index \w+\.\..*|\*\*\* .*| ?\.\.\.)$",
    re.MULTILINE,
)
_HUNK_HEADER = re.compile(r"@@+ *(?:-(\d{1,9})(?:,(\d+))?)?(?:.*?@@+)?(.*)")


def is_diff(block: Block) -> bool:
    if not re.search(r"\n[-+]", f"\n{block.text}"):
        return False
    if block.language in DIFF:
        return True
    code = Source(block.text).code
    return bool(_START.search(code) or (block.language in {"", *PYTHON} and _REPLACED_LINE.search(code)))


def read_bare_diff(text: str) -> list[Hunk]:
    """Parses a diff that has no fence around it."""
    start = _START.search(text) if any(mark in text for mark in ("@@", "+++", "***")) else None
    return read_diff(text[start.start() :], among_prose=True) if start else []


def read_diff(text: str, among_prose: bool = False) -> list[Hunk]:
    """Parses a diff into the hunks that change something. With `among_prose`, a line of prose ends a hunk."""
    sections: list[tuple[str, list[tuple[str, str]]]] = [("@@", [])]  # Each header, with its signed lines.
    in_hunk = True
    rows = _FILE_HEADER.sub("@@", text).rstrip().split("\n")
    for before, row in zip(["", *rows], rows, strict=False):
        if row.startswith("@@"):
            sections.append((row, []))
            in_hunk = True
        elif among_prose and _is_prose(row, before):
            in_hunk = False
        elif in_hunk and not row.startswith("\\ No newline"):
            _, lines = sections[-1]
            has_sign = row.startswith((" ", "-", "+"))  # Models leave out the space before context.
            lines.append((row[0], row[1:]) if has_sign else (" ", row))
    return [_hunk(header, lines) for header, lines in sections if any(sign != " " for sign, _ in lines)]


def _is_prose(row: str, before: str) -> bool:
    is_bullet = not before and re.match(r"- [A-Z*`]", row)
    return bool(is_bullet) or not re.match(r"[-+ \t\\#]|$|(?:def|class|import|from) |\w+ = ", row)


def _hunk(header: str, lines: list[tuple[str, str]]) -> Hunk:
    found = _HUNK_HEADER.match(header)
    number, count, heading = found.groups() if found else (None, None, "")
    start = int(number) if number else None
    if start is not None and count == "0":
        start += 1  # A hunk without old lines names the line that it follows.
    return Hunk(tuple(lines), start, heading.strip())
