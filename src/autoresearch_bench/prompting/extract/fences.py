"""Finds fenced blocks as models write them, which is looser than Markdown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from autoresearch_bench.core import languages
from autoresearch_bench.prompting.indentation import indent_of
from autoresearch_bench.prompting.python_source import STRING_OR_COMMENT

PYTHON = frozenset(languages.PYTHON.labels)
DIFF = frozenset({"diff", "patch", "udiff"})

_LOOK_BACK = 400
_FENCE = re.compile(r"```+|~~~+")
_FENCE_IN_PYTHON = re.compile(rf"{STRING_OR_COMMENT}|```+|~~~+")
_FENCE_IN_CODE = re.compile(r'"""[\s\S]{0,5000}?"""|^/\*[\s\S]{0,5000}?\*/|```+|~~~+', re.MULTILINE)
_COMMENT_SIGN = re.compile(r"\s*(?://|--|[#*!%;>])")
_LABEL = re.compile(r"[ {.]*(?!(?:def|import|from|class) )([A-Za-z][\w+-]*#?)?[ \t]*")
_ONLY_LABEL = re.compile(r"[A-Za-z][\w+-]*\s*")
_CODE = re.compile(r"(?:def|import|from|class) ")
_LIST_ITEM = re.compile(r"(?:[-*]|\d+[.)])?")
_DIFF_START = re.compile(r"\s*(?:@@|--- |diff |\*\*\* )")


@dataclass(frozen=True)
class Block:
    """A fenced code block."""

    language: str
    text: str
    closed: bool = True
    may_be_cut: bool = False
    """Whether it may be only a part of a document, whose own fences cannot be told from those around it."""
    info: str = field(default="", compare=False)
    above: str = field(default="", compare=False)
    """The text after its opening marks, and the last line before them. Either may name its file."""


@dataclass(frozen=True)
class _Fence:
    start: int
    marks: str
    """The backticks or tildes."""
    before: str
    after: str
    """The text on its line before and after the marks."""

    @property
    def next_line(self) -> int:
        return self.start + len(self.marks) + len(self.after) + 1

    @property
    def opens(self) -> bool:
        if _LIST_ITEM.fullmatch(self.before.strip()):
            return True
        after_prose = self.before.rstrip().endswith(":") and not self.after.strip()
        return self.marks[0] == "`" and (after_prose or self.is_labelled)

    @property
    def is_labelled(self) -> bool:
        return bool(_ONLY_LABEL.fullmatch(self.after))

    def closes(self, opener: _Fence, in_diff: bool) -> bool:
        if self.marks[0] != opener.marks[0]:
            return False
        # A fence behind a diff's sign, or indented as context is, belongs to the code that is changed.
        if in_diff and self.before and not self.before.strip(" \t+-"):
            return self.before.isspace() and len(self.before) <= len(opener.before)
        return not self.before.strip() or (self.marks[0] == "`" and not self.after.strip())


def fenced_blocks(
    text: str, program: languages.Language = languages.PYTHON, markdown_files: bool = False
) -> Iterator[Block]:
    """Yields the blocks of a reply that is meant to hold a program in that language.

    With `markdown_files`, a block that is labelled as such a file is read as a document.
    """
    position, strict = 0, True
    while opener := next((fence for fence in _fences(text, position, _FENCE) if fence.opens), None):
        language, start = _language_and_start(opener)
        above = text[max(position, opener.start - _LOOK_BACK) : opener.start].rstrip().rpartition("\n")[2]
        kind = languages.language_of(".md") if markdown_files and ".md" in above + opener.after else program
        position = opener.next_line
        if opener.marks in opener.after:  # The whole block is on one line.
            yield Block(language, text[start : text.index(opener.marks, start)])
        elif kind.is_prose or language not in ("markdown", "md"):  # That only wraps the real blocks.
            own = kind is not languages.PYTHON and language in ("", *kind.labels)
            closer = _closer(text, opener, language, start, strict, kind if own else None)
            closed = closer is not None
            if strict and not closed:
                # A string or a long fence was left open. To search to the end only once keeps this linear.
                strict = False
                closer = _closer(text, opener, language, start, strict, None)
            body = text[start : closer.start if closer else None]
            may_be_cut = own and kind.is_prose and _may_go_on(text, closer, closed)
            yield Block(language, _dedent(body, opener), closed, may_be_cut, opener.after, above)
            if closer is None:
                return
            # A closing fence with a label also opens the next block.
            position = closer.start - len(closer.before) if closer.is_labelled else closer.next_line


def _language_and_start(opener: _Fence) -> tuple[str, int]:
    """Returns the block's label and the offset of its text. That may be on the fence's own line."""
    label = _LABEL.match(opener.after)
    language, skipped = ((label[1] or "").lower(), label.end()) if label else ("", 0)
    if opener.marks in opener.after or _CODE.match(opener.after, skipped):
        return language, opener.start + len(opener.marks) + skipped
    return language, opener.next_line


def _closer(
    text: str, opener: _Fence, language: str, start: int, strict: bool, other: languages.Language | None
) -> _Fence | None:
    """Finds the closing fence. `strict` skips those that are shorter than the opener, or are the program's.

    `other` is the block's language, if that is the program's and is not Python.
    """
    in_diff = language in DIFF or bool(_DIFF_START.match(text, start, start + 200))
    if other and strict and not in_diff:
        return _outer_closer(text, opener, start, other)
    in_python = strict and not in_diff and (language in PYTHON or not language)
    for fence in _fences(text, start, _FENCE_IN_PYTHON if in_python else _FENCE):
        if fence.closes(opener, in_diff) and (not strict or len(fence.marks) >= len(opener.marks)):
            return fence
    return None


def _outer_closer(text: str, opener: _Fence, start: int, language: languages.Language) -> _Fence | None:
    """Finds the closing fence past those in comments and strings, and past the labelled blocks within."""
    depth = 0
    for fence in _fences(text, start, _FENCE if language.is_prose else _FENCE_IN_CODE):
        if not fence.closes(opener, in_diff=False) or len(fence.marks) < len(opener.marks):
            continue
        if _COMMENT_SIGN.match(fence.before):
            continue
        if language.is_prose and fence.after.strip():
            depth += fence.marks not in fence.after
        elif depth == 0:
            return fence
        else:
            depth -= 1
    return None


def _may_go_on(text: str, closer: _Fence | None, closed: bool) -> bool:
    """Whether what was taken for a document's closing fence may be one of the document's own."""
    if closer is None:
        return False
    later = (fence for fence in _fences(text, closer.next_line, _FENCE) if fence.marks == closer.marks)
    following = next(later, None)
    return not closed or bool(following and not following.is_labelled)


def _fences(text: str, position: int, pattern: re.Pattern[str]) -> Iterator[_Fence]:
    """Yields the first fence of each line."""
    line_end = position - 1
    for found in pattern.finditer(text, position):
        if found[0][0] in "`~" and found.start() > line_end:
            line_start = max(line_end, text.rfind("\n", line_end + 1, found.start())) + 1
            line_end = text.find("\n", found.end())
            line_end = len(text) if line_end < 0 else line_end
            before, after = text[line_start : found.start()], text[found.end() : line_end]
            yield _Fence(found.start(), found[0], before, after)


def _dedent(body: str, opener: _Fence) -> str:
    """Removes the indent that a whole block has in a list item."""
    margin = indent_of(opener.before)
    lines = body.split("\n") if margin else []
    if lines and all(line.startswith(margin) or not line.strip() for line in lines):
        return "\n".join(line.removeprefix(margin) for line in lines)
    return body
