"""A problem's identity: which files of its folder reach the evaluator, and the hashes that a run records.

Every file that reaches the evaluator is hashed. So a file either counts in the hash or cannot change a score.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Collection
from fnmatch import fnmatchcase
from pathlib import Path

from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.problem import Problem
from autoresearch_bench.problems.tree import matches

WITHHELD = (
    "spec.y*ml initial_program.py initial_programs initial_prompt.md initial_prompts best_program* "
    "prompts templates docs outputs README* AGENT.md AGENTS.md CLAUDE.md LICENSE* requirements*.txt "
    "*.ipynb *.bak *.log slurm-*.out nohup.out"
)
"""Entries at the top of a folder that do not reach the evaluator, unless it imports or opens them."""


def reaches_evaluator(entry: Path, withheld: str, references: Collection[str]) -> bool:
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


def problem_hashes(problem: Problem) -> dict[str, str]:
    """Returns those of a run's hashes that say how it is scored."""
    limits = problem.limits
    allowance = map(float, (limits.timeout_s, limits.evaluator_timeout_s, limits.cpus, limits.gpus))
    return {
        "evaluator": problem.evaluator.hash,
        "spec": digest(problem.evaluator.parameters, problem.maximize, *allowance),
    }
