"""Recognises definitions and comments in languages other than Python, without parsing them."""

import re

# A function with a body, or a type: `static int *f(`, `pub fn f<T>(`, `public class F`.
_DEFINITION = re.compile(
    r"^[A-Za-z_][\w:<>,&*\[\] ]{0,200}?[ *&](\w+)(?:<[^\n(]{0,200}>)? ?\((?![^\n{]{0,500};)"
    r"|^(?:\w+ ){0,3}(?:class|struct|sub) (\w+)",
    re.MULTILINE,
)
COMMENT = re.compile(r"\s*(?://|/\*|\* |\*/|# |-- )")
ELLIPSIS = re.compile(r"^[ \t]*(?:(?://|/\*|#) *)?\.\.\.", re.MULTILINE)


def defined_names(text: str) -> set[str]:
    """Returns the names of the functions and types that begin at column 0."""
    return {function or kind for function, kind in _DEFINITION.findall(text)}
