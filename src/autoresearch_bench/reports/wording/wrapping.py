"""Breaks names into lines, for charts and for LaTeX. A name is often one long word, such as a path."""

import re
from collections.abc import Callable

Measure = Callable[[str], float]


def wrap(text: str, width: float, measure: Measure = len) -> list[str]:
    """Breaks text into lines that measure at most `width`."""
    lines = [""]
    for word in text.split():
        for position, piece in enumerate(pieces(word, width, measure)):
            longer = f"{lines[-1]}{'' if position else ' '}{piece}".lstrip()
            lines[-1:] = [longer] if measure(longer) <= width else [lines[-1], piece]
    return [line for line in lines if line]


def pieces(word: str, width: float, measure: Measure) -> list[str]:
    """Splits a word that is too wide at its punctuation and, where that is not enough, anywhere."""
    if measure(word) <= width:
        return [word]
    found = []
    for part in re.findall(r".[^_/=,-]*[_/,-]?", word):
        found.append("")
        for char in part:
            longer = found[-1] + char
            found[-1:] = [longer] if measure(longer) <= width else [found[-1], char]
    return found
