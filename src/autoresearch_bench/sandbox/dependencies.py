"""The packages that a problem's jobs have: those of its own environment, or else ours."""

import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from autoresearch_bench.core import BenchError, Evaluator
from autoresearch_bench.runtime import LockedEnvironment


def environment_folder(evaluator: Evaluator) -> str | None:
    """Returns the problem's own environment, if it has one. Raises BenchError unless that is installed."""
    if evaluator.lock:
        if not (environment := LockedEnvironment(evaluator.lock)).is_installed:
            raise _not_installed(str(environment))
        return str(environment.folder)
    if evaluator.requirements:
        raise _not_installed(" ".join(evaluator.requirements))
    return None


def dependency_versions(evaluator: Evaluator) -> dict[str, str]:
    """The version of each package of the problem's own environment, or else of each declared dependency."""
    if evaluator.lock:
        return LockedEnvironment(evaluator.lock).packages()
    return {wanted.name: version for wanted, version in _installed(evaluator) if version is not None}


def require_dependencies(evaluator: Evaluator) -> None:
    faults = []
    for wanted, version in _installed(evaluator):
        if version is None:
            faults.append(f"{wanted}, which is not installed")
        elif not wanted.specifier.contains(version, prereleases=True):
            faults.append(f"{wanted}, but version {version} is installed")
    if faults:
        raise BenchError(f"The evaluator needs {', and '.join(faults)}. {_how_to_add(evaluator)}")


def missing_module_advice(evaluator: Evaluator, error: str | None) -> str:
    """Says what to do if the error is about a missing module. An import's name need not be a package's."""
    if "No module named" not in (error or ""):
        return ""
    return (
        f"A package may be missing. {_how_to_add(evaluator)}\n"
        "If the module is one of the problem's files, check that it reaches the evaluator. A program can "
        "import only those under `candidate_files`. If it is installed in editable mode, grant its folder "
        "as `readable`."
    )


def _how_to_add(evaluator: Evaluator) -> str:
    if evaluator.lock:
        return "Add it to the problem's `requirements`. Its environment has only those."
    if name := evaluator.requirements_file:
        return (
            f"The folder's {name} installs nothing by itself. To build the problem's own environment from "
            f"it, set `requirements: {name}` in spec.yaml, or problem.requirements={name} "
            f"(`evaluate --requirements {name}`)."
        )
    return (
        "To give the problem its own environment, list all its packages under `requirements` in spec.yaml, "
        "or in problem.requirements (`evaluate --requirements`)."
    )


def _not_installed(packages: str) -> BenchError:
    return BenchError(f"The problem's own environment is not installed. Add --install to install {packages}.")


def _installed(evaluator: Evaluator) -> Iterator[tuple[Requirement, str | None]]:
    folder = environment_folder(evaluator)
    path = [str(each) for each in Path(folder).glob("lib/python*/site-packages")] if folder else sys.path
    for text in evaluator.dependencies:
        try:
            wanted = Requirement(text)
        except InvalidRequirement:
            raise BenchError(
                f"The evaluator's dependency {text!r} is not a requirement. Write it like 'numpy>=2.0'."
            ) from None
        if wanted.marker is None or wanted.marker.evaluate():
            found = metadata.distributions(name=wanted.name, path=path)
            yield wanted, next((package.version for package in found), None)
