"""The languages that a program may be written in. The suffix of its file says which."""

from dataclasses import dataclass
from functools import cache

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

    @property
    def is_prose(self) -> bool:
        return self.suffix.lower() in (".txt", ".md", ".markdown", ".rst", ".prompt")


def _compiled(name: str, suffix: str, labels: tuple[str, ...], compiler: str) -> Language:
    # Without warnings, the message of a failed build begins with its first error.
    build = f"{compiler} -O2 -w -pthread -o {PROGRAM_STEM} {PROGRAM_STEM}{suffix} -lm"
    return Language(name, suffix, labels, build=build, run=f"./{PROGRAM_STEM}")


PYTHON = Language("Python", ".py", ("python", "python3", "py", "py3"))

_CPP_LABELS = ("cpp", "c++", "cc", "cxx", "c")
_PROSE_LABELS = ("text", "txt", "plaintext", "markdown", "md")
# By default, a JVM reserves more address space than a small memory limit allows.
_JVM = "-XX:+UseSerialGC -XX:CompressedClassSpaceSize=64m -XX:ReservedCodeCacheSize=64m -XX:-UsePerfData"
_JAVA_BUILD = f"javac {_JVM.replace('-XX', '-J-XX')} -nowarn -encoding UTF-8 {PROGRAM_STEM}.java"
_JAVA_RUN = f"java {_JVM} -Xss64m -Dfile.encoding=UTF-8 Main"
_KNOWN = (
    PYTHON,
    _compiled("C", ".c", ("c", "cpp"), "gcc"),
    *(_compiled("C++", suffix, _CPP_LABELS, "g++ -std=c++20") for suffix in (".cpp", ".cc", ".cxx")),
    Language("CUDA", ".cu", ("cuda", "cu", *_CPP_LABELS)),
    Language("Rust", ".rs", ("rust", "rs")),
    Language("Go", ".go", ("go", "golang")),
    Language("Java", ".java", ("java",), _JAVA_BUILD, _JAVA_RUN),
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
    Language("text", ".txt", _PROSE_LABELS),
)
_BY_SUFFIX = {language.suffix: language for language in _KNOWN}
_MORE_LABELS = {
    **dict.fromkeys(("md", "markdown", "prompt"), _PROSE_LABELS),
    **dict.fromkeys(("sv", "svh", "v"), ("systemverilog", "verilog")),
    **dict.fromkeys(("wl", "wls", "m"), ("wolfram", "mathematica", "wl")),
}
"""Labels that models use, beside those that Pygments knows for a suffix."""
KNOWN_SUFFIXES = frozenset(_BY_SUFFIX)


@cache
def language_of(suffix: str) -> Language:
    """Returns the language of a file suffix. An unknown one is named after the suffix."""
    if known := _BY_SUFFIX.get(suffix):
        return known
    from pygments.lexers import get_all_lexers

    word = suffix.lstrip(".").lower()
    names = (
        name for _, names, files, _ in get_all_lexers(plugins=False) if f"*.{word}" in files for name in names
    )
    return Language(word, suffix, tuple(dict.fromkeys([word, *names, *_MORE_LABELS.get(word, ())])))
