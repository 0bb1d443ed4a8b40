"""Checks and compiles an evaluator's files once, so that no fork has to."""

import ast
import marshal
import re
import warnings
from typing import NamedTuple

from autoresearch_bench.core import BenchError, Evaluator
from autoresearch_bench.sandbox.workspace import stays_inside

# Slow imports and the source that needs them. A server that loads one loads those before it too.
_HEAVY_MODULES = {
    "numpy.random": re.compile(r"(np|numpy)(\.| import .{0,200}\b)random"),
    "scipy.optimize": re.compile("scipy"),
    "scipy.signal": re.compile(r"scipy(\.| import .{0,200}\b)(signal|stats|integrate|interpolate|ndimage)"),
}


class Sources(NamedTuple):
    evaluator: bytes
    harness: bytes | None
    evaluator_preload: tuple[str, ...]
    harness_preload: tuple[str, ...]
    scores_time: bool
    """Whether the evaluator asks for the `seconds` that the program took on an input."""


def preload_for(source: str) -> tuple[str, ...]:
    """Returns the slow imports that the source needs. Each slows every fork, so each has its own server."""
    needed = [count for count, mention in enumerate(_HEAVY_MODULES.values(), 1) if mention.search(source)]
    return tuple(_HEAVY_MODULES)[: max(needed, default=0)]


def compile_sources(evaluator: Evaluator) -> Sources:
    for name in evaluator.files:
        if not stays_inside(name):
            raise BenchError(f"The problem's file {name!r} must have a relative path inside its folder.")
    harness, files = evaluator.harness, evaluator.files
    code = [files[name] for name in sorted(files) if name.endswith(".py") and "initial_" not in name]
    beside = (files[name] for name in (harness, *evaluator.candidate_files) if name and name.endswith(".py"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return Sources(
            evaluator=_compile(evaluator, evaluator.file),
            harness=_compile(evaluator, harness) if harness else None,
            evaluator_preload=preload_for(b"\n".join(code).decode("latin-1")),
            harness_preload=preload_for(b"\n".join(beside).decode("latin-1")),
            scores_time=bool(
                evaluator.instances and any(_takes_seconds(c, evaluator.entrypoint) for c in code)
            ),
        )


def _takes_seconds(source: bytes, function_name: str) -> bool:
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):  # A broken helper matters only if it is imported.
        return False
    return any(
        argument.arg == "seconds"
        for node in tree.body
        if isinstance(node, ast.FunctionDef) and node.name == function_name
        for argument in (*node.args.args, *node.args.kwonlyargs)
    )


def _compile(evaluator: Evaluator, name: str) -> bytes:
    if name not in evaluator.files:
        raise BenchError(f"The problem has no {name}. Add it to the problem's folder.")
    try:
        return marshal.dumps(compile(evaluator.files[name], name, "exec", dont_inherit=True, optimize=0))
    except (SyntaxError, ValueError) as error:
        raise BenchError(
            f"The problem's {name} cannot be imported: {type(error).__name__}: {error}"
        ) from None
