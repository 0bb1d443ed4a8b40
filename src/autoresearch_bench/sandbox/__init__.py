"""Runs programs, evaluators and frameworks in confined processes.

Start with `Sandbox` in sandbox.py. stages.py lists the jobs of one evaluation, launcher.py starts the
confined processes, and `inside` is the code that runs in them.
"""

from autoresearch_bench.sandbox.dependencies import dependency_versions
from autoresearch_bench.sandbox.sandbox import Sandbox

__all__ = ["Sandbox", "dependency_versions"]
