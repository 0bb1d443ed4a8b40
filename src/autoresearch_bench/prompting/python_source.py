"""Finds the statements and names of Python code with regular expressions.

Unlike `ast`, it reads broken code, takes linear time on any text, and agrees between Python versions.
"""

from __future__ import annotations

import keyword
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

STRING_OR_COMMENT = (
    r'"""[^"\\]*(?:(?:\\[\s\S]|"(?!""))[^"\\]*)*(?:""")?'
    r"|'''[^'\\]*(?:(?:\\[\s\S]|'(?!''))[^'\\]*)*(?:''')?"
    r'|"[^"\\\n]*(?:\\[\s\S][^"\\\n]*)*"?'
    r"|'[^'\\\n]*(?:\\[\s\S][^'\\\n]*)*'?"
    r"|#.*"
)
_NOT_CODE = re.compile(STRING_OR_COMMENT)
_BOUNDARY = re.compile(rf"{STRING_OR_COMMENT}|\\\n|\n(?=\S)|\(|\)|\[|\]|\{{|\}}")
# These begin with a line break, which is found many times faster than `^`.
_DEFINITION = re.compile(r"\n(?:async +)?(?:def|class) +(\w+)")
_ASSIGNMENT = re.compile(r"\n(\w+(?: *, *\w+)*) *(?::[^=\n]*)?=(?!=)")
_IMPORT = re.compile(r"\n(?:from +[\w.]+ +)?import +(\([^()]*|.*)")

_CONTINUATION = re.compile(r"(?:else|elif|except|finally)\b|#.*\n+[ \t]+\S")
_CODE_START = re.compile(
    r"^([ \t]*)(?:(?:async )?def \w+ *\(|class \w+ *[(:]|import [\w.]+ *(?:$|,|as |#)|from [\w.]+ import "
    r'|@[\w.]+ *(?:\(|$)|\w+(?:, \w+)*(?:: \w[\w\[\], |]{0,80})? = |# *EVOLVE-BLOCK|""")',
    re.MULTILINE,
)
_PROSE = re.compile(r"(\w+)[,:]? +(\w+)|\w+(?:[.!?:]\s*$|'\w+ |\. )|[^\w\s#@\"'(\[]|\[/?[A-Z]+]|##+ ")


@dataclass(frozen=True)
class Source:
    """A piece of code, and the names that it binds at its top level."""

    text: str

    @cached_property
    def code(self) -> str:
        """The text without its comments and with its strings emptied."""
        return _NOT_CODE.sub(lambda found: "" if found[0][0] == "#" else '""', self.text)

    @cached_property
    def tokens(self) -> str:
        """The code without its comments and layout, and with one kind of quote. Lines stay apart."""
        text = _NOT_CODE.sub(lambda found: "" if found[0][0] == "#" else found[0], self.text)
        return "\n".join(filter(None, ("".join(line.split()) for line in text.replace("'", '"').split("\n"))))

    @cached_property
    def definitions(self) -> set[str]:
        return set(self._find(_DEFINITION))

    @cached_property
    def imports(self) -> set[str]:
        clauses = (clause.split() for names in self._find(_IMPORT) for clause in names.split(","))
        return {words[-1].lstrip("(").partition(".")[0] for words in clauses if words}

    @cached_property
    def names(self) -> set[str]:
        assigned = {name.strip() for names in self._find(_ASSIGNMENT) for name in names.split(",")}
        return self.definitions | self.imports | assigned

    @cached_property
    def free_names(self) -> set[str]:
        """The names that it uses and does not bind at its top level. Local variables are among them."""
        return set(re.findall(r"(?<![\w.])\w+", self.code)) - self.names

    @cached_property
    def statements(self) -> list[Source]:
        """Its top-level statements and comment lines, which join to the whole text."""
        starts, decorated = [0], self.text.startswith("@")
        for start in _unindented_lines(self.text, 0):
            if _CONTINUATION.match(self.text, start):
                while len(starts) > 1 and self.text[starts[-1]] == "#":
                    starts.pop()
            elif not decorated:
                starts.append(start)
            decorated = self.text[start] == "@"
        ends = [*starts[1:], len(self.text)]
        return [Source(self.text[start:end]) for start, end in zip(starts, ends, strict=True)]

    def _find(self, line_start: re.Pattern[str]) -> list[str]:
        return line_start.findall(f"\n{self.code}")


def dependencies_of(code: Source, helpers: Iterable[Source]) -> list[Source]:
    """Returns the helpers that bind a name which `code` needs, directly or through another of them."""
    helpers = list(helpers)
    bound_by = {name: helper for helper in helpers for name in helper.names - code.names}
    needed: set[Source] = set()
    waiting = [code]
    while waiting:
        found = {bound_by.pop(name) for name in waiting.pop().free_names if name in bound_by} - needed
        needed |= found
        waiting += found
    return [helper for helper in dict.fromkeys(helpers) if helper in needed]


def bare_code(text: str) -> Iterator[str]:
    """Yields the code that stands among prose with no fence around it."""
    position = 0
    while first := _CODE_START.search(text, position):
        if first[1]:
            ends = re.compile(rf"\n(?!{first[1][:40]})(?=[ \t]*\S)").search(text, first.end())
            position = ends.end() if ends else len(text)
        else:
            lines = _unindented_lines(text, first.start())
            position = next((start for start in lines if _is_prose(text, start)), len(text))
        yield text[first.start() : position]


def looks_like_code(text: str) -> bool:
    return bool(_CODE_START.search(text) or re.search(r"^[ \t]*return\b", text, re.MULTILINE))


def _unindented_lines(text: str, start: int) -> Iterator[int]:
    """Yields the offsets of the lines that begin at column 0, outside strings and brackets."""
    depth = 0
    for token in _BOUNDARY.finditer(text, start):
        if token[0] in "([{":
            depth += 1
        elif token[0] in ")]}":
            depth = max(0, depth - 1)
        # A definition ends a bracket that broken code left open.
        elif token[0] == "\n" and (depth == 0 or text.startswith(("def ", "class "), token.end())):
            depth = 0
            yield token.end()


def _is_prose(text: str, start: int) -> bool:
    found = _PROSE.match(text[start : start + 200].partition("\n")[0])
    if not found or _CONTINUATION.match(found[0]) or found[0].startswith("try:"):
        return False
    return not (keyword.iskeyword(found[1] or "") or _CODE_START.match(found.string))
