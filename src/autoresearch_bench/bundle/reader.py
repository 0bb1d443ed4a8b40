"""Opens what `verify` is given, and finds the problem under which each run is to be scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from autoresearch_bench.bundle.index import Bundle
from autoresearch_bench.bundle.study import ProblemLoader, load_study
from autoresearch_bench.config import ProblemConfig, normal_name
from autoresearch_bench.core import BenchError, Problem
from autoresearch_bench.problems import granted_hash, load_problem, read_evaluator_files
from autoresearch_bench.store import INDEX, RunResult, unpacked
from autoresearch_bench.store.migrations import matches_stored_hash


class OpenStudy:
    """A bundle, packed or not, or else a folder of runs whose problems are still in their places.

    A bundle is a stranger's file, so no path is granted on its word: only those of `data` are.
    """

    def __init__(self, path: Path, data: Sequence[Path]) -> None:
        self._path, self._loader = path, ProblemLoader()
        self._data = {copy.absolute().name: str(copy.absolute()) for copy in data}
        self._changed_data: dict[str, None] = {}
        if absent := [copy for copy in data if not copy.exists()]:
            raise BenchError(f"--data {absent[0]} does not exist.")
        folder = unpacked(path)
        # Unpacking adds a folder or two above it, depending on the tool.
        indexes = [found for depth in range(3) for found in folder.glob("*/" * depth + INDEX)]
        if len(indexes) > 1:
            raise BenchError(f"{path} holds {len(indexes)} bundles. Name one, such as {indexes[0].parent}.")
        if not indexes and folder != path:
            raise BenchError(f"{path} is not a bundle: it has no {INDEX}.")
        self._bundle = Bundle(indexes[0].parent) if indexes else None

    @property
    def file_count(self) -> int:
        """The number of files that have a hash."""
        return len(self._bundle.index.files) if self._bundle else 0

    def changed_files(self) -> list[str]:
        """Lists the files that differ from their hashes, with granted data that has been checked so far."""
        return [*(self._bundle.changed_files() if self._bundle else ()), *self._changed_data]

    def runs(self, other: Path | None) -> list[RunResult]:
        """Loads the study's runs, or only those that the problem in the folder `other` is meant for."""
        runs = load_study([self._bundle.sweeps if self._bundle else self._path]).runs
        if other is None:
            return runs
        if self._bundle and (source := self._bundle.source_of(other)):
            return [run for run in runs if self._bundle.original(run).folder == source]
        name = _plain_id(load_problem(ProblemConfig(path=str(other))).id)
        known = {run.problem for run in runs}
        if chosen := [run for run in runs if len(known) == 1 or _plain_id(run.problem) == name]:
            return chosen
        raise BenchError(
            f"The study has the problems {', '.join(sorted(known))}, and {other} is called `{name}`. "
            "Set `name` in its spec.yaml to the one that it is to score."
        )

    def original_problem(self, run: RunResult) -> Problem:
        """Returns the problem that scored the run. Raises `BenchError` if its files or data differ."""
        packed = self._bundle.original(run) if self._bundle else None
        problem = packed.definition if packed else self._loader.original(run)
        granted, expected = problem.limits.readable, packed.data_hash if packed else run.hashes.get("data")
        if not matches_stored_hash(run.hashes["evaluator"], problem, run.package_versions[0]):
            raise BenchError(f"The files of {run.problem} are not those that scored the run.")
        copies = self._copies(granted)
        if self._bundle and (missing := [PurePath(path).name for path in granted if path not in copies]):
            raise BenchError(
                f"{run.problem} reads data that the bundle leaves out (hash {expected}). "
                f"Give a copy with {' '.join(f'--data PATH/{name}' for name in missing)}."
            )
        readable = [copies.get(path, path) for path in granted]
        if expected and (found := granted_hash(readable)) != expected:
            fault = f"{', '.join(readable)} has the hash {found}, and the run's data had {expected}."
            self._changed_data[fault] = None
            raise BenchError(fault)
        # The folder's test may have been edited since, which changes none of the hashes checked so far.
        return _with_data(replace(problem, test_parameters=run.test_parameters), readable, copies)

    def other_problem(self, run: RunResult, folder: Path) -> Problem:
        """Loads the problem in `folder`, under the settings that the run had."""
        if not self._bundle:
            problem = self._loader.in_folder(run, folder)
            copies = self._copies(problem.limits.readable)
            return _with_data(problem, [copies.get(path, path) for path in problem.limits.readable], copies)
        if self._bundle.source_of(folder):  # It has only files. The rest of the problem is in the index.
            return _with_files_of(self.original_problem(run), folder)
        # Nor is anything installed in your own problem's place on a bundle's word.
        problem = self._loader.in_folder(run, folder, readable=(), requirements=None)
        copies = self._copies(self._bundle.original(run).definition.limits.readable)
        return _with_data(problem, [*problem.limits.readable, *self._data.values()], copies)

    def _copies(self, granted: Sequence[str]) -> dict[str, str]:
        """Maps each granted path to the user's copy of the same name, if there is one."""
        return {path: self._data[name] for path in granted if (name := PurePath(path).name) in self._data}


def _plain_id(problem_id: str) -> str:
    """Normalises a problem's id. A copy of a built-in problem's folder is called `folder/NAME`."""
    return str(normal_name(problem_id.removeprefix("folder/")))


def _with_files_of(problem: Problem, copy: Path) -> Problem:
    """Takes the evaluator's files from a copy of them, even those that a folder would withhold by default."""
    kept = {name: (copy / name).read_bytes() for name in problem.evaluator.files if (copy / name).is_file()}
    return replace(problem, evaluator=replace(problem.evaluator, files=read_evaluator_files(copy) | kept))


def _with_data(problem: Problem, readable: Sequence[str], copies: Mapping[str, str]) -> Problem:
    return replace(
        problem,
        evaluator=replace(problem.evaluator, parameters=_redirect(problem.evaluator.parameters, copies)),
        test_parameters=_redirect(problem.test_parameters, copies),
        limits=replace(problem.limits, readable=tuple(readable)),
    )


def _redirect(value: Any, copies: Mapping[str, str]) -> Any:
    """Rewrites the parameters that point into granted data, so that they point into its copy."""
    if isinstance(value, Mapping):
        return {key: _redirect(item, copies) for key, item in value.items()}
    if isinstance(value, list):
        return [_redirect(item, copies) for item in value]
    for path, copy in copies.items():
        if isinstance(value, str) and PurePath(value).is_relative_to(path):
            return copy + value.removeprefix(path)
    return value
