"""Joins a child's own code to its parent's fixed code, so that it runs as the model wrote it.

The child's copies of fixed statements show where its own statements belong. One that lies outside the markers
moves into a block if that cannot change what it does. Otherwise it stays, between markers of its own.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, chain

from autoresearch_bench.prompting.marked_blocks.alignment import Alignment, Own
from autoresearch_bench.prompting.marked_blocks.markers import END, MARKER, START, MarkedProgram, read_markers
from autoresearch_bench.prompting.marked_blocks.statements import MAIN_GUARD, Statement, statements_of
from autoresearch_bench.prompting.python_source import Source

_MAX_STATEMENTS = 2000
"""The work grows faster than this count. A reply with more is a runaway."""


def merged(parent: MarkedProgram, child: str) -> str:
    """The parent's fixed code, unchanged, with the child's own. It may raise EditError."""
    if _is_runaway([child, *parent.fixed]):
        return parent.with_blocks_of(child)
    if parent.is_nested:
        return _around_nested_blocks(parent, child)
    return _TopLevelMerge(parent, child).program()


def _is_runaway(texts: list[str]) -> bool:
    if sum(text.count("\n") + 1 for text in texts) <= _MAX_STATEMENTS:  # Lines are quicker to count.
        return False
    return sum(len(Source(text).statements) for text in texts) > _MAX_STATEMENTS


@lru_cache(maxsize=64)  # A parent has many children.
def _keys_of(code: str) -> frozenset[str]:
    return frozenset(s.key or s.text.strip() for s in statements_of(code))


class _TopLevelMerge:
    """For a parent whose blocks are all at the top level. alignment.py explains gaps."""

    def __init__(self, parent: MarkedProgram, child: str) -> None:
        self._parent = parent
        parts = [statements_of(text) for text in parent.fixed]
        self._block_gaps = list(accumulate(map(len, parts[:-1])))
        marked = read_markers(child)
        self._marked = marked if marked and len(marked.blocks) == len(parent.blocks) else None
        """The child, if it kept all the markers."""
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
        self._evolved = _keys_of(parent.evolved_source.text)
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
        front = min(alignment.first_gap(), gaps[0])
        inserts[front] = self._future + inserts.get(front, "")
        return _joined(alignment.fixed, inserts)

    def _place_around(self, inside: list[list[Statement]], outside: list[list[Statement]]) -> None:
        """The child kept its markers. What stands between two blocks must stay between them."""
        edges = [0, *self._block_gaps, len(self._alignment.fixed)]
        for index, part in enumerate(outside):
            low, high = edges[index : index + 2]
            own = [each for each in self._alignment.own if each.statement in part]
            for each in own:
                first = min(max(each.gaps[0], low), high)
                last = min(max(each.gaps[-1], low), high)
                each.gaps = range(first, last + 1)
            self._place_outside(own, blocks_above=index)
            if index < len(inside):
                for statement in inside[index]:
                    if self._is_evolved(statement) or self._alignment.fits_in_block(statement, high):
                        self._put(high, statement, statement.text)

    def _place_by_name(self) -> None:
        """The child lost its markers. Its statements go into the blocks that lie where it has them."""
        stretches: dict[range, list[Own]] = defaultdict(list)
        for each in self._alignment.own:
            stretches[each.gaps].append(each)
        for gaps, own in stretches.items():
            allowed = [gap for gap in self._block_gaps if gap in gaps]
            if not allowed:
                self._place_outside(own, blocks_above=sum(gap < gaps[0] for gap in self._block_gaps))
                continue
            for each, gap in zip(own, self._blocks_for(own, allowed), strict=True):
                if self._is_evolved(each.statement) or self._alignment.fits_in_block(each.statement, gap):
                    self._put(gap, each.statement, each.text)

    def _blocks_for(self, own: list[Own], allowed: list[int]) -> list[int]:
        """A gap of `allowed` for each statement: that of the block where its name was, or of the next one.

        The gaps never decrease, so the statements keep their order.
        """
        blocks = dict(zip(self._block_gaps, self._parent.blocks, strict=True))
        names = {gap: Source(blocks[gap]).names for gap in allowed}
        homes = [next((gap for gap in allowed if each.statement.binds & names[gap]), None) for each in own]
        place = next((home for home in reversed(homes) if home is not None), allowed[0])
        places = []
        for home in reversed(homes):
            if home:
                place = min(place, home)
            places.append(place)
        return places[::-1]

    def _place_outside(self, own: list[Own], blocks_above: int) -> None:
        """They move to the block above them, or to the first block. Their order never changes."""
        moves_up = blocks_above > 0
        target = self._block_gaps[blocks_above - 1 if moves_up else 0]
        kept = [
            each
            for each in own
            if self._is_evolved(each.statement)
            or self._alignment.fits_outside(each.statement, max(target, each.gaps[-1]))
        ]
        # The nearest to the block goes first. Once one has to stay, so do all behind it.
        must_stay = moves_up and any(gap > target for gap in self._texts)
        places = []
        for each in kept if moves_up else reversed(kept):
            must_stay = must_stay or not self._may_move(each, target)
            places.append(each.gaps[-1] if must_stay else target)
        if not moves_up:
            places.reverse()
        for each, gap in zip(kept, places, strict=True):
            self._put(gap, each.statement, each.text)

    def _may_move(self, own: Own, target: int) -> bool:
        """Whether it is independent of all the fixed statements that it would pass."""
        statement, copies = own.statement, self._alignment.copies
        span = range(target, own.gaps[0]) if target < own.gaps[0] else range(own.gaps[-1], target)
        passed = [copies[place] for place in span if place in copies and copies[place].key != MAIN_GUARD]
        if not passed:
            return True
        # A command, or a call of the program's own functions, may depend on anything.
        definitions = self._child.definitions | self._parent.fixed_source.definitions
        if not statement.binds or "*" in statement.binds or statement.reads & definitions:
            return False
        return not any(
            statement.touches & other.binds
            or statement.binds & other.reads
            or "*" in other.binds
            or (not other.binds and statement.reads & other.reads)
            for other in passed
        )

    def _is_evolved(self, statement: Statement) -> bool:
        """Whether the parent has it in a block too."""
        return (statement.key or statement.text.strip()) in self._evolved

    def _put(self, gap: int, statement: Statement, text: str) -> None:
        if statement.is_future_import and not self._is_evolved(statement):
            self._future += statement.text.rstrip() + "\n"
        else:
            self._texts[gap].append(text)

    def _with_omitted_blocks(self, blocks: list[str]) -> list[str]:
        """A reply that gives only some blocks keeps the others. A whole file keeps those that it needs."""
        is_whole = any(not (s.is_import or s.is_filler) for s in self._alignment.copies.values())
        staying = [text for texts in self._texts.values() for text in texts]
        needs = Source("".join([self._parent.fixed_source.text, *blocks, *staying])).needs
        kept = [old if not is_whole or Source(old).names & needs else "" for old in self._parent.blocks]
        pairs = zip(blocks, kept, strict=True)
        return [new.strip("\n") + "\n" if new.strip() else old for new, old in pairs]


def _around_nested_blocks(parent: MarkedProgram, child: str) -> str:
    """No block at the top level need exist, so what the child adds there stays where it is."""
    program = parent.with_blocks_of(child)
    fixed = statements_of(program)
    alignment = Alignment(fixed, evolved=set(), child=statements_of(MARKER.sub("", child)))
    # A reply that is only a block has its statements at the margin.
    is_whole = any(s.source.definitions for s in alignment.copies.values()) or MARKER.search(child)
    in_blocks = Source("".join((read_markers(program) or parent).blocks)).tokens
    texts: dict[int, list[str]] = defaultdict(list)
    future = ""
    for own in alignment.own if is_whole else []:
        statement, gap = own.statement, own.gaps[-1]
        if statement.is_future_import:
            future += statement.text.rstrip() + "\n"
        elif not _holds_lines(in_blocks, statement.key) and alignment.fits_outside(statement, gap):
            texts[gap].append(own.text)
    inserts = {}
    for gap, added in texts.items():
        markers_above = MARKER.findall("".join(s.text for s in fixed[:gap]))
        is_in_block = len(markers_above) % 2 == 1
        inserts[gap] = "".join(added) if is_in_block else _in_markers(added)
    front = alignment.first_gap()
    inserts[front] = future + inserts.get(front, "")
    return _joined(fixed, inserts)


def _holds_lines(tokens: str, part: str) -> bool:
    return f"\n{part}\n" in f"\n{tokens}\n"


def _in_markers(texts: list[str]) -> str:
    return START + "".join(texts).strip("\n") + "\n" + END


def _joined(fixed: Sequence[Statement], inserts: dict[int, str]) -> str:
    """The fixed statements, with a text in some of their gaps."""
    texts = [statement.text for statement in fixed]
    if inserts.get(len(fixed)) and not texts[-1].endswith("\n"):
        texts[-1] += "\n"
    return "".join(inserts.get(gap, "") + text for gap, text in enumerate([*texts, ""]))
