"""Compares an evaluator's declared dependencies with what is installed."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from autoresearch_bench.core import BenchError, Evaluator

if TYPE_CHECKING:
    from packaging.requirements import Requirement


def dependency_versions(evaluator: Evaluator) -> dict[str, str]:
    """The installed version of each declared dependency. Those that are missing are left out."""
    return {wanted.name: version for wanted, version in _installed(evaluator) if version is not None}


def require_dependencies(evaluator: Evaluator) -> None:
    faults = {}
    for wanted, version in _installed(evaluator):
        if version is None:
            faults[wanted] = f"{wanted}, which is not installed"
        elif not wanted.specifier.contains(version, prereleases=True):
            faults[wanted] = f"{wanted}, but version {version} is installed"
    if faults:
        needs = ", and ".join(faults.values())
        raise BenchError(f"The evaluator needs {needs}. Run: {install_command(*map(str, faults))}")


def install_command(*requirements: str) -> str:
    return shlex.join([sys.executable, "-m", "pip", "install", *requirements])


def _installed(evaluator: Evaluator) -> Iterator[tuple[Requirement, str | None]]:
    # Imported here because they take longer than the rest of the package.
    from importlib import metadata

    from packaging.requirements import InvalidRequirement, Requirement

    for text in evaluator.dependencies:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            raise BenchError(
                f"The evaluator's dependency {text!r} is not a requirement. Write it like 'numpy>=2.0'."
            ) from None
        if wanted.marker is None or wanted.marker.evaluate():
            try:
                yield wanted, metadata.version(wanted.name)
            except metadata.PackageNotFoundError:
                yield wanted, None
