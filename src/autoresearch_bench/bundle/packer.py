"""Writes a bundle: the journals, the configs, the problems' files and the user's methods."""

import hashlib
import itertools
import json
import logging
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import yaml

from autoresearch_bench.bundle.index import Index, PackedProblem
from autoresearch_bench.bundle.study import ProblemLoader, load_study
from autoresearch_bench.config import SamplerConfig
from autoresearch_bench.core import BenchError, Problem, counted, digest, grouped, sha256_of
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.problems import granted_hash
from autoresearch_bench.store import (
    INDEX,
    JOURNAL,
    MANIFEST,
    METHODS,
    PROBLEMS,
    SWEEPS,
    Redactor,
    RunResult,
    method_path,
    read_method,
    to_json,
)

logger = logging.getLogger(__name__)

_MAX_LISTED = 10
_TOP = "study"
"""The one folder in the archive, so that unpacking it scatters nothing."""


class Packer:
    """Packs a study. It reads and checks the study when it is made, before any file is written."""

    def __init__(self, paths: Sequence[Path], moved_problems: Sequence[Path]) -> None:
        loaded, loader = load_study(paths), ProblemLoader()
        self.runs = loaded.runs
        self._problems = {run.run_id: loader.original(run, moved_problems) for run in self.runs}
        self._planned = {run.path.parent.resolve() for run in loaded.unstarted}
        self._planned |= {run.path.resolve().parent for run in self.runs if run.sweep_id in loaded.rules}
        """The sweeps whose manifest the report reads: for runs that never began, or a stopping rule."""
        granted = {path for problem in self._problems.values() for path in problem.limits.readable}
        self._redactor = Redactor(granted)
        for run in self.runs:
            # A name that the first journal mentions may be explained only by the last one's settings.
            self._redactor.learn_env_keys(run.config, self._problems[run.run_id].limits.env)
            self._redactor.settings(run.config)
        for status, runs in grouped(self.runs, lambda run: run.status).items():
            if status != "finished":
                logger.warning(
                    f"Caution: {counted(len(runs), f'{status} run')}, such as {runs[0].name}. The bundle has "
                    "only the trials so far, and `compare` sets such runs aside."
                )
        self._hashes: dict[str, str] = {}
        self._remaining: dict[str, str] = {}
        """Each private name that could not be taken out, and the first file that has it."""

    def write(self, file: BinaryIO, *, allow_private: bool = False) -> None:
        """Raises `BenchError` if a private path or host cannot be taken out, unless that is allowed."""
        with zipfile.ZipFile(file, "w") as archive:
            for name, pieces in self._sweep_files():
                self._add(archive, name, pieces)
            by_problem = grouped(self.runs, self._scoring_key)
            problems = [self._add_problem(archive, runs) for runs in by_problem.values()]
            methods = self._add_methods(archive)
            index = Index(problems=problems, methods=methods, files=self._hashes).model_dump(mode="json")
            self._add(archive, INDEX, [self._redactor.without_keys(json.dumps(index, indent=1)).encode()])
        if remaining := [f"`{private}` remains in {name}" for private, name in self._remaining.items()]:
            listed = "; ".join(remaining[:_MAX_LISTED]) + ("; and more" if remaining[_MAX_LISTED:] else "")
            if not allow_private:
                raise BenchError(
                    f"{listed}. Programs, problems and binary files cannot be changed, so no bundle was "
                    "written. To publish these names, add --allow-private."
                )
            logger.warning(f"Caution: {listed}.")

    def _add_methods(self, archive: zipfile.ZipFile) -> dict[str, list[str]]:
        """Packs the code that the sweeps kept. Returns the runs of each folder."""
        methods: dict[str, list[str]] = {}
        by_code = grouped(
            self.runs, lambda run: method_path(run.path.resolve().parent, run.config["sampler"])
        )
        for path, runs in by_code.items():
            sampler, name = SamplerConfig(**runs[0].config["sampler"]), runs[0].sampler_type
            if granted := sampler.arguments.get("readable"):
                logger.warning(f"Left out: what `sampler.readable` grants to {name}, {', '.join(granted)}.")
            if not path.is_file():
                command = command_of(sampler)
                if (command.files or command.forks) if command else not sampler.is_built_in:
                    logger.warning(f"Left out: the code of {name}, of which {runs[0].sweep} has no copy.")
                continue
            folder = f"{METHODS}/{_safe(name)}-{sha256_of(path)[:8]}"
            if folder not in methods:
                entries: dict[str, None] = {}
                for member, data in read_method(path):
                    self._add(archive, f"{folder}/{member}", [self._without_private(data)])
                    entries[member.split("/")[0]] = None
                logger.warning(f"Packed as the code of {name}: {', '.join(entries)}.")
            methods.setdefault(folder, []).extend(run.run_id for run in runs)
        return methods

    def _without_private(self, data: bytes) -> bytes:
        if b"\0" in data:
            return data
        text: str = self._redactor.texts(data.decode(errors="surrogateescape"))
        return text.encode(errors="surrogateescape")

    def _scoring_key(self, run: RunResult) -> tuple[int, str]:
        """Identifies a run's problem. Runs that share a loaded problem may differ in data or test."""
        return id(self._problems[run.run_id]), digest(run.hashes.get("data"), run.test_parameters)

    def _sweep_files(self) -> Iterator[tuple[str, Iterable[bytes]]]:
        """Yields each sweep file's name and content, except `result.json`, which repeats the journal."""
        folders: dict[Path, str] = {}
        sweeps = [*(run.path.resolve().parent for run in self.runs), *sorted(self._planned)]
        for source in dict.fromkeys(sweeps):
            folders[source] = _unused_name(f"{SWEEPS}/{source.name}", folders.values())
            if source in self._planned:
                yield f"{folders[source]}/{MANIFEST}", [self._manifest(source)]
        for run in self.runs:
            folder = f"{folders[run.path.resolve().parent]}/{run.path.resolve().name}"
            config = json.loads(self._json(self._redactor.settings(run.config)))
            yield f"{folder}/config.yaml", [yaml.safe_dump(config, sort_keys=False).encode()]
            yield f"{folder}/{JOURNAL}", self._journal(run.path / JOURNAL)

    def _journal(self, path: Path) -> Iterator[bytes]:
        """Yields the redacted lines, each in its stored format. A torn last line is left out."""
        with path.open("rb") as file:
            records = (json.loads(line) for line in file if line.endswith(b"\n"))
            yield from map(self._json, map(self._redactor.line, records))

    def _manifest(self, sweep: Path) -> bytes:
        fields = json.loads((sweep / MANIFEST).read_bytes())
        runs = [{**run, "config": self._redactor.settings(run["config"])} for run in fields["runs"]]
        starts = {self._redactor.path(path): start for path, start in fields.get("starts", {}).items()}
        if rule := fields.get("stopping_rule"):
            rule["baseline"] = self._redactor.settings(rule["baseline"], "study.baseline")
        for lock in fields.get("locks", {}).values():
            lock["paths"] = []
        return self._json({**fields, "runs": runs, "starts": starts})

    def _json(self, value: object) -> bytes:
        return f"{self._redactor.without_keys(to_json(value))}\n".encode()

    def _add_problem(self, archive: zipfile.ZipFile, runs: list[RunResult]) -> PackedProblem:
        run, redactor = runs[0], self._redactor
        problem = self._problems[run.run_id]
        evaluator, files = problem.evaluator, self._files_to_pack(problem)
        folder = f"{PROBLEMS}/{_safe(run.problem)}-{digest(evaluator.hash, sorted(files))[:8]}"
        if not any(name.startswith(f"{folder}/") for name in self._hashes):
            entries = sorted({name.split("/")[0] for name in files})
            logger.warning(f"These files are packed unchanged, from {run.problem}: {', '.join(entries)}.")
            for name, data in files.items():
                self._add(archive, f"{folder}/{name}", [data])
        parameters = redactor.settings(dict(evaluator.parameters), "problem.parameters")
        lock = evaluator.lock and replace(evaluator.lock, paths=())
        definition = replace(
            problem,
            id=run.problem,
            description="",  # The prompts have it, and the journals the initial program and the cautions.
            initial_program="",
            cautions=(),
            evaluator=replace(evaluator, files={}, parameters=parameters, requirements=(), lock=lock),
            test_parameters=redactor.settings(run.test_parameters, "problem.test_parameters"),
            limits=replace(problem.limits, readable=tuple(map(redactor.path, problem.limits.readable))),
        )
        data_hash, run_ids = _granted_hash(problem, run), [each.run_id for each in runs]
        return PackedProblem(folder=folder, definition=definition, data_hash=data_hash, runs=run_ids)

    def _files_to_pack(self, problem: Problem) -> dict[str, bytes]:
        """Returns the evaluator's files. Refuses one that holds a key: redaction would change the hash."""
        files = dict(problem.evaluator.files)
        if with_keys := sorted(name for name, data in files.items() if self._redactor.holds_key(name, data)):
            raise BenchError(
                f"The file {with_keys[0]} of {problem.id} holds a key, and the evaluator's hash covers it, "
                "so the study cannot be packed. Pass keys to an evaluator with `env`, and name other "
                "private files in .autoresearchignore before the sweep."
            )
        return files

    def _add(self, archive: zipfile.ZipFile, name: str, pieces: Iterable[bytes]) -> None:
        member = zipfile.ZipInfo(f"{_TOP}/{name}")  # It has no date, so one study always gives one file.
        member.compress_type, member.external_attr = zipfile.ZIP_DEFLATED, 0o644 << 16
        hashed = hashlib.sha256()
        with archive.open(member, "w", force_zip64=True) as file:
            for piece in pieces:
                file.write(piece)
                hashed.update(piece)
                self._remaining = dict.fromkeys(self._redactor.traces_in(piece), name) | self._remaining
        self._hashes[name] = hashed.hexdigest()


def _granted_hash(problem: Problem, run: RunResult) -> str | None:
    """Returns the hash of the granted data, and warns that the bundle leaves that data out."""
    if not (granted := problem.limits.readable):
        return None
    data_hash = run.hashes.get("data") or granted_hash(granted)
    logger.warning(
        f"Left out: the data granted to {problem.id}, {', '.join(granted)} (hash {data_hash}). "
        "`verify` takes a copy with --data."
    )
    return data_hash


def _safe(name: str) -> str:
    return re.sub(r"[^\w-]+", "_", name)


def _unused_name(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}-{number}" for number in itertools.count(2))
    return next(each for each in itertools.chain([name], numbered) if each not in taken)
