"""A program of several files. The engine holds it as one text, with a header for each file."""

import re
from collections.abc import Collection, Mapping, Sequence
from functools import lru_cache

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Evaluator

MAX_PROGRAM_FILES = 5_000
MAX_PROGRAM_MB = 16

_HEADER = re.compile(r"^# ==> (.+) <==[ \t]*$\n?", re.MULTILINE)
# A file's own line that looks like a header gets one more `#`.
_TO_ESCAPE = re.compile(r"^(?=#+ ==> .+ <==[ \t]*$)", re.MULTILINE)
_ESCAPE = re.compile(r"^#(?=#+ ==> .+ <==[ \t]*$)", re.MULTILINE)
_PART = r"[^./\\\x00-\x1f\ud800-\udfff][^/\\\x00-\x1f\ud800-\udfff]*"
_INSIDE = re.compile(rf"{_PART}(?:/{_PART}){{0,31}}")
_MAX_PATH_BYTES = 255
_WILDCARDS = {r"\*\*/": "(?:.*/)?", r"\*\*": ".*", r"\*": "[^/]*", r"\?": "[^/]"}


class ProgramFilesError(BenchError):
    """A program has a file that it may not have. Later prompts show the model the message."""


def join_files(files: Mapping[str, str]) -> str:
    """Returns the program's one text. It is the same for any order of the files."""
    pieces = []
    for path in sorted(files):
        text = _TO_ESCAPE.sub("#", files[path]) if " <==" in files[path] else files[path]
        pieces += [f"# ==> {path} <==\n", text, "\n" if text and not text.endswith("\n") else ""]
    return "".join(pieces)


def split_files(code: str) -> dict[str, str]:
    """Returns a program's files by path. Any text before the first header has the empty path."""
    before, *rest = _HEADER.split(code)
    files = {"": before} if before.strip() else {}
    for path, text in zip(rest[::2], rest[1::2], strict=True):
        files[path] = _ESCAPE.sub("", text) if " <==" in text else text
    return files


def safe_files(code: str) -> dict[str, str]:
    """Returns the files that can be written to a folder. A stored program may come from anyone."""
    return {path: text for path, text in split_files(code).items() if _stays_inside(path)}


def _stays_inside(path: str) -> bool:
    """Says whether a program's file may have this path: a relative one, with no dot file or `..` in it."""
    return bool(_INSIDE.fullmatch(path)) and len(path.encode()) <= _MAX_PATH_BYTES


@lru_cache(maxsize=64)
def editable_pattern(patterns: Sequence[str]) -> re.Pattern[str]:
    """Compiles the entries of `editable`: paths, folders and globs, less those that begin with `!`."""

    def any_of(globs: list[str]) -> str:
        escaped = (re.escape(glob.removeprefix("./").rstrip("/")) for glob in globs)
        either = re.sub(
            r"\\\*\\\*/?|\\.", lambda found: _WILDCARDS.get(found[0], found[0]), "|".join(escaped)
        )
        return rf"(?:{either})(?:/.*)?\Z"

    included = ["**" if each in (".", "./") else each for each in patterns if not each.startswith("!")]
    excluded = [each[1:] for each in patterns if each.startswith("!")]
    return re.compile(f"(?!{any_of(excluded)}){any_of(included)}")


def check_path(path: str, evaluator: Evaluator) -> None:
    """Raises ProgramFilesError unless a program may write this file."""
    if not path:
        fault = "The program has text that belongs to no file. Begin each file with a line `# ==> PATH <==`."
    elif not _stays_inside(path):
        fault = f"`{path[:200]}` is outside the program's folder, or is a dot file."
    elif path in evaluator.files or path == evaluator.loader_file:
        fault = f"`{path}` is a fixed file, which cannot be changed."
    elif not editable_pattern(evaluator.editable).match(path):
        fault = f"`{path}` is not an editable file."
    else:
        return
    raise ProgramFilesError(f"{fault} Editable: {', '.join(evaluator.editable)[:200]}.")


def check_files(files: Mapping[str, str], evaluator: Evaluator) -> None:
    """Raises ProgramFilesError unless these files may be a program of the problem."""
    if not files:
        raise ProgramFilesError("The program has no files.")
    check_size(len(files), sum(map(len, files.values())))
    for path in files:
        check_path(path, evaluator)
    paths = {*files, *evaluator.files, evaluator.loader_file}
    if both := min(_folders_of(paths) & paths, default=None):
        raise ProgramFilesError(f"`{both}` cannot be both a file and a folder.")


def check_size(count: int, size: int) -> None:
    if count > MAX_PROGRAM_FILES or size > MAX_PROGRAM_MB * 2**20:
        limit = f"{MAX_PROGRAM_FILES:,} files" if count > MAX_PROGRAM_FILES else f"{MAX_PROGRAM_MB} MB"
        raise ProgramFilesError(f"The editable files are past the limit of {limit} for a program.")


def _folders_of(paths: Collection[str]) -> set[str]:
    parents = {path.rpartition("/")[0] for path in paths} - {""}
    return parents | _folders_of(parents) if parents else parents
