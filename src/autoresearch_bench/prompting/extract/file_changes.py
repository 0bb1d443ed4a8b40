"""Sorts a reply by file: whole texts, edits and deletions. Every mode accepts all of these forms.

- A whole file is a code block with its path on the line above, after the fence's backticks or in its first
  line, or else stands in `<file path="PATH">`.
- An edit is a unified diff with its `---` and `+++` lines, `*** Update File:`, or a search/replace block
  under the path.
- A new file is a whole file, a diff from /dev/null, `*** Add File:`, or a search/replace block without old
  lines.
- A deletion is the line `DELETE PATH`, a diff to /dev/null, or `*** Delete File:`.
- A move is `*** Move to:`, or git's `rename from` and `rename to`.

several_files.py finds the file for a block or an edit that has no path.
"""

import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from autoresearch_bench.core import Language, split_files
from autoresearch_bench.prompting.errors import EditError
from autoresearch_bench.prompting.extract.diffs import is_diff, read_bare_diff, read_diff
from autoresearch_bench.prompting.extract.fences import DIFF, Block, fenced_blocks
from autoresearch_bench.prompting.extract.file_labels import FileLabels
from autoresearch_bench.prompting.extract.matchers import SHELL
from autoresearch_bench.prompting.extract.patching import Hunk
from autoresearch_bench.prompting.extract.search_replace import read_search_replace

_DIFF_HEADER = re.compile(
    r"^(?:--- (?P<old>.+)\n\+\+\+ (?P<new>.+)"
    r"|\*\*\* (?P<verb>Update|Add|Delete) File: (?P<path>.+)(?:\n\*\*\* Move to: (?P<moved>.+))?"
    r"|rename from (?P<source>.+)\nrename to (?P<target>.+))$",
    re.MULTILINE,
)
_GIT_LINE = re.compile(r"^(?:(?:new|deleted) file mode|similarity index) .*\n", re.MULTILINE)
_TAGGED = re.compile(r"""^<file (?:path|name)=["']([^"'\n]+)["']>\n(?!\s*```)""", re.MULTILINE)
_NO_FILE = "/dev/null"


class FileChanges:
    """What a reply does to each file. Its paths are not checked yet."""

    def __init__(self, text: str, parent: str, labels: FileLabels, language: Language) -> None:
        self._labels = labels
        self.written: list[tuple[str, str]] = []
        """Each block that is labelled as a file, with its path."""
        self.mentioned: list[tuple[str | None, Block]] = []
        """The other blocks of code, with the file that the sentence above names. They may be excerpts."""
        self.edits: list[tuple[str | None, Hunk]] = []
        self.moved: dict[str, str] = {}
        self.deleted: list[str] = []
        search_replace = read_search_replace(text, parent)
        if search_replace.malformed:
            raise EditError("An edit lacks the ======= line between its old and its new lines.")
        self.is_search_replace = bool(search_replace.hunks)
        for hunk, before in zip(search_replace.hunks, search_replace.before, strict=True):
            self.edits.append((self._label_above(before), hunk))
        prose = rest = self._without_tagged_files(search_replace.rest)
        blocks = list(fenced_blocks(rest, language, markdown_files=True))
        for block in blocks:
            self._read_block(block)
            if block.text.strip() and not self._only_deletes(block.text):
                prose = prose.replace(block.text, "", 1)
        if not blocks and not self._read_joined(rest):
            self._read_diff(rest, None, among_prose=True)
        if blocks or not self.written:
            self.deleted += filter(None, map(labels.deletion, prose.split("\n")))

    def paths(self) -> list[str]:
        """Returns every path that a label gives."""
        labelled = (path for path, _ in (*self.written, *self.edits) if path)
        return [*labelled, *self.moved, *self.moved.values(), *self.deleted]

    def names_a_file_besides(self, path: str) -> bool:
        named = {*self.paths(), *(each for each, _ in self.mentioned if each and len(self.mentioned) == 1)}
        return bool(self.deleted or named - {path})

    def _label_above(self, text: str) -> str | None:
        """Returns the file that the last lines before an edit name, inside its fence or above it."""
        lines = [line for line in text.split("\n") if line.strip()][:-4:-1]
        read = (self._labels.mention if "```" in line else self._labels.label for line in lines)
        return next(filter(None, (each(line) for each, line in zip(read, lines, strict=True))), None)

    def _without_tagged_files(self, text: str) -> str:
        before, *rest = _TAGGED.split(text)
        for path, section in zip(rest[::2], rest[1::2], strict=True):
            body, _, after = section.partition("</file>")
            self.written.append((self._labels.resolve(path), body))
            before += after
        return before

    def _read_block(self, block: Block) -> None:
        labels = self._labels
        first, _, rest = block.text.lstrip("\n").partition("\n")
        path = labels.mention(block.info) or labels.label(block.above)
        if self._read_joined(block.text) or self._only_deletes(block.text):
            return
        if block.language in DIFF or _DIFF_HEADER.match(block.text) or (not path and is_diff(block)):
            self._read_diff(block.text, path)
            return
        text, inner = block.text, labels.label(first)
        # A label in a comment is harmless, and may be the file's own first line. A bare one is not code.
        if inner and (first.strip() == inner or re.match(r"\s*(?:#(?!include|!)|//|/\*|<!--|--|;|%)", first)):
            path, text = path or inner, rest if first.strip() == inner else text
        if self.is_search_replace and not (rest if inner else text).strip():
            return  # The fence around an edit.
        is_command = block.language in SHELL and PurePosixPath(path or "").suffix not in (".sh", ".bash", "")
        if path and block.may_be_cut:
            raise EditError(f"It is not clear where `{path}` ends. Put it in a fence of four backticks.")
        if path and not is_command and not labels.deletion(block.above):
            self.written.append((path, text))
        elif block.language not in SHELL:
            self.mentioned.append((labels.mention(block.above), block))

    def _only_deletes(self, text: str) -> bool:
        lines = [line for line in text.split("\n") if line.strip()]
        return bool(lines) and all(map(self._labels.deletion, lines))

    def _read_joined(self, text: str) -> bool:
        """Reads files that stand under the engine's own headers, as in a sampler's custom prompt."""
        files: Mapping[str, str] = split_files(text) if " <==" in text else {}
        self.written += [(self._labels.resolve(path), body) for path, body in files.items() if path]
        return any(files)

    def _read_diff(self, text: str, path: str | None, among_prose: bool = False) -> None:
        text = _GIT_LINE.sub("", text)
        headers = list(_DIFF_HEADER.finditer(text))
        starts = [*(header.start() for header in headers), len(text)]
        first = read_bare_diff(text[: starts[0]]) if among_prose else read_diff(text[: starts[0]])
        self.edits += [(path, hunk) for hunk in first]
        for header, end in zip(headers, starts[1:], strict=True):
            old, new = map(self._header_path, _sides(header))
            hunks = read_diff(text[header.end() + 1 : end], among_prose)
            if new == _NO_FILE:
                self.deleted.append(old)
            elif old == _NO_FILE:
                self.written.append((new, "".join(f"{line}\n" for hunk in hunks for line in hunk.side("+"))))
            else:
                if old != new and not header["old"]:  # `--- a.py.orig` is no move.
                    self.moved[old] = new
                self.edits += [(new, hunk) for hunk in hunks]

    def _header_path(self, written: str) -> str:
        path = re.split(r"\t| +\d{4}-| +\(", written)[0].strip(' "`')
        return _NO_FILE if path.endswith("dev/null") else self._labels.resolve(path)


def _sides(header: re.Match[str]) -> tuple[str, str]:
    """Returns a file's old path and its new one."""
    old = header["old"] or header["source"] or header["path"]
    new = header["new"] or header["target"] or header["moved"] or header["path"]
    return _NO_FILE if header["verb"] == "Add" else old, _NO_FILE if header["verb"] == "Delete" else new
