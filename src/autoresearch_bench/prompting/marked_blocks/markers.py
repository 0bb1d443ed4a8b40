"""Keeps the code outside a program's EVOLVE-BLOCK markers as the parent has it."""

from __future__ import annotations

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property, lru_cache

from autoresearch_bench.prompting.extract.patching import EditError
from autoresearch_bench.prompting.indentation import first_indent, indent_of, with_indent
from autoresearch_bench.prompting.python_source import Source, needed_by

MARKER = re.compile(r"^([ \t]*#[# ]*EVOLVE[-_ ]BLOCK[-_ ](START|END)\b.*\n?)", re.MULTILINE)
START, END = "# EVOLVE-BLOCK-START\n", "# EVOLVE-BLOCK-END\n"
_MAX_LINES_ALIGNED = 2000


@dataclass(frozen=True)
class MarkedProgram:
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

    def with_blocks_of(self, child: str) -> str:
        """The whole rule in revision 1 of `prompts`, so its results must not change. See merging.py."""
        marked = read_markers(child)
        intact = marked is not None and len(marked.blocks) == len(self.blocks)
        if self.is_nested:
            blocks = marked.blocks if marked and intact else self._aligned_blocks(child)
            blocks = [_indented_like(old, new) for old, new in zip(self.blocks, blocks, strict=True)]
        else:
            blocks = self._top_level_blocks(child, marked if intact else None)
        return "".join(fixed + block for fixed, block in zip(self.fixed, [*blocks, ""], strict=True))

    def _top_level_blocks(self, child: str, marked: MarkedProgram | None) -> list[str]:
        inside, outside = (marked.evolved_source, marked.fixed_source) if marked else _split_at_marker(child)
        if (outside.definitions - inside.names) & self.evolved_source.definitions:
            # The model moved the markers, so they say nothing.
            marked, inside, outside = None, Source(MARKER.sub("", child)), Source("")
        if marked:
            blocks = ["".join(s.text for s in self._without_fixed(Source(block))) for block in marked.blocks]
        else:
            blocks = self._sorted_into_blocks(self._without_fixed(inside))
        # What the model added outside moves inside if the block needs it, as a new import does.
        additions = [s for s in outside.statements if not s.names & self.fixed_source.names]
        added = needed_by(Source("".join(blocks)), additions)
        return ["".join(s.text for s in added) + blocks[0], *blocks[1:]]

    def _without_fixed(self, code: Source) -> list[Source]:
        """The statements that neither repeat a fixed one nor bind one of its names again."""
        fixed, evolved = self.fixed_source, self.evolved_source
        names = fixed.names - fixed.imports - evolved.names
        allowed = {"", *map(_comparison_key, evolved.statements)}
        repeats = set(map(_comparison_key, fixed.statements)) - allowed
        return [s for s in code.statements if _comparison_key(s) not in repeats and not s.names & names]

    def _sorted_into_blocks(self, statements: list[Source]) -> list[str]:
        """A statement goes where its name was, or else with the next one that has a place."""
        block_of_name = {
            name: index for index, block in enumerate(self.blocks) for name in Source(block).names
        }
        places = [
            min((block_of_name[name] for name in s.names if name in block_of_name), default=None)
            for s in statements
        ]
        place = next((place for place in reversed(places) if place is not None), 0)
        blocks: list[list[str]] = [[] for _ in self.blocks]
        for statement, own_place in zip(reversed(statements), reversed(places), strict=True):
            place = place if own_place is None else own_place
            blocks[place].append(statement.text)
        texts = ["".join(reversed(block)).strip("\n") for block in blocks]
        return [f"{text}\n" if text else old for text, old in zip(texts, self.blocks, strict=True)]

    def _aligned_blocks(self, child: str) -> list[str]:
        """For indented blocks: what stands between the child's copies of the fixed parts."""
        lines = child.removesuffix("\n").split("\n")
        old, part_of = [], []  # The parent's lines, and each one's fixed part, or None in a block.
        for index, fixed in enumerate(self.fixed):
            block = self.blocks[index] if index < len(self.blocks) else ""
            for text, part in (fixed, index), (block, None):
                filled = [line.strip() for line in text.split("\n") if line.strip()]
                old += filled
                part_of += [part] * len(filled)
        if max(len(old), len(lines)) > _MAX_LINES_ALIGNED:
            raise lost_markers()
        copies: list[list[int]] = [[] for _ in self.fixed]  # For each fixed part, its rows in the child.
        for run in SequenceMatcher(None, old, [line.strip() for line in lines]).get_matching_blocks():
            for offset in range(run.size):
                if (part := part_of[run.a + offset]) is not None:
                    copies[part].append(run.b + offset)
        if not all(copies[1:-1]):  # Nothing then tells where one block ends and the next begins.
            raise lost_markers()
        starts = [max(rows, default=-1) + 1 for rows in copies[:-1]]
        ends = [min(rows, default=len(lines)) for rows in copies[1:]]
        return [_one_suite(lines[start:end]) for start, end in zip(starts, ends, strict=True)]


@lru_cache(maxsize=32)
def read_markers(program: str, marker: re.Pattern[str] = MARKER) -> MarkedProgram | None:
    """None unless the markers come in pairs."""
    parts = marker.split(program) if "EVOLVE" in program else [program]
    # The pattern has two groups, so each text but the last is followed by a marker's line and its kind.
    texts, markers, kinds = parts[::3], parts[1::3], parts[2::3]
    if not kinds or kinds != ["START", "END"] * (len(kinds) // 2):
        return None
    starts, ends = markers[::2], markers[1::2]
    around = zip(["", *ends], texts[::2], [*starts, ""], strict=True)
    return MarkedProgram(fixed=[end + text + start for end, text, start in around], blocks=texts[1::2])


def _split_at_marker(child: str) -> tuple[Source, Source]:
    """What is inside and outside the block, as far as a lone marker tells."""
    parts = MARKER.split(child)
    if len(parts) != 4:
        return Source("".join(parts[::3])), Source("")
    before, _, kind, after = parts
    inside, outside = (after, before) if kind == "START" else (before, after)
    return Source(inside), Source(outside)


def _comparison_key(statement: Source) -> str:
    return "__main__" if statement.text.startswith("if __name__") else " ".join(statement.text.split())


def _indented_like(old: str, new: str) -> str:
    return with_indent(new, first_indent(old)) if old.strip() else new


def _one_suite(lines: list[str]) -> str:
    """The lines up to the first that leaves their level, which belongs to changed fixed code."""
    indent = first_indent("\n".join(lines))
    leaves = (row for row, line in enumerate(lines) if line.strip() and indent_of(line) < indent)
    return MARKER.sub("", "".join(f"{line}\n" for line in lines[: next(leaves, None)]))


def lost_markers() -> EditError:
    return EditError("The program lost its EVOLVE-BLOCK markers. Keep every one of them.")
