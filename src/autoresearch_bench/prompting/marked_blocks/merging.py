"""Merges a Python child into its parent's fixed code, so that it runs as the model wrote it.

The child's copies of fixed statements show where its additions belong. An addition outside the markers moves
into a block if that cannot change what it does. Otherwise it stays, between markers of its own.
"""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain

from autoresearch_bench.core import grouped
from autoresearch_bench.prompting.marked_blocks.alignment import Addition, Alignment
from autoresearch_bench.prompting.marked_blocks.by_lines import merge_by_lines
from autoresearch_bench.prompting.marked_blocks.markers import END, MARKER, START, MarkedProgram, read_markers
from autoresearch_bench.prompting.marked_blocks.statements import MAIN_GUARD, Statement, statements_of
from autoresearch_bench.prompting.python_source import Source

_MAX_STATEMENTS = 2000
"""Merging compares each addition with every statement. Beyond the work for this many, it goes by lines."""


def merge_python(parent: MarkedProgram, child: str) -> str:
    """Returns the parent's fixed code, unchanged, with the child's own code. It may raise EditError."""
    sources = Source(child), parent.fixed_source
    if sum(source.text.count("\n") for source in sources) > _MAX_STATEMENTS:  # Lines are quicker to count.
        in_child, fixed = (len(source.statements) for source in sources)
        if (in_child - fixed) * (in_child + fixed) > _MAX_STATEMENTS**2:
            return merge_by_lines(parent, child)
    return _merge_nested(parent, child) if parent.is_nested else _TopLevelMerge(parent, child).program()


_parent_statements = lru_cache(maxsize=256)(statements_of)  # A parent has many children.


class _TopLevelMerge:
    """Merges a child into a parent whose blocks are all at the top level. alignment.py explains gaps."""

    def __init__(self, parent: MarkedProgram, child: str) -> None:
        self._parent = parent
        parts = [_parent_statements(text) for text in parent.fixed]
        self._block_gaps = list(accumulate(map(len, parts[:-1])))
        self._marked = parent.split_child(child)
        inside = [statements_of(block) for block in self._marked.blocks] if self._marked else []
        outside_texts = self._marked.fixed if self._marked else [child]
        outside = [statements_of(MARKER.sub("", text)) for text in outside_texts]
        self._alignment = Alignment(
            fixed=list(chain(*parts)), evolved=parent.evolved_source.names, child=list(chain(*outside))
        )
        self._texts: dict[int, list[str]] = defaultdict(list)
        """What goes into each gap."""
        self._future = ""
        """New `from __future__` lines, which must come first in the file."""
        self._evolved = {s.key or s.text.strip() for s in _parent_statements(parent.evolved_source.text)}
        self._child = Source(child)
        if self._marked:
            self._place_around(inside, outside)
        else:
            self._place_by_name()

    def program(self) -> str:
        alignment, gaps = self._alignment, self._block_gaps
        blocks = {gap: "".join(self._texts.pop(gap, [])) for gap in gaps}
        if not self._marked:
            blocks = dict(zip(gaps, self._with_omitted_blocks(list(blocks.values())), strict=True))
        inserts = blocks | {gap: _in_markers(texts) for gap, texts in self._texts.items()}
        return _join(alignment.fixed, inserts, min(alignment.first_gap(), gaps[0]), self._future)

    def _place_around(self, inside: list[list[Statement]], outside: list[list[Statement]]) -> None:
        """Places the statements of a child that kept its markers. Those between two blocks stay there."""
        edges = [0, *self._block_gaps, len(self._alignment.fixed)]
        for index, part in enumerate(outside):
            low, high = edges[index : index + 2]
            additions = [addition for addition in self._alignment.additions if addition.statement in part]
            for addition in additions:
                first, last = (min(max(addition.gaps[end], low), high) for end in (0, -1))
                addition.gaps = range(first, last + 1)
            self._place_outside(additions, blocks_above=index)
            for statement in inside[index] if index < len(inside) else ():
                self._put_in_block(high, statement, statement.text)

    def _place_by_name(self) -> None:
        """Places the statements of a child that lost its markers in the blocks that lie where it has them."""
        for gaps, additions in grouped(self._alignment.additions, lambda addition: addition.gaps).items():
            allowed = [gap for gap in self._block_gaps if gap in gaps]
            if not allowed:
                self._place_outside(additions, blocks_above=sum(gap < gaps[0] for gap in self._block_gaps))
                continue
            for addition, gap in zip(additions, self._blocks_for(additions, allowed), strict=True):
                self._put_in_block(gap, addition.statement, addition.text)

    def _blocks_for(self, additions: list[Addition], allowed: list[int]) -> list[int]:
        """Chooses a gap of `allowed` for each statement: the block where its name was, or else the next one.

        The gaps never decrease, so the statements keep their order.
        """
        blocks = dict(zip(self._block_gaps, self._parent.blocks, strict=True))
        names = {gap: Source(blocks[gap]).names for gap in allowed}
        bound = [addition.statement.binds for addition in additions]
        homes = [next((gap for gap in allowed if binds & names[gap]), None) for binds in bound]
        last = next((home for home in reversed(homes) if home is not None), allowed[0])
        return list(accumulate((home or last for home in reversed(homes)), min))[::-1]

    def _place_outside(self, additions: list[Addition], blocks_above: int) -> None:
        """Moves additions into the block above them, or the first block, where possible and in order."""
        moves_up = blocks_above > 0
        target = self._block_gaps[blocks_above - 1 if moves_up else 0]
        kept = [
            addition
            for addition in additions
            if self._is_evolved(addition.statement)
            or self._alignment.fits_outside(addition.statement, max(target, addition.gaps[-1]))
        ]
        # The nearest to the block goes first. Once one has to stay, so do all behind it.
        must_stay = moves_up and any(gap > target for gap in self._texts)
        places = []
        for addition in kept if moves_up else reversed(kept):
            must_stay = must_stay or not self._may_move(addition, target)
            places.append(addition.gaps[-1] if must_stay else target)
        for addition, gap in zip(kept, places if moves_up else reversed(places), strict=True):
            self._put(gap, addition.statement, addition.text)

    def _may_move(self, addition: Addition, target: int) -> bool:
        """Whether the addition is independent of all the fixed statements that it would pass."""
        statement, copies = addition.statement, self._alignment.copies
        gaps = addition.gaps
        span = range(target, gaps[0]) if target < gaps[0] else range(gaps[-1], target)
        passed = [copies[place] for place in span if place in copies and copies[place].key != MAIN_GUARD]
        if not passed:
            return True
        # A bare statement, such as a loop, or a call of the program's own functions may depend on anything.
        definitions = self._child.definitions | self._parent.fixed_source.definitions
        if not statement.binds or "*" in statement.binds or statement.reads & definitions:
            return False
        return not any(
            (statement.binds | statement.reads) & other.binds
            or statement.binds & other.reads
            or "*" in other.binds
            or (not other.binds and statement.reads & other.reads)
            for other in passed
        )

    def _is_evolved(self, statement: Statement) -> bool:
        """Whether the parent has the statement in a block too."""
        return (statement.key or statement.text.strip()) in self._evolved

    def _put_in_block(self, gap: int, statement: Statement, text: str) -> None:
        if self._is_evolved(statement) or self._alignment.fits_in_block(statement, gap):
            self._put(gap, statement, text)

    def _put(self, gap: int, statement: Statement, text: str) -> None:
        if statement.is_future_import and not self._is_evolved(statement):
            self._future += statement.text.rstrip() + "\n"
        else:
            self._texts[gap].append(text)

    def _with_omitted_blocks(self, blocks: list[str]) -> list[str]:
        """Restores the blocks that the child left out. A whole file gets back only those that it needs."""
        is_whole = any(not (s.is_import or s.is_filler) for s in self._alignment.copies.values())
        staying = [text for texts in self._texts.values() for text in texts]
        needs = Source("".join([self._parent.fixed_source.text, *blocks, *staying])).free_names
        kept = [old if not is_whole or Source(old).names & needs else "" for old in self._parent.blocks]
        pairs = zip(blocks, kept, strict=True)
        return [new.strip("\n") + "\n" if new.strip() else old for new, old in pairs]


def _merge_nested(parent: MarkedProgram, child: str) -> str:
    """Merges a child into a parent with indented blocks. Its top-level additions stay where they are."""
    program = merge_by_lines(parent, child)
    fixed = statements_of(program)
    alignment = Alignment(fixed, evolved=set(), child=statements_of(MARKER.sub("", child)))
    # A reply that is only a block has its statements at the margin.
    is_whole = any(s.source.definitions for s in alignment.copies.values()) or MARKER.search(child)
    in_blocks = Source("".join((read_markers(program) or parent).blocks)).tokens
    texts: dict[int, list[str]] = defaultdict(list)
    future = ""
    for addition in alignment.additions if is_whole else []:
        statement, gap = addition.statement, addition.gaps[-1]
        if statement.is_future_import:
            future += statement.text.rstrip() + "\n"
        elif f"\n{statement.key}\n" not in f"\n{in_blocks}\n" and alignment.fits_outside(statement, gap):
            texts[gap].append(addition.text)
    inserts = {}
    for gap, added in texts.items():
        markers_above = MARKER.findall("".join(s.text for s in fixed[:gap]))
        is_in_block = len(markers_above) % 2 == 1
        inserts[gap] = "".join(added) if is_in_block else _in_markers(added)
    return _join(fixed, inserts, alignment.first_gap(), future)


def _in_markers(texts: list[str]) -> str:
    return START + "".join(texts).strip("\n") + "\n" + END


def _join(fixed: Sequence[Statement], inserts: dict[int, str], front: int, future_imports: str) -> str:
    """Joins the fixed statements, with the inserts in their gaps, and the future imports in gap `front`."""
    inserts[front] = future_imports + inserts.get(front, "")
    texts = [statement.text for statement in fixed]
    if inserts.get(len(fixed)) and not texts[-1].endswith("\n"):
        texts[-1] += "\n"
    return "".join(inserts.get(gap, "") + text for gap, text in enumerate([*texts, ""]))
