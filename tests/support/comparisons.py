"""Compares runs that a test has loaded or altered itself."""

from autoresearch_bench.analysis.compare.build import build_report
from autoresearch_bench.reports.compare.comparison import Comparison


def compare(loaded, **options):
    return Comparison(build_report(loaded, **options))
