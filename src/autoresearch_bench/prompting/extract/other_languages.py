"""Chooses the program in a reply in a language other than Python, by fence labels, markers and names."""

import re
from collections.abc import Iterator, Sequence

from autoresearch_bench.core import Language
from autoresearch_bench.prompting.extract.fences import DIFF, Block
from autoresearch_bench.prompting.extract.matchers import MAX_PIECES
from autoresearch_bench.prompting.marked_blocks.markers import ANY_MARKER, read_markers
from autoresearch_bench.prompting.marked_blocks.other_languages import merge_other_language
from autoresearch_bench.prompting.other_source import COMMENT, ELLIPSIS, IMPORT, defined_names
from autoresearch_bench.prompting.python_source import Source

_CODE_START = re.compile(rf"^#!|{IMPORT.pattern}|{ANY_MARKER.pattern}|^\w.*\) *\{{", re.MULTILINE)


class OtherLanguageMatcher:
    """The `Matcher` for every language but Python. It uses only the text of a `Source`."""

    def __init__(self, parent: str, language: Language) -> None:
        self.parent = Source(parent)
        self._labels = language.labels
        self._marked = read_markers(parent, ANY_MARKER)
        self._parent_code = _code_lines(parent)
        self._evolved = "".join(self._marked.blocks) if self._marked else parent
        names = defined_names(self._evolved) or defined_names(parent)
        self._entry_points = {"main"} if "main" in names else names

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
        return Source(best.text.strip("\n").rstrip() + "\n") if best else None

    def bare_code(self, text: str) -> Iterator[str]:
        """Yields the text from the first line of code to the last marker, or unindented closing brace."""
        if "```" not in text and (first := _CODE_START.search(text)):
            ends = [found.end() for found in re.finditer(rf"(?m)^\}}.*|{ANY_MARKER.pattern}", text)]
            yield text[first.start() : max(ends, default=len(text))]

    def is_example(self, block: Block) -> bool:
        return bool(block.text.strip()) and block.language not in DIFF and not self._may_be_code(block)

    def with_fixed_code(self, child: str) -> str:
        return merge_other_language(self._marked, child) if self._marked else child

    def _may_be_code(self, block: Block) -> bool:
        """Whether a block has the language's label or none, or else defines what the parent does."""
        has_our_label = block.language in ("", *self._labels) and bool(block.text.strip())
        return has_our_label or bool(self._entry_points & defined_names(block.text))


def _code_lines(text: str) -> str:
    lines = (line.strip() for line in text.split("\n") if not COMMENT.match(line))
    return "".join(f"\n{line}" for line in lines if line) + "\n"
