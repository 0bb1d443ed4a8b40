"""Carries a child's new imports into the fixed code, in a language other than Python."""

import re

from autoresearch_bench.prompting.import_syntax import HEADER, ImportSyntax
from autoresearch_bench.prompting.marked_blocks.markers import ANY_MARKER


def with_imports_of(child: str, program: str, syntax: ImportSyntax) -> str:
    """Adds the child's imports to the program, so that each name is imported once. The fixed ones stay.

    There are two exceptions. A widened import, such as Rust's `use a::{b, c}`, replaces the old one.
    Go forbids unused imports, so one that the child dropped and nothing uses is removed.
    """
    wanted = {_key(heading): syntax.statement.findall(body) for heading, body in _scopes(child, syntax)}
    if syntax.scope:  # The child may be a bare block, whose imports are in their place already.
        wanted[""] = [statement for statement in wanted[""] if statement not in program]
    return "".join(
        heading + _with_imports(wanted.get(_key(heading), []), body, syntax)
        for heading, body in _scopes(program, syntax)
    )


def _scopes(text: str, syntax: ImportSyntax) -> list[tuple[str, str]]:
    """Splits the text into the units that have their own imports, each as its heading and its body."""
    if syntax.scope is None:
        return [("", text)]
    return list(zip(["", *syntax.scope.findall(text)], syntax.scope.split(text), strict=True))


def _with_imports(wanted: list[str], text: str, syntax: ImportSyntax) -> str:
    present, kept = set(map(_key, syntax.statement.findall(text))), set(map(_key, wanted))
    added = {each: syntax.singles(each) for each in wanted if _key(each) not in present}
    covered = {single for each in wanted for single in syntax.singles(each)}

    def replacement(found: re.Match[str]) -> str:
        """Puts a changed import in the place of the old one, with those names that only the old one has."""
        names = syntax.singles(found[0])
        rest = [name for name in names if name not in covered and not syntax.is_forbidden(name, text)]
        if _key(found[0]) in kept or rest == names:
            return found[0]
        successors = [each for each, singles in added.items() if not {*singles}.isdisjoint(names)]
        for each in successors:
            del added[each]
        return "".join([*successors, *rest])

    text = syntax.statement.sub(replacement, text)
    # `using std::vector;` needs the header above it. Other imports go first, out of reach of any `#if`.
    usings = "".join(each for each in added if each.startswith("using "))
    others = "".join(each for each in added if not each.startswith("using "))
    above_blocks = ANY_MARKER.split(text)[0]
    below_header = max((line.end() for line in HEADER.finditer(above_blocks)), default=0)
    first = found.start() if (found := syntax.statement.search(text)) else below_header
    last = max((line.end() for line in syntax.statement.finditer(above_blocks)), default=first)
    return text[:first] + others + text[first:last] + usings + text[last:]


def _key(code: str) -> str:
    return "".join(code.split())
