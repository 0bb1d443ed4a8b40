"""What compilers and interpreters need in the sandbox, and the check that a node has them."""

import re
import shlex
from pathlib import Path

from autoresearch_bench.core import PROGRAM_STEM, BenchError

# GNU ld writes its output and then makes it executable with chmod, which does nothing in the sandbox (see
# seccomp.py). Compilers find this wrapper first. A copy is made with the mode of its original, so it copies
# itself and fills the copy with what was linked. It has no rights that its caller lacks.
_LINKER = """#!/bin/sh
PATH=${PATH##*"${0%/*}":} ld "$@" || exit
output=a.out previous=
for argument; do
    [ "$previous" = -o ] && output=$argument
    previous=$argument
done
if [ -f "$output" ] && [ ! -x "$output" ]; then
    cp "$0" "$output.$$" && cat "$output" > "$output.$$" && mv "$output.$$" "$output"
fi
"""
_JAVA_FILE = f"{PROGRAM_STEM}.java"
_PUBLIC_CLASS = re.compile(rf"^public (?:final )?class (?!{PROGRAM_STEM}\b)(\w+)", re.MULTILINE)
_COMPILES_JAVA = re.compile(rf"(\bjavac [^;&|]*){re.escape(_JAVA_FILE)}")
_OPERATOR = re.compile(r"(&&|\|\||[;|(\n])\n*")
# After these, a line's first word need not be a tool, or the command looks in places of its own.
_END_OF_READING = re.compile(r"<<|case|PATH=.*")
_TOOL = re.compile(r"[\w+-][\w.+-]*|/[^$`*]+")
_BEFORE_A_TOOL = re.compile(r"\w+=.*|exec|env")


def install_wrappers(folder: Path) -> None:
    folder.mkdir()
    (folder / "ld").write_text(_LINKER)
    (folder / "ld").chmod(0o700)


def for_program(command: str, code: str) -> str:
    """Adapts a command to a Java program's public class, which javac wants in a file of the same name."""
    if not ("java" in command and (public := _PUBLIC_CLASS.search(code))):
        return command
    name = public[1]
    if _COMPILES_JAVA.search(command):
        return f"cp {_JAVA_FILE} {name}.java && " + _COMPILES_JAVA.sub(rf"\g<1>{name}.java", command)
    return command if re.search(r"\bclass Main\b", code) else re.sub(r"(?<= )Main$", name, command)


def tools_of(command: str) -> list[str]:
    """Lists the installed tools that a shell command starts, as far as its text shows them."""
    lexer = shlex.shlex(command.replace("\\\n", ""), posix=True, punctuation_chars="();<>|&\n")
    lexer.whitespace = " \t"  # A line's end starts a new command, as `;` does.
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError as error:
        raise BenchError(f"The problem's command `{command}` cannot be read: {error}.") from None
    tools, at_start = [], True
    for word in words:
        if _END_OF_READING.fullmatch(word):
            break
        if at_start and _BEFORE_A_TOOL.fullmatch(word):
            continue
        if at_start and _TOOL.fullmatch(word):
            tools.append(word)
        at_start = bool(_OPERATOR.fullmatch(word))
    return tools


def probe_for(tool: str) -> str:
    """A command that fails unless the sandbox finds the tool and may read it."""
    return f'found=$(command -v -- {shlex.quote(tool)}) && case $found in /*) : < "$found";; esac'


def missing(tool: str, command: str) -> BenchError:
    return BenchError(
        f"The problem needs `{tool}` for `{command}`, and the sandbox does not find it. Install it. If it "
        "lies outside /usr/bin and /usr/local/bin, grant its folders under `readable` and PATH under `env`."
    )
