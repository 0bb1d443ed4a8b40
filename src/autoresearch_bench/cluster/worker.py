"""The tasks that run in Ray's workers. Each worker keeps one sandbox, with a warm fork server."""

import pickle
import time
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import ray

import autoresearch_bench
from autoresearch_bench.core import BenchError, Evaluation, Evaluator, Limits, Lock, digest
from autoresearch_bench.runtime import LockedEnvironment
from autoresearch_bench.sandbox import Sandbox, dependency_versions

INLINE_BYTES = 90_000  # From 100 KB, Ray moves an argument to its object store.


class Workload(NamedTuple):
    """All that a worker needs to evaluate one problem's programs."""

    evaluator: bytes | ray.ObjectRef[Evaluator]
    """As `serialize` returns it. Not being an argument itself, it is not fetched for every task."""
    limits: Limits
    allow_unconfined: bool


@dataclass(frozen=True)
class Readiness:
    """A node's answer to the check: why it cannot evaluate the problem, or else what it has."""

    fault: str | None = None
    dependencies: dict[str, str] = field(default_factory=dict)
    missing_guards: dict[str, str] = field(default_factory=dict)


def package_version() -> str:
    """Returns the version with a hash of the scoring code, since installs from git share a version."""
    root = Path(autoresearch_bench.__file__).parent
    files = [*sorted(root.glob("core/*.py")), Path(__file__), *sorted(root.glob("sandbox/**/*.py"))]
    return f"{autoresearch_bench.__version__}+{digest([file.read_text('utf-8') for file in files])[:8]}"


def serialize(evaluator: Evaluator) -> bytes | ray.ObjectRef[Evaluator]:
    """Pickles an evaluator in the driver or, only if it is large, puts it in Ray's object store.

    When the driver's raylet shuts down, Ray tries to restore the driver's objects there, and ends the
    driver on failing. That leaves no time to say how to resume.
    """
    pickled = pickle.dumps(evaluator)
    return pickled if len(pickled) < INLINE_BYTES else ray.put(evaluator)


def has_environment(lock: Lock) -> bool:
    return LockedEnvironment(lock).is_installed


def build_environment(lock: Lock) -> str | None:
    """Builds a problem's own environment on this node, and returns why if that fails."""
    try:
        LockedEnvironment(lock).install()
    except BenchError as error:
        return str(error)
    return None


def check_readiness(workload: Workload) -> Readiness:
    """Checks that this node can evaluate the problem."""
    evaluator, sandbox = _deserialize(workload.evaluator), _sandbox(workload.allow_unconfined)
    try:
        sandbox.check(evaluator, workload.limits)
    except BenchError as error:
        return Readiness(fault=str(error))
    return Readiness(None, dependency_versions(evaluator), sandbox.missing_guards())


def evaluate_batch(
    workload: Workload, jobs: list[tuple[str, int]], within_s: float
) -> tuple[str, float, list[Evaluation]]:
    """Evaluates programs, each with its seed, until `within_s` has passed. The rest are left to the caller.

    Returns the node's id, the seconds taken and the evaluations.
    """
    evaluator, started = _deserialize(workload.evaluator), time.monotonic()
    evaluations = []
    for code, seed in jobs:
        evaluations.append(
            _sandbox(workload.allow_unconfined).evaluate(evaluator, workload.limits, code, seed)
        )
        if time.monotonic() - started > within_s:
            break
    return ray.get_runtime_context().get_node_id(), time.monotonic() - started, evaluations


def do_nothing() -> None:
    """The placeholder task that an autoscaler sees waiting."""


@cache
def _sandbox(allow_unconfined: bool) -> Sandbox:
    return Sandbox(allow_unconfined=allow_unconfined)


@cache
def _deserialize(stored: bytes | ray.ObjectRef[Evaluator]) -> Evaluator:
    evaluator: Evaluator = pickle.loads(stored) if isinstance(stored, bytes) else ray.get(stored)
    return evaluator
