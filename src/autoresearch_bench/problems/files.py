"""Reads the files that reach an evaluator, within the limits on a folder's size and without API keys.

Every file that reaches the evaluator is hashed. So a file either counts in the hash or cannot change a score.
"""

import re
import sys
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase
from pathlib import Path

from autoresearch_bench.core import BenchError
from autoresearch_bench.problems.source import read_program, referenced_names
from autoresearch_bench.problems.tree import GENERATED, IGNORE_FILE, FileTree, matches
from autoresearch_bench.runtime import holds_api_key

MAX_FILES = 10_000
MAX_FOLDER_MB = 256

_SETTINGS_FILES = "*.yaml* *.yml* *.toml *.ini *.cfg *.sh *config*.json *secret*.json *credential*.json"
_BUILD_FILES = "Makefile* *.mk CMakeLists.txt *.sh *.toml *.c *.cc *.cpp *.cxx *.cu *.h *.hpp *.rs"
_OUTPUT_CHECKS = Path(__file__).parent / "builtin" / "output_checks.py"


WITHHELD = (
    "spec.y*ml initial_program.py initial_programs initial_prompt.md initial_prompts best_program* "
    "prompts templates docs outputs README* AGENT.md AGENTS.md CLAUDE.md LICENSE* requirements*.txt "
    "*.ipynb *.bak *.log slurm-*.out nohup.out"
)
"""Entries at the top of a folder that do not reach the evaluator, unless it imports or opens them."""


def read_evaluator_files(
    folder: Path, needed: Iterable[str] = (), withheld: str = "", ignored: str = ""
) -> dict[str, bytes]:
    """Returns the files by relative path: Python source as `read_program` gives it, the rest byte for byte.

    `needed` are paths that the evaluator uses although its code may not name them. `withheld` and `ignored`
    are patterns, separated by spaces. The first adds to `WITHHELD`. The second leaves files out
    at any depth, even if the evaluator names them.
    """
    references = {part for path in needed for part in path.split("/")}
    files: dict[str, bytes] = {}
    size = 0
    try:
        tree = FileTree(folder, f"{GENERATED} .* *.env {ignored}")
        entries = tree.children(folder)
        # Each round reads files that may refer to entries which were withheld so far.
        while reached := [
            entry
            for entry in entries
            if tree.is_included(entry) or _reaches_evaluator(entry, f"{WITHHELD} {withheld}", references)
        ]:
            entries = sorted({*entries} - {*reached})
            for path in (path for entry in reached for path in tree.files(entry)):
                size += path.stat().st_size
                _check_limits(folder, path, size, len(files))
                data = read_program(path).encode() if path.suffix == ".py" else path.read_bytes()
                if tree.is_included(path) or not is_settings_with_key(path):
                    files[tree.name(path)] = data
                    references |= _references(path, data)
    except OSError as error:
        raise BenchError(f"Cannot read {error.filename}: {error.strerror}.") from error
    # Built-in problems, and copies of them, import one module that is not in their folder.
    if _OUTPUT_CHECKS.stem in references:
        files.setdefault(_OUTPUT_CHECKS.name, read_program(_OUTPUT_CHECKS).encode())
    return dict(sorted(files.items()))


def is_settings_with_key(path: Path) -> bool:
    return matches(path, _SETTINGS_FILES) and holds_api_key(path.read_bytes())


def _reaches_evaluator(entry: Path, withheld: str, references: Collection[str]) -> bool:
    """Says whether the evaluator gets a top-level file or folder, given the names that its code refers to."""
    is_module = entry.suffix == ".py"
    # A stray `random.py` would replace the module that the evaluator's libraries import.
    if not (matches(entry, withheld) or (is_module and entry.stem in sys.stdlib_module_names)):
        return True
    if entry.name in references or (is_module and entry.stem in references):
        return True
    if any(name.endswith(".log") and entry.name.endswith(name) for name in references):  # f"{n}.log"
        return True
    globs = (name for name in references if "*" in name and re.fullmatch(r"[\w.*-]*\w[\w.*-]*", name))
    return any(fnmatchcase(entry.name, glob) for glob in globs)


def _references(path: Path, data: bytes) -> set[str]:
    """Returns the names that a file refers to. A build may compile the initial program as its baseline."""
    if path.suffix == ".py":
        return referenced_names(data.decode())
    text = data.decode("latin-1") if matches(path, _BUILD_FILES) else ""
    return set(re.findall(r"initial(?:_program)?\.(?!py)\w+", text))


def _check_limits(folder: Path, path: Path, size: int, count: int) -> None:
    if size > MAX_FOLDER_MB * 2**20 or count >= MAX_FILES:
        limit = f"{MAX_FILES:,} files" if count >= MAX_FILES else f"{MAX_FOLDER_MB} MB"
        raise BenchError(
            f"{folder} is past the limit of {limit} (reached at {path.name}) for a problem's folder. Move "
            "large data out of it, and grant its new place under `readable` in spec.yaml or with "
            f"problem.readable=PATH. List what the evaluator does not need in {IGNORE_FILE}."
        )
