"""Parses search/replace blocks, inside fences or not."""

import re
from dataclasses import dataclass

from autoresearch_bench.prompting.extract.patching import Hunk
from autoresearch_bench.prompting.python_source import Source

_SEARCH = re.compile(r"(?<!<)<{3,} *SEARCH\b[ >*]*$", re.IGNORECASE | re.MULTILINE)
_DIVIDER = re.compile(r"^[ \t]*={3,}[ \t]*$", re.MULTILINE)
_REPLACE = re.compile(r"(?<!>)>{3,} *REPLACE\b|^[ \t]*>{7}[ \t]*$", re.IGNORECASE | re.MULTILINE)
_FENCE_LINE = re.compile(r"^[ \t]*```+\w*[ \t]*$", re.MULTILINE)


@dataclass(frozen=True)
class SearchReplace:
    hunks: list[Hunk]
    rest: str
    """The reply without the blocks, whose code must not be mistaken for a program."""
    malformed: bool = False
    """Whether a block has no divider."""
    unfinished: bool = False
    """Whether the reply ends inside a block, or in the line that opens one."""
    before: tuple[str, ...] = ()
    """For each hunk, the text since the one before it."""


def read_search_replace(text: str, parent: str) -> SearchReplace:
    """Parses the blocks of a reply. A row of `=` that is quoted from `parent` is no divider."""
    if "<<<" not in text:
        return SearchReplace([], text)
    before, *sections = _SEARCH.split(text)
    hunks, rest, malformed = [], [before], False
    texts_before = []
    for section in sections:
        end = _REPLACE.search(section)
        body = section[: end.start() if end else None]
        if (divider := _divider(body, parent)) is None:
            malformed = True
            continue
        old, new = body[: divider.start()], body[divider.end() :]
        texts_before.append(rest[-1])
        if end:
            rest.append(section[end.end() :])
        elif not new.lstrip().startswith("```") and (fence := _FENCE_LINE.search(new)):
            # Without its REPLACE line, a block ends with the fence around it.
            rest.append(new[fence.start() :])
            new = new[: fence.start()]
        hunks.append(Hunk.replacing(_lines(old), _lines(new)))
    last_line = text.rstrip().rpartition("\n")[2].strip()
    unfinished = bool(sections and not _REPLACE.search(sections[-1])) or last_line.startswith("<")
    return SearchReplace(hunks, "".join(rest), malformed, unfinished, tuple(texts_before))


def has_stray_divider(child: str, parent: str) -> bool:
    """Whether an edit pasted a row of `=` into the code. One in a string is an underline."""
    if "===" not in child:
        return False
    return len(_DIVIDER.findall(Source(child).code)) > len(_DIVIDER.findall(Source(parent).code))


def without_outer_dividers(hunk: Hunk) -> Hunk:
    """Drops the extra dividers that models put around the new lines. One in their middle is ambiguous."""
    new = hunk.side("+")
    code = [row for row, line in enumerate(new) if line.strip() and not _DIVIDER.match(line)]
    kept = new[code[0] : code[-1] + 1] if code else []
    return Hunk.replacing(hunk.side("-"), kept)


def _divider(body: str, parent: str) -> re.Match[str] | None:
    """Finds a block's divider. An exact one wins, since a docstring's underline is a row of `=` too."""

    def penalties(found: re.Match[str]) -> tuple[bool, bool]:
        line_above = body.rfind("\n", 0, max(0, found.start() - 1)) + 1
        is_inexact = found[0].rstrip() != "=" * 7
        is_quoted = f"{body[line_above : found.end()]}\n" in parent
        return is_inexact, is_quoted

    return min(_DIVIDER.finditer(body), key=penalties, default=None)


def _lines(section: str) -> list[str]:
    """Returns the lines between two markers, without a fence around them."""
    lines = section.split("\n")[1:]
    if lines and not lines[-1].strip():
        lines.pop()
    if len(lines) > 1 and _FENCE_LINE.match(lines[0]) and _FENCE_LINE.match(lines[-1]):
        return lines[1:-1]
    return lines
