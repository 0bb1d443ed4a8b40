"""Runs candidates and evaluators in confined processes."""

from autoresearch_bench.sandbox.dependencies import dependency_versions
from autoresearch_bench.sandbox.sandbox import Sandbox

__all__ = ["Sandbox", "dependency_versions"]
