"""Runs together with the problems that scored them: what `bundle` packs and `verify` checks."""

from collections.abc import Sequence
from pathlib import Path

from autoresearch_bench.config import EvaluationConfig, ProblemConfig
from autoresearch_bench.core import BenchError, Problem
from autoresearch_bench.problems import load_problem, locked, problem_hashes, with_lock
from autoresearch_bench.store import JOURNAL, MANIFEST, Loaded, RunResult, load_runs, read_manifest
from autoresearch_bench.store.migrations import matches_stored_hash


def load_study(paths: Sequence[Path]) -> Loaded:
    """Loads all runs under the paths, and refuses if one is unreadable: that would change the report."""
    loaded = load_runs(paths, lambda _: True)
    if loaded.faults:
        raise BenchError("\n".join(loaded.faults))
    if not loaded.runs:
        raise BenchError(f"Found no run under {', '.join(map(str, paths))}.")
    for run in loaded.runs:
        if not (run.path / JOURNAL).is_file():
            raise BenchError(
                f"{run.path} has no {JOURNAL}. Name only the folders of sweeps that have theirs."
            )
    return loaded


def _with_stored_lock(problem: Problem, run: RunResult) -> Problem:
    """Gives a problem with requirements the lock that the run had, from its sweep or this machine's cache."""
    sweep = run.path.resolve().parent
    if problem.evaluator.requirements and (sweep / MANIFEST).is_file():
        for lock in read_manifest(sweep).locks.values():
            if (candidate := with_lock(problem, lock)).evaluator.hash == run.hashes["evaluator"]:
                return candidate
    return locked(problem, may_resolve=False)


class ProblemLoader:
    """Loads problems under the settings of runs, each once."""

    def __init__(self) -> None:
        self._loaded: dict[tuple[str, str], Problem] = {}
        self._locked: dict[tuple[int, str], Problem] = {}

    def in_folder(self, run: RunResult, folder: Path, **changes: object) -> Problem:
        """Loads the problem that the run would have had with that `problem.path`."""
        # A variant of the prompt plays no part in a score, and this folder may lack it.
        return self._with_settings(run, id=None, path=str(folder), initial_prompt=None, **changes)

    def original(self, run: RunResult, elsewhere: Sequence[Path] = ()) -> Problem:
        """Finds the problem with the run's hashes, where the run had it or in one of `elsewhere`."""
        faults = []
        for folder in (None, *elsewhere):
            try:
                problem = self.in_folder(run, folder) if folder else self._with_settings(run)
            except BenchError as error:
                faults.append(str(error))
                continue
            key = id(problem), run.hashes["evaluator"]
            if key not in self._locked:
                self._locked[key] = _with_stored_lock(problem, run)
            problem = self._locked[key]
            hashes = problem_hashes(problem)
            if matches_stored_hash(run.hashes["evaluator"], problem, run.package_versions[0]):
                del hashes["evaluator"]
            changed = [name for name, now in hashes.items() if run.hashes.get(name) != now]
            if not changed:
                return problem
            place = folder or run.config["problem"]["path"] or "this release"
            faults.append(f"In {place}, its {changed[0]} differs from the one that scored the run.")
        raise BenchError(
            f"Cannot find the problem {run.problem} as {run.name} had it. {' '.join(faults)} "
            "Restore its folder, or name a copy of it with --problem DIR."
        )

    def _with_settings(self, run: RunResult, **changes: object) -> Problem:
        settings = {**run.config["problem"], "isolation": run.isolation, **changes}
        # A variant may be missing from a copy of the folder. A file may be the only program that it has.
        if not Path(settings["path"] or "", settings["initial_program"] or "").expanduser().is_file():
            settings["initial_program"] = None
        config, evaluation = ProblemConfig(**settings), EvaluationConfig(**run.config["evaluation"])
        if (key := (config.model_dump_json(), evaluation.model_dump_json())) not in self._loaded:
            self._loaded[key] = load_problem(config, evaluation, strict=False)
        return self._loaded[key]
