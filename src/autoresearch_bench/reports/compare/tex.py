"""Sets text for LaTeX without any package: escapes it, estimates its width, and breaks it into lines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from autoresearch_bench.core import one_line
from autoresearch_bench.reports.wording.wrapping import pieces, wrap

PAGE_WIDTH, PAGE_HEIGHT = 345, 550
"""In points, of the text of the `article` class. Those of the conferences' styles are larger."""

_ESCAPES = {
    **{char: f"\\{char}" for char in "#$%&_{}"},
    "`": r"\textasciigrave{}",
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
}
_NOT_IN_THE_FONT = re.compile("[^ -~À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ]")
_EMS = {
    **dict.fromkeys("0123456789abcdeghknopquvxyz/", 0.58),
    **dict.fromkeys("frst()_ ", 0.44),
    **dict.fromkeys("ijl.,:;[]", 0.33),
    **dict.fromkeys("MWÆ", 1.16),
}
"""The widths of Computer Modern at 7 points, whose letters are wider for their size than at any larger."""
_OTHER_EMS, _BOLD = 0.9, 1.15
_LONG_WORD = 15
"""In ems. A paragraph may break inside a longer word."""


@dataclass(frozen=True)
class Text:
    """A piece of LaTeX that stays on one line, and its width in ems."""

    source: str = ""
    width: float = 0

    def __add__(self, other: "Text") -> "Text":
        """Joins two pieces with a space, unless one is empty."""
        if not (self.source and other.source):
            return self if self.source else other
        return Text(f"{self.source} {other.source}", self.width + _EMS[" "] + other.width)

    def bold(self) -> "Text":
        return Text(rf"\textbf{{\boldmath {self.source}}}", _BOLD * self.width)


Lines = Sequence[Text]
"""A table's cell."""
NOTHING = Text("--", 0.6)


def escape(text: str) -> str:
    """Escapes text for LaTeX. A letter that pdfLaTeX's default font lacks is written as its code point."""
    text = "".join(_ESCAPES.get(char, char) for char in _printable(text))
    # A doubled hyphen or apostrophe would form a ligature.
    text = re.sub(r"([-'])(?=\1)", r"\1{}", text)
    # The `\\` of the row above would take a bracket or a star as its argument.
    return re.sub(r"^[\[*]", r"{}\g<0>", text)


def words(text: str) -> Text:
    return Text(escape(text), _width(_printable(text)))


def figure(text: str) -> Text:
    """Sets a number or an interval, with true minus signs."""
    return Text(text.replace("-", "$-$").replace("<", "$<$"), _width(text))


def wrapped(text: str, width: float) -> list[Text]:
    """Breaks text into lines of at most `width` ems."""
    return list(map(words, wrap(_printable(text), width, _width)))


def paragraph(text: str) -> str:
    """Escapes running text, and lets LaTeX break its long words."""
    parts = (map(escape, pieces(word, _LONG_WORD, _width)) for word in _printable(text).split())
    return " ".join(r"\hspace{0pt}".join(part) for part in parts)


def column_width(cells: Sequence[Lines]) -> float:
    return max((line.width for cell in cells for line in cell), default=0)


def table_row(cells: Sequence[Lines], end: str = "") -> list[str]:
    """Returns a row of a `tabular` for each line of these cells. `end` follows the last."""
    lines = zip_longest(*cells, fillvalue=Text())
    *rows, last = (" & ".join(text.source for text in line) + r" \\" for line in lines)
    return [*rows, last + end]


def floating_table(caption: str, style: str, columns: str, rows: Sequence[str], note: str) -> Iterator[str]:
    """Yields a table that spans a page of one column or two. LaTeX stops at a caption as long as a note."""
    yield r"\begin{table*}[htbp]"
    yield rf"\centering\sloppy{style}"
    yield rf"\caption{{{paragraph(caption)}}}\smallskip"
    yield rf"\begin{{tabular}}{{{columns}}}"
    yield r"\hline"
    yield from rows
    yield r"\hline"
    yield r"\end{tabular}"
    yield rf"\par\smallskip\parbox{{\linewidth}}{{\raggedright {note}}}"
    yield r"\end{table*}"


def _printable(text: str) -> str:
    return _NOT_IN_THE_FONT.sub(lambda match: f"(U+{ord(match[0]):04X})", one_line(text))


def _width(text: str) -> float:
    return sum(_EMS.get(char, _OTHER_EMS) for char in text)
