"""Splits a program at its EVOLVE-BLOCK markers."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.indentation import first_indent, with_indent
from autoresearch_bench.prompting.python_source import Source

MARKER = re.compile(r"^([ \t]*#[# ]*EVOLVE[-_ ]BLOCK[-_ ](START|END)\b.*\n?)", re.MULTILINE)
ANY_MARKER = re.compile(r"^([ \t]*[^\w\s\"'`]{1,8} *EVOLVE[-_ ]BLOCK[-_ ](START|END)\b.*\n?)", re.MULTILINE)
"""A marker's line in Python, and behind the comment sign of any language."""
START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"


@dataclass(frozen=True)
class MarkedProgram:
    """A program split into its fixed code and its blocks."""

    fixed: list[str]
    """The text before, between and after the blocks, with the markers."""
    blocks: list[str]

    @cached_property
    def fixed_source(self) -> Source:
        return Source(MARKER.sub("", "".join(self.fixed)))

    @cached_property
    def evolved_source(self) -> Source:
        return Source("".join(with_indent(block, "") for block in self.blocks))

    @cached_property
    def is_nested(self) -> bool:
        """Whether a block lies inside a function or a class."""
        return any(first_indent(text) for text in [*self.blocks, *self.fixed[1:]])

    def split_child(self, child: str, marker: re.Pattern[str] = MARKER) -> MarkedProgram | None:
        """Splits a child of this program at its markers. Returns None unless it kept them all."""
        marked = read_markers(child, marker)
        return marked if marked and len(marked.blocks) == len(self.blocks) else None

    def with_blocks(self, blocks: Iterable[str]) -> str:
        """Returns the program's text with these blocks in place of its own."""
        return "".join(fixed + block for fixed, block in zip(self.fixed, [*blocks, ""], strict=True))


@lru_cache(maxsize=32)
def read_markers(program: str, marker: re.Pattern[str] = MARKER) -> MarkedProgram | None:
    """Splits a program at its markers. Returns None unless it has some, and they come in pairs."""
    parts = marker.split(program) if "EVOLVE" in program else [program]
    # The pattern has two groups, so each text but the last is followed by a marker's line and its kind.
    texts, markers, kinds = parts[::3], parts[1::3], parts[2::3]
    if not kinds or kinds != ["START", "END"] * (len(kinds) // 2):
        return None
    starts, ends = markers[::2], markers[1::2]
    around = zip(["", *ends], texts[::2], [*starts, ""], strict=True)
    return MarkedProgram(fixed=[end + text + start for end, text, start in around], blocks=texts[1::2])


def lost_markers_error() -> EditError:
    return EditError("The program lost its EVOLVE-BLOCK markers. Keep every one of them.")
