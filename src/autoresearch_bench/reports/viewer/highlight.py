"""Splits a program into files, lines and tokens, which a page colours. Its text never becomes markup."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import groupby
from typing import Any

from pygments import token
from pygments.lexers import TextLexer, get_lexer_for_filename
from pygments.util import ClassNotFound

from autoresearch_bench.core import split_files

Token = tuple[str, str]
"""A CSS class, which is empty for ordinary text, and the text."""
Lines = list[list[Token]]

MAX_TEXT = 200_000
MAX_LINE = 2_000
"""Past these many characters a file stays plain, since some lexers take quadratic time."""

_CLASSES = (
    (token.Comment.Preproc, "keyword"),
    (token.Comment, "comment"),
    (token.Keyword, "keyword"),
    (token.Operator.Word, "keyword"),
    (token.String, "string"),
    (token.Number, "number"),
    (token.Name.Function, "name"),
    (token.Name.Class, "name"),
    (token.Name.Decorator, "name"),
    (token.Name.Builtin, "builtin"),
)


def program_files(code: str, suffix: str, *, coloured: bool = True) -> list[tuple[str, Lines]]:
    """Returns each file's path and lines. A program of one file has the empty path."""
    files = {"": code} if suffix else split_files(code)
    return [
        (path, _lines(text, (path or f"program{suffix}") if coloured else "")) for path, text in files.items()
    ]


def _lines(text: str, file_name: str) -> Lines:
    lines: Lines = [[]]
    for css_class, alike in groupby(_tokens(text, file_name), lambda each: each[0]):
        for position, piece in enumerate("".join(piece for _, piece in alike).split("\n")):
            if position:
                lines.append([])
            if piece:
                lines[-1].append((css_class, piece))
    return lines if lines[-1] else lines[:-1]


def _tokens(text: str, file_name: str) -> Iterator[Token]:
    if len(text) <= MAX_TEXT and max(map(len, text.split("\n"))) <= MAX_LINE:
        found = list(_lexer(file_name).get_tokens_unprocessed(text))
        if "".join(piece for *_, piece in found) == text:  # A lexer must not hide anything.
            return ((_css_class(kind), piece) for _, kind, piece in found)
    return iter([("", text)])


@lru_cache(maxsize=256)
def _lexer(file_name: str) -> Any:
    try:
        return get_lexer_for_filename(file_name)
    except ClassNotFound:
        return TextLexer()


@lru_cache(maxsize=256)
def _css_class(kind: Any) -> str:
    return next((name for family, name in _CLASSES if kind in family), "")
