"""Chooses the program among the pieces of code in a reply."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Protocol

from autoresearch_bench.prompting.extract.fences import DIFF, PYTHON, Block, fenced_blocks
from autoresearch_bench.prompting.indentation import with_indent
from autoresearch_bench.prompting.marked_blocks.markers import MARKER, read_markers
from autoresearch_bench.prompting.marked_blocks.merging import merge_python
from autoresearch_bench.prompting.python_source import Source, bare_code, dependencies_of, looks_like_code

SHELL = frozenset({"bash", "sh", "shell", "zsh", "console", "powershell", "cmd"})
# Code left out with `...`, or a signature without a body.
_STUB = re.compile(r'^[ \t]*\.\.\.[ \t]*$|^def .*:\s*(?:""\s*)?(?:(?:pass|\.\.\.)\s*)?\Z', re.MULTILINE)
_EXAMPLE_CALL = re.compile(r"\s*(?:#.*\n)*(?:print\(|>>> |assert )")
MAX_PIECES = 200


class Matcher(Protocol):
    """Recognises a new version of the parent in a reply. It holds all that depends on the language."""

    parent: Source

    def blocks(self, text: str) -> list[Block]:
        """Returns the fenced blocks of a reply."""

    def is_program(self, piece: Source) -> bool:
        """Whether the code could replace the parent, as opposed to an excerpt or an example of use."""

    def is_new(self, piece: Source) -> bool:
        """Whether the code is neither the parent nor a part of it, comments and blank lines aside."""

    def is_self_contained(self, piece: Source) -> bool:
        """Whether the code needs nothing that only the parent defines."""

    def choose(self, blocks: Sequence[Block]) -> Source | None:
        """Chooses the best piece of code, or the last of equally good ones. It may raise EditError."""

    def bare_code(self, text: str) -> Iterator[str]:
        """Yields the code that stands among prose with no fence around it."""

    def is_example(self, block: Block) -> bool:
        """Whether an unfinished block is plainly a command, some output or an example call."""

    def with_fixed_code(self, child: str) -> str:
        """Restores the parent's code outside the EVOLVE-BLOCK markers. It may raise EditError."""


class PythonMatcher:
    """The `Matcher` for Python."""

    bare_code = staticmethod(bare_code)

    def __init__(self, parent: str, function_name: str | None) -> None:
        self.parent = Source(parent)
        self._parent_code = _code_lines(self.parent)
        self._marked = read_markers(parent)
        self._function_name = function_name

    def blocks(self, text: str) -> list[Block]:
        return list(fenced_blocks(text))

    @cached_property
    def _entry_points(self) -> set[str]:
        """The names of which a piece of code must bind one, to replace the parent."""
        evolved = self._marked.evolved_source if self._marked else self.parent
        if self._marked and self._marked.is_nested:
            return evolved.names | self.parent.definitions
        name = self._function_name
        if name and not (self._marked and name in self._marked.fixed_source.names):
            return {name}
        return evolved.definitions or evolved.names - evolved.imports or self.parent.definitions

    def is_program(self, piece: Source) -> bool:
        return bool(self._entry_points_in(piece) or (self._marked and MARKER.search(piece.text)))

    def is_new(self, piece: Source) -> bool:
        return _code_lines(piece) not in self._parent_code

    def is_self_contained(self, piece: Source) -> bool:
        own = self._marked.evolved_source if self._marked else self.parent
        return not piece.free_names & (own.definitions | own.imports)

    def choose(self, blocks: Sequence[Block]) -> Source | None:
        """Chooses the best piece, and joins to it the helpers that it needs from other blocks."""
        blocks = list(dict.fromkeys(reversed(blocks)))[::-1]  # Of repeated blocks, the last stays.
        code = [block for block in blocks if _may_be_code(block)]
        pieces = [Source(_strip_and_dedent(block.text)) for block in code[-MAX_PIECES:]]
        if len(pieces) < 2:
            return next(iter(pieces), None)
        best = max(reversed(pieces), key=self._rank)
        helpers = [piece for piece in pieces if not self.is_program(piece) and _only_defines(piece)]
        parts = {best, *dependencies_of(best, helpers)}
        return Source("\n\n".join(piece.text for piece in dict.fromkeys(pieces) if piece in parts))

    def is_example(self, block: Block) -> bool:
        if block.language not in {"", *PYTHON, *DIFF}:
            return bool(block.text.strip()) and not looks_like_code(block.text)
        return "def " not in block.text and bool(_EXAMPLE_CALL.match(block.text))

    def with_fixed_code(self, child: str) -> str:
        return merge_python(self._marked, child) if self._marked else child

    def _entry_points_in(self, piece: Source) -> set[str]:
        return self._entry_points & (piece.names - piece.imports)

    def _rank(self, piece: Source) -> tuple[int, ...]:
        return (
            self.is_program(piece),
            self.is_new(piece),
            not _STUB.search(piece.code),
            len(self._entry_points_in(piece)),
            bool(piece.definitions),
        )


def _may_be_code(block: Block) -> bool:
    if block.language in PYTHON:
        return bool(block.text.strip())
    return block.language not in SHELL and looks_like_code(block.text)


def _only_defines(piece: Source) -> bool:
    """Whether the code has only imports, functions, classes and constants, and so is no example of use."""
    return all(
        s.definitions or s.imports or any(map(str.isupper, s.names)) or not s.code.strip('" \n')
        for s in piece.statements
    )


def _strip_and_dedent(text: str) -> str:
    """Strips the blank lines around code, and its common indent."""
    first_line = text.rfind("\n", 0, len(text) - len(text.lstrip())) + 1
    return with_indent(text[first_line:].rstrip() + "\n", "")


def _code_lines(source: Source) -> str:
    lines = (line.rstrip() for line in source.text.split("\n"))
    return "".join(f"\n{line}" for line in lines if line and not line.lstrip().startswith("#")) + "\n"
