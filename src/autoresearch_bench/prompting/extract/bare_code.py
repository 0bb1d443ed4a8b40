"""Finds a program that stands among prose with no fence around it, in a language other than Python."""

import re

from autoresearch_bench.prompting.import_syntax import ImportSyntax
from autoresearch_bench.prompting.marked_blocks.markers import ANY_MARKER

_START = re.compile(rf"^#!|^#include\b|{ANY_MARKER.pattern}|^\w.*\) *\{{", re.MULTILINE)
_CODE = re.compile(
    rf"^#(?:!|\[|pragma|include|define|undef|if|endif)|^\}}|{ANY_MARKER.pattern}|^[a-z].*;$", re.MULTILINE
)
_COMMENT = re.compile(r"^/\*[\s\S]*?\*/", re.MULTILINE)
_PROSE = re.compile(
    r"""^(?:
        \*\* | [-*][ ] | \d+\.[ ] | \#{2,}[ ] | ---+$        # Markdown
        | [^\W\d_].* [.:!?\u3002\uff1a] [ ]* $                         # a sentence
        | [A-Z][a-z']*,? (?:[ ][^\s=;(){}]+){2,} [ ]* $       # one without a full stop
    )""",
    re.MULTILINE | re.VERBOSE,
)


def bare_program(text: str, imports: ImportSyntax) -> str | None:
    """Returns all lines that are surely code, with those around them up to the nearest prose."""
    start = _START.search(text) or imports.statement.search(text)
    if "```" in text or not start:
        return None
    code = [start, *_CODE.finditer(text), *imports.statement.finditer(text)]
    first, last = min(line.start() for line in code), max(line.end() for line in code)
    masked = _COMMENT.sub(lambda comment: " " * len(comment[0]), text)
    prose = [line.start() for line in _PROSE.finditer(masked)]
    begin = max((text.index("\n", at) + 1 for at in prose if at < first), default=0)
    return text[begin : min((at for at in prose if at >= last), default=None)]
