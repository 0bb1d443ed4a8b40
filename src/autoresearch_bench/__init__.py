"""Fair, repeatable comparisons of LLM-driven program search strategies.

The names in `__all__`, with `samplers` and `trend`, are the public interface. The rest is private.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.records import Evaluation, Reply
from autoresearch_bench.core.trials import Candidate, Program, Proposal, Question, Trial
from autoresearch_bench.core.version import __version__ as __version__
from autoresearch_bench.samplers.base import Sampler

if TYPE_CHECKING:
    from autoresearch_bench.api import (
        build_sampler,
        check_sampler,
        compare_runs,
        evaluate_program,
        load_results,
        run_sweep,
    )

__all__ = [
    "BenchError",
    "Candidate",
    "Evaluation",
    "Program",
    "Proposal",
    "Question",
    "Reply",
    "Sampler",
    "Trial",
    "build_sampler",
    "check_sampler",
    "compare_runs",
    "evaluate_program",
    "load_results",
    "run_sweep",
]


def __getattr__(name: str) -> Any:
    # On demand, since every Ray worker imports this package and needs none of it.
    if name in __all__:
        return getattr(importlib.import_module("autoresearch_bench.api"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
