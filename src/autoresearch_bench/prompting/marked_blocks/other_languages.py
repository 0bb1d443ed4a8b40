"""Merges a child into its parent's fixed code, in a language other than Python."""

import re
from collections.abc import Iterator

from autoresearch_bench.prompting.import_syntax import HEADER, ImportSyntax
from autoresearch_bench.prompting.indentation import first_indent
from autoresearch_bench.prompting.marked_blocks.imports import with_imports_of
from autoresearch_bench.prompting.marked_blocks.markers import ANY_MARKER, MarkedProgram, lost_markers_error
from autoresearch_bench.prompting.other_source import COMMENT, ELLIPSIS, defined_names

_LITERAL_OR_COMMENT = re.compile(r"""(?P<literal>"(?:\\.|[^"\\\n])*"?|'\\?.')|//.*|/\*[\s\S]*?(?:\*/|\Z)""")
_DIRECTIVE = re.compile(r"#[a-z]")
_USING = re.compile(r"using .*;")
_MACRO = re.compile(r"^ *# *(?:define|undef) +(\w+)", re.MULTILINE)


def merge_other_language(parent: MarkedProgram, child: str, imports: ImportSyntax) -> str:
    """Returns the parent's fixed code with the child's blocks and new imports. It may raise EditError."""
    marked = parent.split_child(child, ANY_MARKER)
    blocks = (
        _blocks_with_additions(parent, marked, imports)
        if marked
        else [_unmarked_block(parent, ANY_MARKER.sub("", child), imports)]
    )
    return with_imports_of(child, parent.with_blocks(blocks), imports)


def _blocks_with_additions(parent: MarkedProgram, child: MarkedProgram, imports: ImportSyntax) -> list[str]:
    """Returns the child's blocks, each headed by the helpers and constants that the child added above it.

    A macro that redefines a word of the fixed code is dropped, since it would change that code.
    """
    fixed = {_key(text) for part in parent.fixed for text in _declarations(part, imports)}
    fixed_words = set(re.findall(r"\w+", "".join(parent.fixed)))

    def is_addition(declaration: str) -> bool:
        alters_fixed_code = fixed_words.intersection(_MACRO.findall(declaration))
        return not (_key(declaration) in fixed or alters_fixed_code or ELLIPSIS.search(declaration))

    blocks = []
    for index, block in enumerate(child.blocks):
        above = list(_declarations(child.fixed[index], imports))
        is_at_top_level = _open_braces("".join(parent.fixed[: index + 1])) == 0
        # Where a fixed declaration is missing, a new one may be its changed copy.
        is_unchanged = set(map(_key, _declarations(parent.fixed[index], imports))) <= set(map(_key, above))
        added = filter(is_addition, above) if is_at_top_level and is_unchanged else []
        blocks.append("".join(added) + block)
    return blocks


def _declarations(text: str, imports: ImportSyntax) -> Iterator[str]:
    """Yields the top-level declarations and directives of a language with braces, without the imports."""
    # In C++, a `using` is a declaration like any other.
    text = imports.statement.sub(
        lambda found: found[0] if _USING.match(found[0]) else "", HEADER.sub("", text)
    )
    code = _LITERAL_OR_COMMENT.sub(lambda found: found["literal"] or "", ANY_MARKER.sub("", text))
    lines: list[str] = []
    depth = 0
    for line in filter(str.strip, code.split("\n")):
        lines.append(line.rstrip())
        depth += _open_braces(line)
        is_directive = _DIRECTIVE.match(lines[0]) and not lines[-1].endswith("\\")
        if is_directive or (depth == 0 and lines[-1].endswith((";", "}"))):
            yield "\n".join(lines) + "\n"
            lines, depth = [], 0
    if lines:  # In a language without `;`, all the code may be here.
        yield "\n".join(lines) + "\n"


def _key(code: str) -> str:
    """Returns the code without white space, so that two copies are equal whatever their layout."""
    return "".join(code.split())


def _open_braces(text: str) -> int:
    code = _LITERAL_OR_COMMENT.sub("", text)
    return code.count("{") - code.count("}")


def _unmarked_block(parent: MarkedProgram, child: str, imports: ImportSyntax) -> str:
    """Finds the block of a child that lost its markers, by removing its copies of the fixed code."""
    if len(parent.blocks) > 1:
        raise lost_markers_error()
    fixed_imports = set() if imports.scope else set(imports.statement.findall("".join(parent.fixed)))
    child = imports.statement.sub(
        lambda found: "" if imports.must_be_first or found[0] in fixed_imports else found[0],
        f"{child.rstrip()}\n",
    )
    lines, statements = re.findall(".*\n", child), _statements(child, imports)
    rows, keys = list(statements), list(statements.values())
    before, after = (list(_statements(ANY_MARKER.sub("", part), imports).values()) for part in parent.fixed)
    start, end = 0, len(lines)
    if before and keys[: len(before)] == before:
        start = rows[len(before) - 1] + 1
    # Inside a function, a last brace is the fixed one only if the child has the function's head too.
    if after and keys[-len(after) :] == after and (start or not first_indent(parent.blocks[0])):
        end = rows[-len(after)]
    block = "".join(lines[start:end]).strip("\n")
    if defined_names(block) & (defined_names("".join(parent.fixed)) - defined_names(parent.blocks[0])):
        raise lost_markers_error()
    return f"{block}\n"


def _statements(text: str, imports: ImportSyntax) -> dict[int, str]:
    """Returns the key of each line that is not blank, a comment or an import, by its row."""
    lines = imports.statement.sub(lambda found: "\n" * found[0].count("\n"), text).split("\n")
    return {row: _key(line) for row, line in enumerate(lines) if line.strip() and not COMMENT.match(line)}
