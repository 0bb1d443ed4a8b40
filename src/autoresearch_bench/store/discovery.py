"""Finds the runs under some folders, with the results of other tools, and names what cannot be read."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from autoresearch_bench.config import BudgetConfig, read_json
from autoresearch_bench.core import INITIAL, BenchError
from autoresearch_bench.store.archive import SWEEPS, is_bundle, unpacked
from autoresearch_bench.store.files import DAMAGE, describe_damage, load_record, to_json
from autoresearch_bench.store.importers.autoresearch_frameworks import (
    ImportedResult,
    assign_sweeps,
    parse_result,
)
from autoresearch_bench.store.importers.research_claw_bench import META, SCORE, read_workspace
from autoresearch_bench.store.journal.journal import JOURNAL, Journal
from autoresearch_bench.store.lock import is_being_run
from autoresearch_bench.store.manifest import MANIFEST, Manifest, read_manifest
from autoresearch_bench.store.migrations.chain import migrate_file
from autoresearch_bench.store.reading import Reader
from autoresearch_bench.store.results.result_file import MAX_RESULT_MB, RESULT
from autoresearch_bench.store.results.run_result import RunResult
from autoresearch_bench.store.stopping_rule import StoppingRule

_MANIFEST_KEYS = re.compile(rb'"(sweep_id|format_version)"')
_RESULT_KEYS = re.compile(rb'"(sampler_type|best_code|generated_code|prompt_messages)"')


@dataclass(frozen=True)
class UnstartedRun:
    """A run that its sweep plans and that never began."""

    path: Path
    sweep: str
    config: dict[str, Any]
    hashes: dict[str, str]
    sweep_id: str


@dataclass(frozen=True)
class Loaded:
    """What `load_runs` found."""

    runs: list[RunResult]
    faults: list[str] = field(default_factory=list)
    """One message for each file that could not be read."""
    unstarted: list[UnstartedRun] = field(default_factory=list)
    rules: dict[str, StoppingRule] = field(default_factory=dict)
    """The stopping rule of each sweep that has one, by the sweep's id."""
    unread: list[UnstartedRun] = field(default_factory=list)
    """The planned runs that are damaged, and all that the sweeps plan whose runs were named one by one."""


def load_runs(
    paths: Sequence[Path],
    direction_of: Callable[[str], bool | None],
    *,
    workspaces: bool = False,
    reader: Reader | None = None,
) -> Loaded:
    """Loads each run under these paths once, oldest sweep first.

    `direction_of` says whether the problem of an imported result is maximised. ResearchClawBench's
    `workspaces` have no trials, so they are passed over unless asked for. A caller that loads the same
    paths again keeps a `FollowingReader`.
    """
    reader = reader or Reader()
    finder = _Finder(cache(direction_of), workspaces, reader)
    for path in paths:
        if not path.exists():
            raise BenchError(f"{path} does not exist. Name a folder of runs, such as `outputs`.")
    for path in sorted(paths):
        finder.visit(unpacked(path), is_named=True)
    runs = [*finder.runs.values(), *assign_sweeps(finder.imported.values())]
    runs.sort(key=lambda run: (run.started_at, run.sweep_id, run.name, run.run_id))
    begun = {(run.sweep_id, run.name) for run in runs}
    absent = [run for key, run in sorted(finder.planned.items()) if key not in begun]
    unstarted = [run for run in absent if run.path.resolve() not in finder.unreadable]
    damaged = [run for run in absent if run.path.resolve() in finder.unreadable]
    return Loaded(
        runs=runs,
        faults=finder.faults,
        unstarted=unstarted,
        rules=finder.rules,
        unread=[*damaged, *_planned_beside(paths, reader)],
    )


def _planned_beside(paths: Sequence[Path], reader: Reader) -> list[UnstartedRun]:
    """Reads the plan of each sweep in which a path names one run."""
    folders = (path.parent if path.name in (JOURNAL, RESULT) else path for path in paths)
    finder = _Finder(lambda _: None, workspaces=False, reader=reader)
    for sweep in {folder.resolve().parent for folder in folders if (folder / JOURNAL).is_file()}:
        if (sweep / MANIFEST).is_file():
            finder.visit(sweep / MANIFEST)
    return list(finder.planned.values())


class _Finder:
    """Walks folders, and collects what `load_runs` returns."""

    def __init__(self, direction_of: Callable[[str], bool | None], workspaces: bool, reader: Reader) -> None:
        self.reader = reader
        self.workspaces = workspaces
        # A score without its metadata is a fault only for a caller that wants workspaces.
        self.workspace_files = (META, SCORE) if workspaces else (META,)
        self.direction_of = direction_of
        self.runs: dict[str, RunResult] = {}
        self.imported: dict[str, ImportedResult] = {}
        self.planned: dict[tuple[str, str], UnstartedRun] = {}
        self.rules: dict[str, StoppingRule] = {}
        self.faults: list[str] = []
        self.unreadable: set[Path] = set()
        self._visited: set[Path] = set()

    def visit(self, path: Path, *, is_named: bool = False) -> None:
        """Collects the runs at a path, or a fault. A file that `is_named` by the user must be a result."""
        try:
            if path.name in (JOURNAL, RESULT) and (path.parent / JOURNAL).is_file():
                path = path.parent
            if path.resolve() not in self._visited:
                self._visited.add(path.resolve())
                if path.is_dir():
                    self._folder(path)
                else:
                    self._file(path, is_named)
            return
        except BenchError as error:
            self.faults.append(str(error))
        except OSError as error:
            self.faults.append(f"Cannot read {path}: {error.strerror}.")
        except DAMAGE as error:
            self.faults.append(f"{path} is damaged ({describe_damage(error)}). Restore it.")
        self.unreadable.add((path.parent if path.name == RESULT else path).resolve())

    def _folder(self, folder: Path) -> None:
        if (folder / JOURNAL).is_file():
            try:
                # Asked first: a run that ends while its journal is read must not seem to have been killed.
                is_live = is_being_run(folder.resolve().parent)
                run = self.reader.run(folder)
                self._keep(replace(run, status="running") if is_live and run.ended_at is None else run)
            except BenchError:
                # Killed before its first lines were written, a run has not begun. Damage raises again here.
                if Journal(folder).launch is not None:
                    raise
        elif is_bundle(folder):
            self.visit(folder / SWEEPS)  # A problem's data may look like a result.
        elif any(child.name.lower() in self.workspace_files for child in folder.iterdir()):
            if self.workspaces:
                self._keep(read_workspace(folder))
        else:
            for child in sorted(folder.iterdir()):
                is_json = child.suffix.lower() == ".json" and child.is_file()
                if not child.name.startswith(".") and (is_json or child.is_dir()):
                    self.visit(child)

    def _file(self, path: Path, is_named: bool) -> None:
        match self.reader.file(path, partial(self._parse, is_named=is_named)):
            case Manifest() as manifest:
                if manifest.stopping_rule:
                    self.rules[manifest.sweep_id] = manifest.stopping_rule
                for run in manifest.runs:
                    folder = path.parent / run.name
                    planned = UnstartedRun(folder, manifest.name, run.config, run.hashes, manifest.sweep_id)
                    self.planned.setdefault((manifest.sweep_id, run.name), planned)
            case RunResult() as result:
                self._keep(result)
            case ImportedResult() as imported:
                self.imported.setdefault(imported.run.run_id, imported)

    def _parse(self, path: Path, is_named: bool) -> Manifest | RunResult | ImportedResult | None:
        if path.name == MANIFEST and _MANIFEST_KEYS.search(_head(path)):
            return read_manifest(path.parent)
        if not (is_named or _may_be_result(path)):
            return None
        fields = read_json(path, MAX_RESULT_MB)
        if not isinstance(fields, dict) or not ("sampler_type" in fields or "best_code" in fields):
            if is_named:
                raise BenchError(f"{path} is not the result of a run: it has no `sampler_type`.")
            return None
        if "format_version" in fields:
            return _from_result_file(fields, path)
        return parse_result(fields, path, self.direction_of)

    def _keep(self, run: RunResult) -> None:
        """Adds a run. Of two copies it keeps the one that went further, and then the one with a journal."""
        copies = [self.runs.get(run.run_id, run), run]
        self.runs[run.run_id] = max(
            copies, key=lambda copy: (len(copy.steps), copy.ended_at or 0, (copy.path / JOURNAL).is_file())
        )


def _may_be_result(path: Path) -> bool:
    """Guesses from its name and first bytes, so that large data is not parsed and a cut result is named."""
    has_the_name = path.name == RESULT or re.search(r"_seed-?\d+_\d{4}-", path.name)
    return bool(has_the_name or _RESULT_KEYS.search(_head(path)))


def _head(path: Path) -> bytes:
    """Reads the file's start without zero bytes, so that UTF-16 and UTF-32 spell keys as ASCII does."""
    with path.open("rb") as file:
        return file.read(2**16).replace(b"\0", b"")


def _from_result_file(fields: dict[str, Any], path: Path) -> RunResult:
    """Loads a run that has no journal from its `result.json`."""
    fields = migrate_file("result", fields, path)
    place = path.parent if path.name == RESULT else path
    run = load_record(RunResult, {**fields, "path": place, "programs": {}, "foreign": False})
    BudgetConfig(**run.config["budget"])
    if [step.step for step in run.steps] != list(range(len(run.steps))):
        raise ValueError("its steps do not count from 0, each once")
    figures = [(step.score, step.usd, step.cpu_s, step.metrics) for step in run.steps]
    # Raises for a NaN or an infinity anywhere in them.
    to_json([figures, run.initial_score, run.recheck, run.reference, run.config])
    code = {INITIAL: run.initial_program} | dict(enumerate(s["generated_code"] for s in fields["steps"]))
    return run.with_programs(lambda index: str(code[index] or ""))
