"""Chooses the program in a reply in a language other than Python, by fence labels, markers and names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from autoresearch_bench.core import Language
from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.extract.bare_code import bare_program
from autoresearch_bench.prompting.extract.fences import DIFF, Block, fenced_blocks
from autoresearch_bench.prompting.extract.matchers import MAX_PIECES
from autoresearch_bench.prompting.import_syntax import import_syntax
from autoresearch_bench.prompting.marked_blocks.markers import ANY_MARKER, read_markers
from autoresearch_bench.prompting.marked_blocks.other_languages import merge_other_language
from autoresearch_bench.prompting.other_source import COMMENT, ELLIPSIS, defined_names
from autoresearch_bench.prompting.python_source import Source


class OtherLanguageMatcher:
    """The `Matcher` for every language but Python. It uses only the text of a `Source`."""

    def __init__(self, parent: str, language: Language) -> None:
        self.parent = Source(parent)
        self._language, self._labels, self._imports = language, language.labels, import_syntax(language)
        self._marked = read_markers(parent, ANY_MARKER)
        self._parent_code = _code_lines(parent)
        self._evolved = "".join(self._marked.blocks) if self._marked else parent
        names = set() if language.is_prose else defined_names(self._evolved) or defined_names(parent)
        self._entry_points = {"main"} if "main" in names else names

    def blocks(self, text: str) -> list[Block]:
        blocks = list(fenced_blocks(text, self._language))
        if not self._language.is_prose:
            return blocks
        # The document may have no fence of its own, so that the blocks are its parts.
        outside = _lines(text).difference(*(_lines(block.text) for block in blocks))
        size, known = sum(map(len, outside)), _lines(self._evolved)

        def is_part(block: Block) -> bool:
            has_less_of_parent = len(_lines(block.text) & known) < len(outside & known)
            return has_less_of_parent or (not block.language and len(block.text) < size)

        return [
            replace(block, may_be_cut=True) if is_part(block) else block for block in blocks[-MAX_PIECES:]
        ]

    def is_program(self, piece: Source) -> bool:
        if self._marked and ANY_MARKER.search(piece.text):
            return True
        if self._entry_points:
            return bool(self._entry_points & defined_names(piece.text))
        return 2 * len(piece.text) >= len(self._evolved)  # Only its size tells a script from an excerpt.

    def is_new(self, piece: Source) -> bool:
        return _code_lines(piece.text) not in self._parent_code

    def is_self_contained(self, piece: Source) -> bool:
        lacking = defined_names(self._evolved) - defined_names(piece.text)
        return not lacking & set(re.findall(r"\w+", piece.text))

    def choose(self, blocks: Sequence[Block]) -> Source | None:
        def rank(block: Block) -> tuple[bool, ...]:
            piece = Source(block.text)
            is_labelled = block.language in self._labels
            return self.is_program(piece), self.is_new(piece), not ELLIPSIS.search(block.text), is_labelled

        code = [block for block in blocks[-MAX_PIECES:] if self._may_be_code(block)]
        best = max(reversed(code), key=rank, default=None)
        if best and best.may_be_cut:
            raise EditError(
                "It is unclear where the text begins and ends. Put it all in a fence of four backticks."
            )
        return Source(best.text.strip("\n").rstrip() + "\n") if best else None

    def bare_code(self, text: str) -> Iterator[str]:
        if self._language.is_prose:  # Only markers tell it from the words around it.
            if markers := list(ANY_MARKER.finditer(text)):
                yield text[markers[0].start() : markers[-1].end()]
        elif program := bare_program(text, self._imports):
            yield program

    def is_example(self, block: Block) -> bool:
        return bool(block.text.strip()) and block.language not in DIFF and not self._may_be_code(block)

    def with_fixed_code(self, child: str) -> str:
        return merge_other_language(self._marked, child, self._imports) if self._marked else child

    def _may_be_code(self, block: Block) -> bool:
        """Whether a block has the language's label or none, or else defines what the parent does."""
        has_our_label = block.language in ("", *self._labels) and bool(block.text.strip())
        return has_our_label or bool(self._entry_points & defined_names(block.text))


def _lines(text: str) -> set[str]:
    return {line for line in map(str.strip, text.split("\n")) if line and not line.startswith(("```", "~~~"))}


def _code_lines(text: str) -> str:
    lines = (line.strip() for line in text.split("\n") if not COMMENT.match(line))
    return "".join(f"\n{line}" for line in lines if line) + "\n"
