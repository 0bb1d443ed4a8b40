"""How languages other than Python write their imports."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from autoresearch_bench.core import Language

_COMMENT = re.compile(r"(?<!\S)(?://|[#!] ).*|/\*[\s\S]*?\*/")


def _lines(pattern: str, flags: int = 0) -> re.Pattern[str]:
    return re.compile(rf"^(?:{pattern}).*\n", re.MULTILINE | flags)


def _whole(statement: str) -> Iterator[str]:
    yield statement


@dataclass(frozen=True)
class ImportSyntax:
    statement: re.Pattern[str]
    """Matches the whole lines of one import."""
    split: Callable[[str], Iterator[str]] = _whole
    """Turns an import, on one line and without comments, into one for each name."""
    must_be_first: bool = False
    """Whether no other declaration may come before an import."""
    scope: re.Pattern[str] | None = None
    """Matches the heading of each unit that has imports of its own."""
    is_forbidden: Callable[[str, str], bool] = lambda _statement, _program: False

    def singles(self, statement: str) -> list[str]:
        """Returns an equivalent import for each name, in a normal spelling."""
        return [f"{each}\n" for each in self.split(" ".join(_COMMENT.sub("", statement).split()))]


def _items(text: str) -> list[str]:
    return [item for item in map(str.strip, text.replace("&", "").split(",")) if item]


def _split_list(statement: str) -> Iterator[str]:
    """Splits Julia's `using A, B` and `using A: x, y`, and Fortran's `use a, only: x, y`."""
    found = re.match(r"(?i)(.*\bonly ?:|(?:using|import) [\w.]+ ?:|using|import)(.+)", statement)
    yield from (f"{found[1]} {item}" for item in _items(found[2])) if found else [statement]


def _split_go(statement: str) -> Iterator[str]:
    for name in re.findall(r'(?:[\w.]+ )?"[^"]*"', statement.removeprefix("import")):
        yield f"import {name}"


def _is_unused_in_go(statement: str, program: str) -> bool:
    alias, path, _ = statement.removeprefix("import ").split('"')
    name = alias.strip() or re.sub(r"/v\d+$", "", path).rpartition("/")[2]
    return name.isidentifier() and name != "_" and not re.search(rf"\b{name}\.", _COMMENT.sub("", program))


def _split_rust(statement: str) -> Iterator[str]:
    """Flattens a tree such as `use a::{self, b::{c, d}};`."""
    head, keyword, tree = statement.partition("use ")
    prefixes, path = [""], ""
    for token in re.split(r"([{},;])", tree) if keyword else ():
        if token == "{":
            prefixes.append(prefixes[-1] + path)
        elif token in ("}", ",", ";") and path:
            yield f"{head}use {prefixes[-1]}{path};".replace("::self;", ";")
        if token == "}" and len(prefixes) > 1:
            prefixes.pop()
        path = token.strip(" {},;")
    if not keyword:
        yield statement


def _split_javascript(statement: str) -> Iterator[str]:
    statement = statement.replace("'", '"').rstrip("; ") + ";"
    if not (found := re.fullmatch(r"(\w+(?: type)?) ?(?:([\w$]+), ?)?\{(.*)\} ?(.*)", statement)):
        yield statement
        return
    keyword, default, names, source = found.groups()
    yield from [f"{keyword} {default} {source}"] if default else []
    yield from (f"{keyword} {{ {name} }} {source}" for name in _items(names))


_DEFAULT = ImportSyntax(_lines(r"#include\b|(?:use|using|import) .*;(?=[ \t]*(?://|#|$))"))
_JAVASCRIPT = ImportSyntax(
    _lines(r"""import\b[^'"();]{0,2000}['"]|(?:const|let|var) (?:\{[^{}]{0,2000}\}|[\w$]+) *= *require\("""),
    _split_javascript,
)
_ONE_LINE = ImportSyntax(_lines(r"(?:@\w+ )?import +[\w`]"), must_be_first=True)
_CONTINUED = r"(?:.*&.*\n)*"
_FORTRAN = ImportSyntax(
    _lines(rf"[ \t]*use(?:[ \t]+[a-z]|[ \t]*(?:,|::)){_CONTINUED}", re.IGNORECASE),
    _split_list,
    scope=_lines(
        rf"(?![ \t]*(?:end|module +procedure))[\w \t(),=*]{{0,80}}"
        rf"\b(?:program|module|subroutine|function) +\w{_CONTINUED}",
        re.IGNORECASE,
    ),
)
_BY_LABEL = {
    "go": ImportSyntax(
        _lines(r'import *\((?://.*\n|[^()/]|/(?!/)){0,4000}\)|import [\w. ]*"'),
        _split_go,
        True,
        is_forbidden=_is_unused_in_go,
    ),
    "rust": ImportSyntax(_lines(r"(?:pub(?:\(\w+\))? )?use [^;]{1,2000};|extern crate "), _split_rust),
    "julia": ImportSyntax(_lines(r"(?:using|import) (?:.*, *\n)*"), _split_list),
    "ruby": ImportSyntax(_lines(r"require(?:_relative)?\b")),
    "r": ImportSyntax(_lines(r"(?:library|require)\(")),
    "lua": ImportSyntax(_lines(r"(?:local \w+ *= *)?require\b")),
    "wl": ImportSyntax(_lines(r"Needs\[")),
    **dict.fromkeys(("javascript", "typescript", "mjs", "cjs"), _JAVASCRIPT),
    **dict.fromkeys(("java", "swift", "haskell", "kt", "scala", "lean", "nim", "d", "dart"), _ONE_LINE),
    **dict.fromkeys(("fortran", "f", "f95", "f03", "f08"), _FORTRAN),
}
_NONE = ImportSyntax(re.compile("(?!)"))

HEADER = _lines(r"#!|<\?php|package +[\w.]+;? *(?=$|//)|module +[\w.]+(?:;| *$|[^=]{0,2000}?\bwhere\b)")
"""A line that must stay above the imports."""


def import_syntax(language: Language) -> ImportSyntax:
    return _NONE if language.is_prose else _BY_LABEL.get(language.label, _DEFAULT)
