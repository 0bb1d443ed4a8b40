"""Problems: built in, from autoresearch-problems, or from a user's folder."""

from autoresearch_bench.problems.catalog import known_direction, load_problem, problem_ids
from autoresearch_bench.problems.library import library_ids
from autoresearch_bench.problems.source import read_program

__all__ = ["known_direction", "library_ids", "load_problem", "problem_ids", "read_program"]
