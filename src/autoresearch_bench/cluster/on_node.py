"""What runs in Ray's workers. Each keeps one sandbox, and with it a warm fork server, for its life."""

from __future__ import annotations

import pickle
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import TypeAlias

import ray

import autoresearch_bench
from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.core.evaluators import Evaluator, Limits
from autoresearch_bench.core.hashing import digest
from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.sandbox import Sandbox, dependency_versions

Shipped: TypeAlias = "bytes | tuple[ray.ObjectRef[Evaluator]]"
"""A pickled evaluator, or a reference to one. The tuple keeps Ray from fetching it anew for every task."""

INLINE_BYTES = 90_000  # From 100 KB, Ray moves an argument to its object store.


@dataclass(frozen=True)
class Readiness:
    """A node's answer to the check: why it cannot evaluate the problem, or else what it has."""

    fault: str | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    missing_guards: dict[str, str] = field(default_factory=dict)


def package_version() -> str:
    """With a hash of the code that scores, since installs from git share a version number."""
    root = Path(autoresearch_bench.__file__).parent
    files = [*sorted(root.glob("core/*.py")), Path(__file__), *sorted(root.glob("sandbox/**/*.py"))]
    return f"{autoresearch_bench.__version__}+{digest([file.read_text('utf-8') for file in files])[:8]}"


def ship(evaluator: Evaluator) -> Shipped:
    """Called in the driver. Only a large evaluator goes through Ray's object store.

    When the driver's raylet shuts down, Ray tries to restore the driver's objects there, and ends the
    driver on failing. That leaves no time to say how to resume.
    """
    pickled = pickle.dumps(evaluator)
    return pickled if len(pickled) < INLINE_BYTES else (ray.put(evaluator),)


def check_readiness(shipped: Shipped, limits: Limits, allow_unconfined: bool) -> Readiness:
    evaluator, sandbox = _fetch(shipped), _sandbox(allow_unconfined)
    try:
        sandbox.check(evaluator, limits)
    except BenchError as error:
        return Readiness(fault=str(error))
    return Readiness(None, dependency_versions(evaluator), sandbox.missing_guards())


def evaluate_batch(
    shipped: Shipped, limits: Limits, allow_unconfined: bool, jobs: list[tuple[str, int]], within_s: float
) -> tuple[str, float, list[Evaluation]]:
    """The node, the time taken and the first jobs' evaluations. A slow job sends those behind it back."""
    evaluator, started = _fetch(shipped), time.monotonic()
    evaluations = []
    for code, seed in jobs:
        evaluations.append(_sandbox(allow_unconfined).evaluate(evaluator, limits, code, seed))
        if time.monotonic() - started > within_s:
            break
    return ray.get_runtime_context().get_node_id(), time.monotonic() - started, evaluations


def do_nothing() -> None:
    """The body of a task that is only there to be seen waiting."""


@cache
def _sandbox(allow_unconfined: bool) -> Sandbox:
    return Sandbox(allow_unconfined=allow_unconfined)


@cache
def _fetch(shipped: Shipped) -> Evaluator:
    evaluator: Evaluator = pickle.loads(shipped) if isinstance(shipped, bytes) else ray.get(shipped[0])
    return evaluator
