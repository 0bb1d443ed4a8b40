"""Loads problems: built in, from autoresearch-problems, or from a user's folder.

Start at `catalog.load_problem`. A reader in `formats/` turns a folder into a `ProblemDefinition`, the run's
settings turn that into a `Problem`, and `checks` refuses settings that would have no effect. `files` says
which files reach the evaluator, and `identity` has the hashes that a run records.
"""

from autoresearch_bench.problems.catalog import known_direction, load_problem, problem_ids
from autoresearch_bench.problems.definition import ProblemDefinition, ProblemReader
from autoresearch_bench.problems.files import read_evaluator_files
from autoresearch_bench.problems.library import library_ids
from autoresearch_bench.problems.source import read_program
from autoresearch_bench.problems.spec import Spec

__all__ = [
    "ProblemDefinition",
    "ProblemReader",
    "Spec",
    "known_direction",
    "library_ids",
    "load_problem",
    "problem_ids",
    "read_evaluator_files",
    "read_program",
]
