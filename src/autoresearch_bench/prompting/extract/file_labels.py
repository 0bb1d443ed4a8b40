"""Reads which file a block or an edit is for, in the ways in which models label them."""

import re
from collections.abc import Collection
from pathlib import PurePosixPath

from autoresearch_bench.core import KNOWN_SUFFIXES, Evaluator, editable_pattern

_SUFFIXES = KNOWN_SUFFIXES | {".h", ".hpp", ".json", ".yaml", ".yml", ".toml", ".cfg", ".ini", ".md", ".csv"}
_WORD = re.compile(r"(?:[A-Za-z]:(?=[\\/]))?[\w.~/\\@+-]*\w")
_REMARK = re.compile(r"\([^()./]*\)|\[[^\[\]./]*\]| [-\u2013\u2014] [^./]*\.?$")
_FILLER = re.compile(
    r"\d+|file(?:_?name|_?path)?s?|path|name|title|new|updated?|modif(?:y|ied)|changed?|create[d]?|add(?:ed)?"
    r"|edit(?:ed)?|final|full|complete|improved|start|begin|of|in|for|step",
    re.IGNORECASE,
)
_DELETION = re.compile(r"\b(?:delete|remove)d?\b", re.IGNORECASE)
_MAX_LINE = 400


class FileLabels:
    """Finds the paths in the lines of a reply. `files` are those of the parent."""

    def __init__(self, files: Collection[str], evaluator: Evaluator) -> None:
        self._files, self._known = files, {*files, *evaluator.files}
        self._editable = editable_pattern(evaluator.editable)
        self._with_spaces = [path for path in files if " " in path]

    def label(self, line: str) -> str | None:
        """Returns the path if the line is only a label, such as `### 2. **a.py** (new)` or `// File: a.c`."""
        paths, others = self._read(_REMARK.sub("", line[:_MAX_LINE]))
        return paths[0] if len(paths) == 1 and not others else None

    def mention(self, line: str) -> str | None:
        """Returns the one path in a line, such as a sentence or the text after a fence's backticks."""
        paths, _ = self._read(line)
        return paths[0] if len(paths) == 1 else None

    def deletion(self, line: str) -> str | None:
        """Returns the path in a line such as `DELETE a.py` or `a.py (deleted)`."""
        paths, others = self._read(_DELETION.sub("", line)) if _DELETION.search(line) else ([], [])
        is_plain = len(paths) == 1 and {word.lower() for word in others} <= {"file", "the"}
        return paths[0] if is_plain and not re.search(r"\b(?:in|of|for)\b", line) else None

    def resolve(self, written: str) -> str:
        """Returns the file that is meant, also with a diff's prefix or without its folder."""
        path = written.replace("\\_", "_").replace("\\", "/").removeprefix("./")
        if path in self._known:
            return path
        path = re.sub(r"^(?:[ab]|path/to)/", "", path)
        if path in self._known or self._editable.match(path):
            return path
        longer = [known for known in self._files if known.endswith(f"/{path}")]
        return longer[0] if len(longer) == 1 else path

    def _read(self, line: str) -> tuple[list[str], list[str]]:
        """Returns the line's distinct paths, and its other words that say something."""
        line = line[:_MAX_LINE]
        paths = [path for path in self._with_spaces if path in line]
        others = []
        for word in _WORD.findall(line.replace(paths[0], "") if paths else line):
            if self._is_path(word):
                paths.append(self.resolve(word))
            elif not _FILLER.fullmatch(word):
                others.append(word)
        return [*dict.fromkeys(paths)], others

    def _is_path(self, word: str) -> bool:
        if word in self._known or re.match(r"(?:\.\.|~|/\w+)/", word):
            return True
        suffix = PurePosixPath(word).suffix
        return suffix in _SUFFIXES or bool(suffix[1:].isalpha() and "/" in word)
