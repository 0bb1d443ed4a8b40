"""Applies edits by their content. Diff hunks and search/replace blocks are both a `Hunk` here."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import islice

from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.indentation import indent_of, reindent

MAX_HUNKS = 200
_MAX_LINES_COMPARED = 10_000


@dataclass(frozen=True)
class Hunk:
    """One edit: old lines to find in the parent, and the lines that replace them."""

    lines: tuple[tuple[str, str], ...]
    """Each line with its sign: `-`, `+`, or a space for context."""
    number: int | None = None
    """The parent's line at which the hunk claims to begin. It only tells equal matches apart."""
    heading: str = ""
    """The text after a diff's `@@`, which names a line above the hunk."""

    @classmethod
    def replacing(cls, old: Sequence[str], new: Sequence[str]) -> Hunk:
        return cls((*(("-", line) for line in old), *(("+", line) for line in new)))

    def side(self, signs: str) -> list[str]:
        """Returns the lines with any of these signs: `" -"` gives the old text, and `" +"` the new."""
        return [text for sign, text in self.lines if sign in signs]

    @property
    def quoted(self) -> list[str]:
        """The lines that it quotes from the parent, less the blank ones."""
        return [line for line in self.side(" -") if line.strip()]


class _MatchKind(IntEnum):
    """How closely a hunk's old lines match the parent's, the closest first."""

    EXACT = 0
    IGNORING_BLANKS = 1
    REINDENTED = 2
    CONTEXT_MISALIGNED = 3


@dataclass(frozen=True)
class _Match:
    rows: list[int]
    """Where the hunk's old lines are, less the blank ones."""
    kind: _MatchKind
    shift: tuple[str, str] = ("", "")
    """An indent of the hunk, and the parent's indent for the same line."""


def apply_hunks(parent: str, hunks: Sequence[Hunk]) -> str:
    """Applies all the hunks in order, or raises `EditError`."""
    hunks = list(dict.fromkeys(hunks))
    if len(hunks) > MAX_HUNKS:
        raise EditError(f"The reply holds more than {MAX_HUNKS} edits.")
    try:
        return _Document(parent).apply(hunks)
    except EditError:
        # A model that thinks again writes a second edit of the same lines.
        revised = {(tuple(hunk.side(" -")), hunk.number, hunk.heading): hunk for hunk in hunks}
        if len(revised) == len(hunks):
            raise
        return _Document(parent).apply(list(revised.values()))


class _Document:
    """The lines of a program while hunks are applied to it."""

    def __init__(self, text: str) -> None:
        self.lines = text.removesuffix("\n").split("\n")
        self.numbers = list(range(1, len(self.lines) + 1))
        """Each line's number in the parent; 0 for a new line."""

    def apply(self, hunks: Sequence[Hunk]) -> str:
        for hunk in hunks:
            if not hunk.quoted:
                self._splice(hunk, self._numbered_row(hunk), _Match([], _MatchKind.EXACT))
            elif match := self._locate(hunk):
                self._splice(hunk, self._first_row(hunk, match.rows), match)
            else:
                self._replace_within_lines(hunk)
        return "\n".join(self.lines) + "\n"

    def _numbered_row(self, hunk: Hunk) -> int:
        """Locates a hunk that quotes nothing by its line number."""
        if hunk.side(" -") and hunk.number and hunk.number in self.numbers:
            return self.numbers.index(hunk.number)
        if hunk.number == 1:
            return 0
        if hunk.number and hunk.number - 1 in self.numbers:
            return self.numbers.index(hunk.number - 1) + 1
        raise EditError("An edit quotes no line of the program, so it has no place in it.")

    def _locate(self, hunk: Hunk) -> _Match | None:
        """Finds the hunk's closest match. Among equals, its line number decides, and then its heading."""
        old = hunk.quoted
        limit = max(2, _MAX_LINES_COMPARED // len(old))
        places = list(islice(self._candidate_rows(old), limit))
        matches = [match for rows in places if (match := self._compare(hunk, rows))]
        if not matches:
            return None
        closest = min(match.kind for match in matches)
        matches = [match for match in matches if match.kind == closest]
        if len(matches) == 1 and len(places) < limit:  # At the limit, another may lie further on.
            return matches[0]
        for match in matches:
            if self.numbers[self._first_row(hunk, match.rows)] == hunk.number:
                return match
        headings = [row for row, line in enumerate(self.lines) if line.strip() == hunk.heading]
        if hunk.heading and len(headings) == 1 and matches[-1].rows[0] >= headings[0]:
            return next(match for match in matches if match.rows[0] >= headings[0])
        raise _ambiguity_error(hunk)

    def _candidate_rows(self, old: list[str]) -> Iterator[list[int]]:
        """Yields the rows of each occurrence of the lines, ignoring outer white space and blank lines."""
        rows = [row for row, line in enumerate(self.lines) if line.strip()]
        text = "\n".join(["", *filter(None, map(str.strip, self.lines)), ""])
        wanted = "\n".join(["", *map(str.strip, old), ""])
        position = index = 0
        for found in _occurrences(wanted, text):
            index += text.count("\n", position, found)
            position = found
            yield rows[index : index + len(old)]

    def _compare(self, hunk: Hunk, rows: list[int]) -> _Match | None:
        old = [(sign, text) for sign, text in hunk.lines if sign != "+" and text.strip()]
        pairs = [(sign, text, self.lines[row]) for (sign, text), row in zip(old, rows, strict=True)]
        if all(text.rstrip() == line.rstrip() for _, text, line in pairs):
            start, with_blanks = self._first_row(hunk, rows), hunk.side(" -")
            is_exact = self.lines[start : start + len(with_blanks)] == with_blanks
            return _Match(rows, _MatchKind.EXACT if is_exact else _MatchKind.IGNORING_BLANKS)
        # Context often lacks its leading space, so the removed lines alone must agree on the indent.
        removed = [pair for pair in pairs if pair[0] == "-"]
        _, text, line = removed[0] if removed else pairs[-1]
        shift = indent_of(text), indent_of(line)
        misaligned = {sign for sign, text, line in pairs if reindent(text, *shift).rstrip() != line.rstrip()}
        if "-" in misaligned:
            return None
        return _Match(rows, _MatchKind.CONTEXT_MISALIGNED if misaligned else _MatchKind.REINDENTED, shift)

    def _first_row(self, hunk: Hunk, rows: list[int]) -> int:
        """Returns the row where a match begins, with the leading blank lines that both sides have."""
        row = rows[0]
        for text in hunk.side(" -"):
            if text.strip() or row == 0 or self.lines[row - 1].strip():
                break
            row -= 1
        return row

    def _splice(self, hunk: Hunk, start: int, match: _Match) -> None:
        added = iter(_indented_additions(hunk, *match.shift))
        rows = iter(match.rows)
        result: list[tuple[str, int]] = []  # Each line with its number in the parent.
        row, previous = start, " "
        for sign, text in hunk.lines:
            if sign == "+":
                result.append((next(added), 0))
                continue
            is_blank_here = row < len(self.lines) and not self.lines[row].strip()
            end = next(rows) + 1 if text.strip() else row + is_blank_here
            # The quoted line is the last before `end`. Any others are blank lines that the hunk left out.
            if sign == " ":
                kept = range(row, end)
            elif previous == "-":
                kept = range(0)  # Blank lines between two removed lines go with them.
            else:
                kept = range(row, end - 1)
            result += [(self.lines[index], self.numbers[index]) for index in kept]
            row, previous = end, sign
        self.lines[start:row] = [line for line, _ in result]
        self.numbers[start:row] = [number for _, number in result]

    def _replace_within_lines(self, hunk: Hunk) -> None:
        """Replaces search text that begins or ends inside a line, though not inside a word."""
        text, old = "\n".join(self.lines), "\n".join(hunk.side(" -")).strip()
        limit = 2 + _MAX_LINES_COMPARED // len(old)
        found = list(islice(_occurrences(old, text), limit))
        starts = [start for start in found if not _splits_word(text, start, start + len(old))]
        if not starts:
            present = set(map(str.strip, self.lines))
            lines = [line.strip() for line in hunk.quoted]
            absent = next((line for line in lines if line not in present), lines[0])
            raise EditError(f"An edit's old lines are not in the program as quoted, at `{absent[:120]}`.")
        if len(starts) > 1 or len(found) == limit:
            raise _ambiguity_error(hunk)
        new = "\n".join(hunk.side(" +")).strip()
        row = text.count("\n", 0, starts[0])
        self.lines = (text[: starts[0]] + new + text[starts[0] + len(old) :]).split("\n")
        self.numbers[row : row + old.count("\n") + 1] = [0] * (new.count("\n") + 1)


def _indented_additions(hunk: Hunk, quoted: str, actual: str) -> list[str]:
    """Reindents the added lines like the old ones, unless they already have the parent's indent."""
    added = hunk.side("+")
    non_blank = [line for line in added if line.strip()]
    if quoted == actual or not non_blank:
        return added
    first = indent_of(non_blank[0])
    # The old lines lost one space, as a diff's context often does, and the added lines did not.
    if len(actual) - len(quoted) == 1 and " " in actual and len(first) % 2 == 0:
        return added
    if not hunk.side(" "):
        if first == actual:
            return added
        if not quoted and len(hunk.side("-")) == 1 and _continues_at(actual, non_blank):
            return [actual + non_blank[0], *added[added.index(non_blank[0]) + 1 :]]
    return [reindent(line, quoted, actual) for line in added]


def _continues_at(indent: str, lines: list[str]) -> bool:
    """Whether only the first line lacks the indent, as it does in a plain replacement of text."""
    if len(lines) < 2 or not all(line.startswith(indent) for line in lines[1:]):
        return False
    opens_suite = lines[0].partition("#")[0].rstrip().endswith(":")
    second_is_deeper = indent_of(lines[1]) != indent
    return second_is_deeper == opens_suite


def _occurrences(part: str, text: str) -> Iterator[int]:
    found = text.find(part)
    while found >= 0:
        yield found
        found = text.find(part, found + 1)


def _splits_word(text: str, *positions: int) -> bool:
    """Whether any of the positions lies between two characters of one name or number."""
    pairs = (text[position - 1 : position + 1] for position in positions if position)
    return any(len(pair) == 2 and f"_{pair}".isidentifier() for pair in pairs)


def _ambiguity_error(hunk: Hunk) -> EditError:
    first = hunk.quoted[0].strip()
    return EditError(f"An edit matches in more than one place, at `{first[:120]}`. Quote more lines.")
