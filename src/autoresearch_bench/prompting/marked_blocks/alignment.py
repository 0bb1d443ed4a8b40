"""Tells a child's additions from its copies of the parent's fixed statements, and decides which may stay.

A *gap* is a place in the fixed code: gap n lies before fixed statement n.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from autoresearch_bench.prompting.marked_blocks.statements import MAIN_GUARD, Statement
from autoresearch_bench.prompting.python_source import Source


@dataclass
class Addition:
    """A statement of the child that is no copy of a fixed one."""

    statement: Statement
    text: str
    """With the comments above it."""
    gaps: range
    """The gaps where it may stand without passing any fixed statement that the child has."""


class Alignment:
    """Aligns a child's statements with the fixed ones. `evolved` are the names that the blocks bind."""

    def __init__(self, fixed: Sequence[Statement], evolved: set[str], child: Sequence[Statement]) -> None:
        self.fixed, self._evolved = fixed, evolved
        self._code = [statement for statement in fixed if not statement.is_comment]
        self._names = {name for s in self._code for name in s.source.names - s.source.imports} - evolved
        self._definitions = {name for s in self._code for name in s.source.definitions} - evolved
        """These two hold what only the fixed code binds, and a child may therefore not bind again."""
        used = Source("".join(s.text for s in self._code if not s.is_import)).free_names
        self._imports = {name: what for s in self._code for name, what in s.imports.items() if name in used}
        """The imports that the fixed code relies on."""
        self.copies = self._find_copies(child)
        """The child's copy of each fixed statement that it has, by that statement's position."""
        self.additions = list(self._find_additions(child))

    def _alignment_key(self, statement: Statement) -> str:
        """Returns what to align a statement by: its fixed names, so that a changed copy matches too."""
        return " ".join(sorted(statement.source.names & self._names)) or statement.key

    def _find_copies(self, child: Sequence[Statement]) -> dict[int, Statement]:
        code = [statement for statement in child if not statement.is_comment]
        places = [place for place, statement in enumerate(self.fixed) if not statement.is_comment]
        in_parent, in_child = list(map(self._alignment_key, self._code)), list(map(self._alignment_key, code))
        runs = SequenceMatcher(None, in_parent, in_child).get_matching_blocks()
        return {places[run.a + step]: code[run.b + step] for run in runs for step in range(run.size)}

    def _find_additions(self, child: Sequence[Statement]) -> Iterator[Addition]:
        fixed_comments = {line.strip() for s in self.fixed for line in s.text.split("\n")} - {""}
        ahead = sorted(self.copies, reverse=True)  # The places of the copies to come, with the next one last.
        first_gap, comments = 0, ""
        for statement in child:
            if statement.is_comment:
                if statement.text.strip() not in fixed_comments:
                    comments += statement.text
                continue
            if ahead and self.copies[ahead[-1]] is statement:
                first_gap = ahead.pop() + 1
            else:
                last_gap = ahead[-1] if ahead else len(self.fixed)
                yield Addition(statement, comments + statement.text, range(first_gap, last_gap + 1))
            comments = ""

    def fits_in_block(self, statement: Statement, gap: int) -> bool:
        """Whether a statement neither repeats nor replaces fixed code, and so may stand in a block."""
        rebound = (statement.source.names - statement.source.imports) & self._names
        # A variable that the fixed code sets only later does no harm.
        if rebound and (
            rebound & self._definitions or any(rebound & s.source.names for s in self.fixed[:gap])
        ):
            return False
        if statement.is_comment or statement.is_filler:
            repeats_fixed_text = any(s.text.strip() == statement.text.strip() for s in self.fixed)
            return statement.text.isspace() or not repeats_fixed_text
        equals = [place for place, s in enumerate(self.fixed) if s.key == statement.key]
        if not equals:
            return True
        if statement.is_import:  # It is needed only if the fixed import comes too late.
            return equals[0] >= gap
        # A statement that the child has both here and among the fixed code is meant to run twice.
        return statement.key != MAIN_GUARD and all(place in self.copies for place in equals)

    def fits_outside(self, statement: Statement, gap: int) -> bool:
        """Whether a statement outside the markers only adds to the fixed code, and so may be kept."""
        swaps_import = any(self._imports.get(name, what) != what for name, what in statement.imports.items())
        if statement.is_filler or statement.binds & self._names or swaps_import:
            return False
        # The parent's version of a changed function comes back, and a call of the child's may not suit it.
        called = statement.reads & self._definitions
        changed = (copy for place, copy in self.copies.items() if copy.key != self.fixed[place].key)
        if (called and any(called & copy.binds for copy in changed)) or self._replaces_unnamed(statement):
            return False
        return self.fits_in_block(statement, gap)

    def _replaces_unnamed(self, statement: Statement) -> bool:
        """Whether the statement is a changed copy of a fixed one that has no name, such as a loop or a call.

        Where the child lacks such a statement, one that binds the same names is taken for it.
        """
        if statement.source.names or statement.imports:
            return False
        missing = (s for place, s in enumerate(self.fixed) if place not in self.copies)
        unnamed = (s for s in missing if not (s.is_comment or s.is_filler or s.key == MAIN_GUARD))
        return any(s.binds == statement.binds or s.binds & statement.binds for s in unnamed)

    def first_gap(self) -> int:
        """Returns the gap for `from __future__`: below the docstring, and above all other code."""
        code = [place for place, s in enumerate(self.fixed) if not s.is_comment]
        if code and self.fixed[code[0]].is_filler:
            return code[0] + 1
        return code[0] if code else len(self.fixed)
