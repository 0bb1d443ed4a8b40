"""Tells which files lie beside an evaluator without being part of it, and so stay out of its hash.

A side file is a document, prompt, log or script at the top of the folder that no other file refers to.
Editing one must not begin a new series. Stored hashes depend on this rule: a file that counts must go on
counting. The rule guesses, so it decides only what is hashed: side files travel too.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from autoresearch_bench.problems.source import mentions, strings
from autoresearch_bench.problems.tree import matches

_PAPERWORK = "README* LICENSE* requirements*.txt"
_KINDS = (
    f"{_PAPERWORK} spec.yaml initial_programs initial_prompts initial_program.py best_program* "
    "outputs docs prompts templates *.md *.rst *.pdf *.html *.ipynb *.png *.svg *.log *.out *.sh *.bak"
)
_IMPORTS_ANYTHING = {"import_module()", "__import__()", "pickle", "joblib"}
_RUNS_COMMANDS = {"subprocess", "system()", "popen()"}
_WORD = re.compile(r"(-m |import |from )?([\w.*-]+)(/?)")
_MAX_TEXT_SEARCHED = 2**18


class References:
    """The names of files that an evaluator's code, scripts and data hold."""

    def __init__(self, entries: Iterable[str], shared_process: bool) -> None:
        self._shared_process = shared_process
        self._names = {part for entry in entries for part in entry.split("/")}
        """Imports, calls and whole strings of the Python code."""
        self._in_strings: set[str] = set()
        self._in_data: set[str] = set()

    def add_code(self, source: str) -> None:
        self._names |= mentions(source)
        self._in_strings |= _file_names("\n".join(strings(source)))

    def add_data(self, data: bytes) -> None:
        """A shell script, a Makefile or a list of test cases may name further files."""
        if len(data) <= _MAX_TEXT_SEARCHED and b"\0" not in data:
            self._in_data |= _file_names(data.decode(errors="replace"))

    def is_side_file(self, entry: Path) -> bool:
        """`entry` is a file or a folder at the top of the problem's folder."""
        if matches(entry, _KINDS) or (self._shared_process and matches(entry, "*config*.y*ml* configs")):
            return not self.refer_to(entry)
        # A candidate in the evaluator's process may import any module there.
        if entry.suffix != ".py" or self._shared_process or self._names & _IMPORTS_ANYTHING:
            return False
        return not self.refer_to(entry)

    def refer_to(self, entry: Path) -> bool:
        if self.imports(entry) or entry.name in self._names or self._has_pattern_for(entry):
            return True
        if matches(entry, _PAPERWORK):  # Messages and comments point to these.
            return False
        if self._names & _RUNS_COMMANDS:  # Then a string may be a command line, as `sh build.sh` is.
            words = self._in_data | self._in_strings
        else:
            words = set() if matches(entry, "*.py *.sh") else self._in_data
        return entry.name in words or any(fnmatchcase(entry.name, word) for word in words if _is_glob(word))

    def imports(self, module: Path) -> bool:
        return module.suffix == ".py" and module.stem in self._names

    def _has_pattern_for(self, entry: Path) -> bool:
        """A string such as `case_*`, or the end of a name that the code computes, such as `.out`."""
        endings = (name for name in self._names if entry.suffix and name.endswith(entry.suffix))
        patterns = [f"*{name}" for name in endings if entry.suffix != ".py" or "*" in name]
        patterns += filter(_is_glob, self._names)
        return any(fnmatchcase(entry.name, pattern) for pattern in patterns)


def _is_glob(text: str) -> bool:
    return "*" in text and re.fullmatch(r"\w\w[\w.-]*\*[\w.*-]*|\*\.\w+", text) is not None


def _file_names(text: str) -> set[str]:
    """The words that have the form of a file's name or a folder's, and the files of the modules named."""
    names = set()
    for keyword, word, slash in _WORD.findall(text):
        if keyword:
            names.add(f"{word.partition('.')[0]}.py")
        if slash or "." in word or "*" in word:
            names.add(word)
    return names
