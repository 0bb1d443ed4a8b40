"""What builds keep in the user's cache: a precompiled C++ header, and the files of an evaluator's build.

No program has a part in making either, and no job may write to the cache.
"""

import json
import platform
import re
import shutil
import tempfile
from base64 import b64decode
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from autoresearch_bench.core import BenchError, Evaluator, digest
from autoresearch_bench.runtime import TimeoutExpired, cache_folder, cache_lock, replace_file, run_process
from autoresearch_bench.sandbox.inside.results import EvaluatorResult

_HEADER = "bits/stdc++.h"
_TOOL_PATH = "/usr/local/bin:/usr/bin:/bin"
_PRECOMPILE_S = 300
# A macro or a pragma before the header could change its meaning, so only comments may come first.
_BEGINS_WITH_HEADER = re.compile(
    rb"(?:\s|//[^\n\\]*\n|/\*(?:[^*]|\*(?!/))*\*/)*#[ \t]*include[ \t]*<bits/stdc\+\+\.h>"
)
# The header is compiled outside the sandbox, so only with options that run nothing and name no file.
_OPTION = re.compile(r"-O[0-3s]?|-Ofast|-std=(c|gnu)\+\+\w+|-pthread|-fopenmp|-g|-D\w+(=\w+)?")
_NOT_FOR_HEADER = re.compile(r"-w|-Wall|-Wextra|-pipe|-static|-s|-o|-l\w+|\w[\w.]*")


def built_files(output: bytes) -> dict[str, bytes]:
    """Decodes the output of a `Build`."""
    return {name: b64decode(data) for name, data in json.loads(output).items()}


def evaluator_files(evaluator: Evaluator, build: Callable[[], bytes | EvaluatorResult]) -> dict[str, bytes]:
    """Returns what `evaluator_build` makes, from the cache or else from `build`."""
    # The nodes of a cluster may share a home folder, and differ in their systems.
    stored = cache_folder() / "evaluators" / f"{digest(evaluator.hash, platform.platform())}.json"
    with ExitStack() as stack:
        with suppress(OSError, ValueError):
            stack.enter_context(cache_lock(stored, "building the evaluator"))
            return built_files(stored.read_bytes())
        output = build()
        if isinstance(output, EvaluatorResult):
            raise BenchError(f"The evaluator's build `{evaluator.evaluator_build}` failed: {output.error}")
        with suppress(OSError, BenchError):
            replace_file(stored, [output.decode()])
        return built_files(output)


def precompiled_header(command: str, source: bytes) -> str | None:
    """Returns a folder for the include path that speeds up this build, if it is a plain call of g++."""
    tool, *words = command.split() or [""]
    is_plain = all(_OPTION.fullmatch(word) or _NOT_FOR_HEADER.fullmatch(word) for word in words)
    if not (tool == "g++" and is_plain and _BEGINS_WITH_HEADER.match(source)):
        return None
    with suppress(OSError, TimeoutExpired):
        compiler = Path(shutil.which(tool, path=_TOOL_PATH) or "/usr/bin/g++")
        options, status = [*filter(_OPTION.fullmatch, words)], compiler.stat()
        key = digest(str(compiler.resolve()), status.st_size, status.st_mtime_ns, options)
        folder = cache_folder() / "headers" / key
        if not folder.exists():
            with cache_lock(folder, f"precompiling {_HEADER}"):
                if not folder.exists():
                    _precompile([str(compiler), *options], folder)
        return str(folder) if folder.exists() else None
    return None


def _precompile(compiler: list[str], folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as temporary:
        header = Path(temporary, "include", _HEADER)
        header.parent.mkdir(parents=True)
        # g++ reads this one if it cannot use the precompiled one, as for a second #include.
        header.write_text(f"#include_next <{_HEADER}>\n")
        command = [*compiler, "-w", "-x", "c++-header", str(header), "-o", f"{header}.gch"]
        if run_process(command, timeout_s=_PRECOMPILE_S, env={"PATH": _TOOL_PATH}).returncode == 0:
            header.parents[1].rename(folder)
