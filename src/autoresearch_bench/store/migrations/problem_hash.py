"""The evaluator's hash as releases 0.1.0 and 0.2.0 computed it. Frozen: stored hashes depend on it.

They guessed which entries at the top of a folder were side files, such as plots and unused scripts, and left
those out. 0.2.0 also added the names of fixes that could change the scores of a path evaluator.
"""

import ast
import hashlib
import re
import warnings
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import PurePath

from autoresearch_bench.core import OpenEvolveFormat, PathFormat, Problem, digest
from autoresearch_bench.store.files import pick

_FIXES = ((), ("blank_error",), ("artifact_methods",), ("blank_error", "artifact_methods"))
_PAPERWORK = "readme* license* requirements*.txt"
_SIDE_FILES = (
    f"{_PAPERWORK} spec.yaml initial_programs initial_prompts initial_program.py best_program* "
    "outputs docs prompts templates *.md *.rst *.pdf *.html *.ipynb *.png *.svg *.log *.out *.sh *.bak"
)


def matches_stored_hash(stored: str, problem: Problem, release: str) -> bool:
    """Says whether the problem's evaluator has the stored hash, by the rule of the release that stored it."""
    evaluator, kind = problem.evaluator, problem.evaluator.format.kind
    if stored == evaluator.hash or release not in ("0.1.0", "0.2.0"):
        return stored == evaluator.hash
    files = {name: hashlib.sha256(evaluator.files[name]).hexdigest() for name in _hashed_files(problem)}
    takes = {"output": "output", "callable": "function"}.get(kind, "path")
    parts: list[object] = [files, takes, evaluator.entrypoint, evaluator.function_name, evaluator.harness]
    running = list(pick(evaluator, "instances", "candidate_files", "suffix", "build", "run").values())
    if running != [None, (), ".py", None, None]:
        parts.append(running)
    if not isinstance(evaluator.format, PathFormat):
        return digest(*parts) == stored
    style = {"openevolve": "function", "shinka": "shinka", "skydiscover": "printing"}[kind]
    keys = {key: getattr(evaluator.format, key, "") for key in ("metric", "thresholds", "config")}
    variants = ({"style": style, **keys, "corrections": fixes} for fixes in _FIXES)
    hashes = [digest(*parts, {key: value for key, value in each.items() if value}) for each in variants]
    return stored in hashes or (evaluator.format == OpenEvolveFormat() and digest(*parts) == stored)


def _hashed_files(problem: Problem) -> set[str]:
    """Repeats the guess: each round takes in the files that those of earlier rounds refer to."""
    evaluator, hashed = problem.evaluator, set[str]()
    values = [*evaluator.parameters.values(), *(problem.test_parameters or {}).values()]
    named = [evaluator.file, evaluator.harness, *evaluator.candidate_files, *values]
    references = _References({part for name in named if isinstance(name, str) for part in name.split("/")})
    shared = evaluator.format.kind != "output"
    if shared and evaluator.suffix == ".py":
        references.add_code(evaluator.files.get("initial_program.py") or problem.initial_program.encode())
    while found := {n for n in evaluator.files.keys() - hashed if references.count(n.split("/")[0], shared)}:
        hashed |= found
        for name in found:
            (references.add_code if name.endswith(".py") else references.add_data)(evaluator.files[name])
    if evaluator.format.kind == "shinka":
        hashed = {name for name in hashed if not re.fullmatch(r"initial\.\w+", name)}
    program = f"initial_program{evaluator.suffix}"
    texts = [str(named).encode(), *(evaluator.files[name] for name in hashed - {program})]
    is_used = evaluator.suffix == ".py" or any(program.encode() in text for text in texts)
    return hashed if is_used else hashed - {program}


class _References:
    def __init__(self, names: set[str]) -> None:
        self._names = names
        """The imports, the calls and the whole strings of the Python code."""
        self._in_strings: set[str] = set()
        self._in_data: set[str] = set()

    def add_code(self, source: bytes) -> None:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            nodes = list(ast.walk(ast.parse(source)))
            docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
            for node in nodes:
                match node:
                    case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                        self._names.update(name.split("."))
                    case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                        self._names.add(f"{name}()")
                    case ast.Constant(value=str(text)):
                        self._names.update(() if "\n" in text else re.split(r"[/\\]", text))
                        self._in_strings |= _file_names("" if node in docstrings else text)

    def add_data(self, data: bytes) -> None:
        if len(data) <= 2**18 and b"\0" not in data:
            self._in_data |= _file_names(data.decode(errors="replace"))

    def count(self, entry: str, shared: bool) -> bool:
        """Says whether a top-level file or folder was hashed."""
        names, path = self._names, PurePath(entry)
        any_module = shared or names & {"import_module()", "__import__()", "pickle", "joblib"}
        kinds = _SIDE_FILES + " *config*.y*ml* configs" * shared + " *.py" * (not any_module)
        if not _matches(entry, kinds) or entry in names or (path.suffix == ".py" and path.stem in names):
            return True
        endings = (name for name in names if path.suffix and name.endswith(path.suffix))
        words = {f"*{name}" for name in endings if path.suffix != ".py" or "*" in name}
        if any(fnmatchcase(entry, pattern) for pattern in words):
            return True
        words = set() if _matches(entry, "*.py *.sh") else self._in_data
        if names & {"subprocess", "system()", "popen()"}:
            words = self._in_data | self._in_strings
        words = names if _matches(entry, _PAPERWORK) else names | words
        globs = (
            word for word in words if "*" in word and re.fullmatch(r"\w\w[\w.-]*\*[\w.*-]*|\*\.\w+", word)
        )
        return entry in words or any(fnmatchcase(entry, glob) for glob in globs)


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns.split())


def _file_names(text: str) -> set[str]:
    words = re.findall(r"(-m |import |from )?([\w.*-]+)(/?)", text)
    modules = {f"{word.partition('.')[0]}.py" for keyword, word, _ in words if keyword}
    return modules | {word for _, word, slash in words if slash or "." in word or "*" in word}
