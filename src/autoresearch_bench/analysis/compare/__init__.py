"""Compares stored runs at equal spend. docs/comparing.md explains every figure."""

from autoresearch_bench.reports.compare.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
