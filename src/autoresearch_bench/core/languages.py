"""The languages that a program may be written in. The suffix of its file says which."""

from dataclasses import dataclass

PROGRAM_STEM = "candidate"
"""The name of a program's file in the sandbox, without its suffix."""


@dataclass(frozen=True)
class Language:
    """A programming language: its labels in code fences, and how its programs are built and run."""

    name: str
    suffix: str
    labels: tuple[str, ...]
    """The labels that may follow a code block's opening fence. Prompts use the first."""
    build: str | None = None
    run: str | None = None
    """The default shell commands for `build` and `run` in `spec.yaml`."""

    @property
    def label(self) -> str:
        return self.labels[0]


def _compiled(name: str, suffix: str, labels: tuple[str, ...], compiler: str) -> Language:
    # Without warnings, the message of a failed build begins with its first error.
    build = f"{compiler} -O2 -w -pthread -o {PROGRAM_STEM} {PROGRAM_STEM}{suffix} -lm"
    return Language(name, suffix, labels, build=build, run=f"./{PROGRAM_STEM}")


PYTHON = Language("Python", ".py", ("python", "python3", "py", "py3"))

_CPP_LABELS = ("cpp", "c++", "cc", "cxx", "c")
_KNOWN = (
    PYTHON,
    _compiled("C", ".c", ("c", "cpp"), "gcc"),
    *(_compiled("C++", suffix, _CPP_LABELS, "g++ -std=c++20") for suffix in (".cpp", ".cc", ".cxx")),
    Language("CUDA", ".cu", ("cuda", "cu", *_CPP_LABELS)),
    Language("Rust", ".rs", ("rust", "rs")),
    Language("Go", ".go", ("go", "golang")),
    Language("Java", ".java", ("java",)),
    Language("JavaScript", ".js", ("javascript", "js")),
    Language("TypeScript", ".ts", ("typescript", "ts")),
    Language("Swift", ".swift", ("swift",)),
    Language("Julia", ".jl", ("julia", "jl")),
    *(Language("R", suffix, ("r",)) for suffix in (".R", ".r")),
    Language("Ruby", ".rb", ("ruby", "rb")),
    Language("Perl", ".pl", ("perl", "pl")),
    Language("shell", ".sh", ("sh", "bash", "shell")),
    Language("Haskell", ".hs", ("haskell", "hs")),
    Language("Lua", ".lua", ("lua",)),
    Language("Fortran", ".f90", ("fortran", "f90")),
    Language("text", ".txt", ("text", "txt", "plaintext")),
)
_BY_SUFFIX = {language.suffix: language for language in _KNOWN}
KNOWN_SUFFIXES = frozenset(_BY_SUFFIX)


def language_of(suffix: str) -> Language:
    """Returns the language of a file suffix. An unknown one is named after the suffix."""
    if known := _BY_SUFFIX.get(suffix):
        return known
    word = suffix.lstrip(".").lower()
    return Language(word, suffix, (word,))
