"""A sweep's folder: its name, its lock and its manifest."""

import itertools
import os
import shutil
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoresearch_bench.cluster import is_in_job_folder
from autoresearch_bench.config import SamplerConfig
from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.engine import RunSpec
from autoresearch_bench.frameworks import command_of
from autoresearch_bench.runtime import TimeoutExpired, run_process
from autoresearch_bench.samplers import sampler_files
from autoresearch_bench.store import (
    LOCK,
    MANIFEST,
    METHOD_FILES,
    Header,
    Manifest,
    PlannedRun,
    method_path,
    read_manifest,
    take_lock,
    write_manifest,
    write_method,
)
from autoresearch_bench.sweep.plan.planner import Plan


class SweepFolder:
    """Makes or opens the folder, and locks it until `release`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._commit = _git_commit()
        try:
            self.path = _make_folder(Path(plan.shared.output_dir), plan.shared.sweep_name)
            self._lock = os.open(self.path / LOCK, os.O_RDWR | os.O_CREAT, 0o666)
        except OSError as error:
            raise BenchError(
                f"Cannot write in {plan.shared.output_dir}: {error.strerror}. "
                "Set output_dir to a folder that you can write."
            ) from error
        try:
            take_lock(self._lock, self.path)
            self.is_new = not (self.path / MANIFEST).exists()
            if self.is_new:
                self.manifest = replace(plan.manifest, name=self.path.name)
                self.save()
            else:
                self.manifest = self._grown(read_manifest(self.path))
        except BaseException:
            self.release()
            raise

    def _grown(self, stored: Manifest) -> Manifest:
        """Adds what the plan has added to the stored manifest, which was read again under the lock."""
        if not {run.name for run in stored.runs} <= {spec.name for spec in self._plan.runs}:
            raise BenchError(f"Another launch has just changed the runs of {self.path}. Launch again.")
        planned = self._plan.manifest
        return replace(
            stored, starts=planned.starts, locks=planned.locks, stopping_rule=planned.stopping_rule
        )

    def save(self) -> None:
        """Stores this launch's settings, so that a plain `resume` goes on with its budget and address."""
        current = self._plan.current_hashes
        runs = [
            PlannedRun(
                spec.name, spec.config.stored(), spec.hashes, current.get(spec.name, spec.hashes), spec.swept
            )
            for spec in self._plan.runs
        ]
        self._keep_methods(runs)
        write_manifest(self.path, replace(self.manifest, runs=runs))

    def _keep_methods(self, runs: list[PlannedRun]) -> None:
        """Copies the user's code, which may be edited or gone by the time that the sweep is bundled."""
        paths = (method_path(self.path, run.config["sampler"]) for run in runs)
        for path, spec in dict(zip(paths, self._plan.runs, strict=True)).items():
            if not path.exists() and (files := _method_files(spec.config.sampler)):
                write_method(path, files, spec.config.secrets(spec.problem.limits.env))

    def run_id(self, spec: RunSpec) -> str:
        return digest(self.manifest.sweep_id, spec.name)

    def header(self, spec: RunSpec) -> Header:
        problem = spec.problem
        return Header(
            run_id=self.run_id(spec),
            name=spec.name,
            sweep=self.manifest.name,
            sweep_id=self.manifest.sweep_id,
            sweep_started_at=self.manifest.started_at,
            swept=spec.swept,
            problem=problem.id,
            parameters=dict(problem.evaluator.parameters),
            maximize=problem.maximize,
            reference=problem.reference,
            cautions=list(problem.cautions),
            initial_program=problem.initial_program,
            suffix=problem.evaluator.saved_suffix,
            isolation=problem.evaluator.isolation,
            template=spec.template,
            hashes=spec.hashes,
            git_commit=self._commit,
            package_version=self.manifest.package_version,
            start=spec.start,
            test_parameters=None if problem.test_parameters is None else dict(problem.test_parameters),
        )

    def discard_if_unused(self) -> None:
        """Removes a new sweep's folder if no run has begun in it."""
        ours = {self.path / LOCK, self.path / MANIFEST, *self.path.glob(METHOD_FILES)}
        if self.is_new and {*self.path.iterdir()} <= ours:
            shutil.rmtree(self.path, ignore_errors=True)

    def release(self) -> None:
        os.close(self._lock)


def _method_files(sampler: SamplerConfig) -> dict[str, bytes]:
    if (command := command_of(sampler)) is None:
        return sampler_files(sampler)
    return {name: data for name, (data, _) in command.read_files().items()} | command.source_files()


def _make_folder(output_dir: Path, name: str | None) -> Path:
    if is_in_job_folder(output_dir):
        raise BenchError(
            f"Ray deletes {output_dir} when this job ends, and the results with it. "
            "Set output_dir to an absolute path on a disk that lasts."
        )
    output_dir.mkdir(parents=True, exist_ok=True)
    if name:
        (output_dir / name).mkdir(exist_ok=True)
        return output_dir / name
    stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
    for attempt in itertools.count(1):
        path = output_dir / (stamp if attempt == 1 else f"{stamp}_{attempt}")
        with suppress(FileExistsError):
            path.mkdir()
            break
    return path


def _git_commit() -> str | None:
    """Returns the commit of the working folder, where the user's prompts and samplers live."""
    with suppress(OSError, TimeoutExpired):
        found = run_process(["git", "rev-parse", "HEAD"], timeout_s=5)
        return None if found.returncode else found.stdout.strip()
    return None
