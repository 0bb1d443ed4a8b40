"""Merges a child's blocks into its parent line by line, for blocks that are not top-level statements."""

from difflib import SequenceMatcher

from autoresearch_bench.prompting.indentation import first_indent, indent_of, with_indent
from autoresearch_bench.prompting.marked_blocks.markers import MARKER, MarkedProgram, lost_markers_error

_MAX_LINES_ALIGNED = 2000


def merge_by_lines(parent: MarkedProgram, child: str) -> str:
    """Returns the parent with the child's blocks, each at the indent of the block that it replaces."""
    marked = parent.split_child(child)
    pairs = zip(parent.blocks, marked.blocks if marked else _aligned_blocks(parent, child), strict=True)
    return parent.with_blocks(
        with_indent(new, first_indent(old)) if old.strip() else new for old, new in pairs
    )


def _aligned_blocks(parent: MarkedProgram, child: str) -> list[str]:
    """Finds the blocks of a child that lost its markers: the lines between its copies of the fixed parts."""
    lines = child.removesuffix("\n").split("\n")
    old, part_of = [], []  # The parent's lines, and each one's fixed part, or None in a block.
    for index, fixed in enumerate(parent.fixed):
        block = parent.blocks[index] if index < len(parent.blocks) else ""
        for text, part in (fixed, index), (block, None):
            filled = [line.strip() for line in text.split("\n") if line.strip()]
            old += filled
            part_of += [part] * len(filled)
    if max(len(old), len(lines)) > _MAX_LINES_ALIGNED:
        raise lost_markers_error()
    copies: list[list[int]] = [[] for _ in parent.fixed]  # For each fixed part, its rows in the child.
    for run in SequenceMatcher(None, old, [line.strip() for line in lines]).get_matching_blocks():
        for offset in range(run.size):
            if (part := part_of[run.a + offset]) is not None:
                copies[part].append(run.b + offset)
    if not all(copies[1:-1]):  # Nothing then tells where one block ends and the next begins.
        raise lost_markers_error()
    starts = [max(rows, default=-1) + 1 for rows in copies[:-1]]
    ends = [min(rows, default=len(lines)) for rows in copies[1:]]
    return [_until_dedent(lines[start:end]) for start, end in zip(starts, ends, strict=True)]


def _until_dedent(lines: list[str]) -> str:
    """Joins the lines up to the first that is indented less, which belongs to changed fixed code."""
    indent = first_indent("\n".join(lines))
    dedents = (row for row, line in enumerate(lines) if line.strip() and indent_of(line) < indent)
    return MARKER.sub("", "".join(f"{line}\n" for line in lines[: next(dedents, None)]))
