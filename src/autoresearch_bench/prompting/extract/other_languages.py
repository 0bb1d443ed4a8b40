"""Finds the program in a reply, and keeps its fixed code, in languages other than Python.

Nothing here parses a language. It goes by fence labels, markers, and the lines that begin at the margin.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from autoresearch_bench.core.languages import Language
from autoresearch_bench.prompting.extract.fences import DIFF, Block
from autoresearch_bench.prompting.indentation import first_indent
from autoresearch_bench.prompting.marked_blocks.markers import MarkedProgram, lost_markers, read_markers
from autoresearch_bench.prompting.python_source import Source

MARKER = re.compile(r"^([ \t]*[^\w\s\"'`]{1,8} *EVOLVE[-_ ]BLOCK[-_ ](START|END)\b.*\n?)", re.MULTILINE)
# A function with a body, or a type: `static int *f(`, `pub fn f<T>(`, `public class F`.
_DEFINITION = re.compile(
    r"^[A-Za-z_][\w:<>,&*\[\] ]{0,200}?[ *&](\w+)(?:<[^\n(]{0,200}>)? ?\((?![^\n{]{0,500};)"
    r"|^(?:\w+ ){0,3}(?:class|struct|sub) (\w+)",
    re.MULTILINE,
)
_IMPORT = re.compile(r"^(?:#include\b.*|(?:use|using|import) .*;)[ \t]*\n", re.MULTILINE)
_COMMENT = re.compile(r"\s*(?://|/\*|\* |\*/|# |-- )")
_LEFT_OUT = re.compile(r"^[ \t]*(?:(?://|/\*|#) *)?\.\.\.", re.MULTILINE)
_CODE_START = re.compile(rf"^#!|{_IMPORT.pattern}|{MARKER.pattern}|^\w.*\) *\{{", re.MULTILINE)
_LITERAL_OR_COMMENT = re.compile(r"""(?P<literal>"(?:\\.|[^"\\\n])*"?|'\\?.')|//.*|/\*[\s\S]*?(?:\*/|\Z)""")
_DIRECTIVE = re.compile(r"#[a-z]")
_MACRO = re.compile(r"^ *# *(?:define|undef) +(\w+)", re.MULTILINE)
_MAX_PIECES = 200


class OtherLanguageMatcher:
    """A `Matcher` for any language. Of a `Source` it uses only the text."""

    def __init__(self, parent: str, language: Language) -> None:
        self.parent = Source(parent)
        self._labels = language.labels
        self._marked = read_markers(parent, MARKER)
        self._parent_code = _code_of(parent)
        self._evolved = "".join(self._marked.blocks) if self._marked else parent
        names = _definitions(self._evolved) or _definitions(parent)
        self._entry_points = {"main"} if "main" in names else names

    def is_program(self, piece: Source) -> bool:
        if self._marked and MARKER.search(piece.text):
            return True
        if self._entry_points:
            return bool(self._entry_points & _definitions(piece.text))
        return 2 * len(piece.text) >= len(self._evolved)  # Only its size tells a script from an excerpt.

    def is_new(self, piece: Source) -> bool:
        return _code_of(piece.text) not in self._parent_code

    def is_self_contained(self, piece: Source) -> bool:
        lacking = _definitions(self._evolved) - _definitions(piece.text)
        return not lacking & set(re.findall(r"\w+", piece.text))

    def choose(self, blocks: Sequence[Block]) -> Source | None:
        def rank(block: Block) -> tuple[bool, ...]:
            piece = Source(block.text)
            is_labelled = block.language in self._labels
            return self.is_program(piece), self.is_new(piece), not _LEFT_OUT.search(block.text), is_labelled

        code = [block for block in blocks[-_MAX_PIECES:] if self._may_be_code(block)]
        best = max(reversed(code), key=rank, default=None)
        return Source(best.text.strip("\n").rstrip() + "\n") if best else None

    def bare_code(self, text: str) -> Iterator[str]:
        """From the first line of code to the last brace that closes at the margin, or the last marker."""
        if "```" not in text and (first := _CODE_START.search(text)):
            ends = [found.end() for found in re.finditer(rf"(?m)^\}}.*|{MARKER.pattern}", text)]
            yield text[first.start() : max(ends, default=len(text))]

    def is_illustration(self, block: Block) -> bool:
        return bool(block.text.strip()) and block.language not in DIFF and not self._may_be_code(block)

    def with_fixed_code(self, child: str) -> str:
        if self._marked is None:
            return child
        marked = read_markers(child, MARKER)
        intact = marked is not None and len(marked.blocks) == len(self._marked.blocks)
        if marked and intact:
            blocks = _blocks_with_additions(self._marked, marked)
        else:
            blocks = [_only_block(self._marked, MARKER.sub("", child))]
        parts = zip(self._marked.fixed, [*blocks, ""], strict=True)
        return _with_imports_of(child, "".join(fixed + block for fixed, block in parts))

    def _may_be_code(self, block: Block) -> bool:
        """A block with another language's label counts only if it defines what the parent does."""
        has_our_label = block.language in ("", *self._labels) and bool(block.text.strip())
        return has_our_label or bool(self._entry_points & _definitions(block.text))


def _blocks_with_additions(parent: MarkedProgram, child: MarkedProgram) -> list[str]:
    """The child's blocks. A helper or a constant that it added above a block moves to that block's top."""
    fixed = {_key(text) for part in parent.fixed for text in _declarations(part)}
    fixed_words = set(re.findall(r"\w+", "".join(parent.fixed)))

    def is_addition(declaration: str) -> bool:
        alters_fixed_code = fixed_words.intersection(_MACRO.findall(declaration))
        return not (_key(declaration) in fixed or alters_fixed_code or _LEFT_OUT.search(declaration))

    blocks = []
    for index, block in enumerate(child.blocks):
        above = list(_declarations(child.fixed[index]))
        is_at_top_level = _open_braces("".join(parent.fixed[: index + 1])) == 0
        # Where a fixed declaration is missing, a new one may be its changed copy.
        is_unchanged = set(map(_key, _declarations(parent.fixed[index]))) <= set(map(_key, above))
        added = filter(is_addition, above) if is_at_top_level and is_unchanged else []
        blocks.append("".join(added) + block)
    return blocks


def _declarations(text: str) -> Iterator[str]:
    """The top-level declarations and directives of a language with braces, less imports and comments."""
    code = _LITERAL_OR_COMMENT.sub(lambda found: found["literal"] or "", MARKER.sub("", text))
    lines: list[str] = []
    depth = 0
    for line in filter(str.strip, code.split("\n")):
        if not lines and _IMPORT.match(f"{line}\n") and not line.startswith("using "):
            continue
        lines.append(line.rstrip())
        depth += _open_braces(line)
        is_directive = _DIRECTIVE.match(lines[0]) and not lines[-1].endswith("\\")
        if is_directive or (depth == 0 and lines[-1].endswith((";", "}"))):
            yield "\n".join(lines) + "\n"
            lines, depth = [], 0
    if lines:  # In a language without `;`, all the code may be here.
        yield "\n".join(lines) + "\n"


def _key(code: str) -> str:
    """The same for two copies, whatever their layout."""
    return "".join(code.split())


def _open_braces(text: str) -> int:
    code = _LITERAL_OR_COMMENT.sub("", text)
    return code.count("{") - code.count("}")


def _only_block(parent: MarkedProgram, child: str) -> str:
    """For a child without markers: what is left of it without its copies of the fixed code."""
    if len(parent.blocks) > 1:
        raise lost_markers()
    fixed_imports = set(_IMPORT.findall("".join(parent.fixed)))
    lines = [line for line in f"{child.rstrip()}\n".splitlines(keepends=True) if line not in fixed_imports]
    statements = _statements(lines)
    rows, keys = list(statements), list(statements.values())
    fixed_lines = [MARKER.sub("", part).splitlines(keepends=True) for part in parent.fixed]
    before, after = (list(_statements(part).values()) for part in fixed_lines)
    start, end = 0, len(lines)
    if before and keys[: len(before)] == before:
        start = rows[len(before) - 1] + 1
    # Inside a function, a last brace is the fixed one only if the child has the function's head too.
    if after and keys[-len(after) :] == after and (start or not first_indent(parent.blocks[0])):
        end = rows[-len(after)]
    block = "".join(lines[start:end]).strip("\n")
    if _definitions(block) & (_definitions("".join(parent.fixed)) - _definitions(parent.blocks[0])):
        raise lost_markers()
    return f"{block}\n"


def _statements(lines: list[str]) -> dict[int, str]:
    """By row and without white space, the lines that are not blank, a comment or an import."""
    return {
        row: _key(line)
        for row, line in enumerate(lines)
        if line.strip() and not (_COMMENT.match(line) or _IMPORT.match(line))
    }


def _with_imports_of(child: str, program: str) -> str:
    """Models add an import among the fixed ones, and the block would not build without it."""
    known = set(_IMPORT.findall(program))
    added = [line for line in dict.fromkeys(_IMPORT.findall(child)) if line not in known]
    # `using std::vector;` needs the header above it. Other imports go first, out of reach of any `#if`.
    usings = "".join(line for line in added if line.startswith("using "))
    others = "".join(line for line in added if not line.startswith("using "))
    first = found.start() if (found := _IMPORT.search(program)) else 0
    above_blocks = MARKER.split(program)[0]
    last = max((line.end() for line in _IMPORT.finditer(above_blocks)), default=first)
    return program[:first] + others + program[first:last] + usings + program[last:]


def _definitions(text: str) -> set[str]:
    return {function or kind for function, kind in _DEFINITION.findall(text)}


def _code_of(text: str) -> str:
    lines = (line.strip() for line in text.split("\n") if not _COMMENT.match(line))
    return "".join(f"\n{line}" for line in lines if line) + "\n"
