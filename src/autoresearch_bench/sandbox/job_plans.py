"""Plans the jobs that one task needs: the fork server, the limits and the files of each."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core import BenchError, Evaluator, Limits
from autoresearch_bench.sandbox import interaction, pairing
from autoresearch_bench.sandbox.compilation import Sources, preload_for
from autoresearch_bench.sandbox.forkserver import ForkServer, JobLimits
from autoresearch_bench.sandbox.inside import apart
from autoresearch_bench.sandbox.inside.jobs import (
    Build,
    Interact,
    Job,
    RunProgram,
    ScoreSpeedUp,
    ServeProgram,
    Task,
    calls_program,
    program_of,
)
from autoresearch_bench.sandbox.inside.protocol import WRAPPERS, Profile
from autoresearch_bench.sandbox.pairing import EndedJob, PlannedJob
from autoresearch_bench.sandbox.program_folder import named_by_commands
from autoresearch_bench.sandbox.stages import caller_files, caller_seed, program_files

_STAND_INS = tuple(f"{apart.__name__}.{name}" for name in ("stand_ins", "spawner", "timed_calls"))
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class JobPlan(NamedTuple):
    first: PlannedJob
    """The job whose time limit counts."""
    run: Callable[[str], EndedJob]
    """Runs the jobs once, and keeps the named file of the program's scratch folder."""


@dataclass(frozen=True)
class JobPlanner:
    """Plans a task as one job, or as two where an interactor or an evaluator talks to the program."""

    evaluator: Evaluator
    built_evaluator: Evaluator
    """The same with the files that its own build makes, if the task is the evaluator's."""
    sources: Sources
    limits: Limits
    environment: str | None
    server_for: Callable[[Profile, Mapping[str, bytes]], ForkServer]
    """Provides the server of a profile, which links these fixed files into each job's folder."""

    def plan(self, task: Task, seed: int, files: Mapping[str, bytes], in_place: list[str] | None) -> JobPlan:
        """`in_place` names the changes to arguments that are copied back. None only watches for them."""
        if isinstance(task, Interact):
            return self._with_interactor(task, seed, files)
        if self._is_apart(task):
            return self._apart(task, seed, files, in_place)
        job = self._job(self._profile(self._preload(task, program_of(task))), task, seed, files)
        return JobPlan(job, job.run)

    def _with_interactor(self, task: Interact, seed: int, files: Mapping[str, bytes]) -> JobPlan:
        program = self._job(self._profile(()), task.program, seed, files)
        interactor = self._job(self._caller_profile(task), task, caller_seed(seed), {})
        return JobPlan(program, partial(interaction.run_interaction, interactor, program))

    def _apart(
        self, task: Task, seed: int, files: Mapping[str, bytes], in_place: list[str] | None
    ) -> JobPlan:
        if isinstance(task, ScoreSpeedUp):
            task = replace(task, timeout_s=self.limits.timeout_s)
        caller = self._job(self._caller_profile(task), task, caller_seed(seed), files)
        caller = pairing.with_stand_in(caller, self.evaluator, caller_files(self.evaluator), in_place)
        code = program_of(task) or ""
        program = self._job(self._profile(self._preload(task, code)), ServeProgram(code), seed, files)
        # The evaluator's job has the time limit, and the program's ends with it.
        longest = JobLimits(2 * (caller.limits.timeout_s + caller.limits.crossing_s), self.limits.memory_mb)
        program = program._replace(limits=longest)
        return JobPlan(caller, partial(pairing.run_pair, caller, program))

    def _job(self, profile: Profile, task: Task, seed: int, files: Mapping[str, bytes]) -> PlannedJob:
        evaluator, fixed = self.evaluator, _linked_files(self.evaluator)
        profile = profile._replace(fixed=f"{evaluator.hash} {evaluator.isolation}" if fixed else "")
        server = self.server_for(profile, fixed)
        folder = server.unpack(self.built_evaluator) if task.role == "evaluator" else server.scratch
        env, token = _granted_variables(self.limits, server.root), os.urandom(16).hex().encode()
        job = Job(task, seed, str(folder), env, token, self._is_apart(task))
        return PlannedJob(server, job, files, self._limits_of(task))

    def _limits_of(self, task: Task) -> JobLimits:
        limits = self.limits
        # A tight limit is meant for candidates, and must not starve their evaluator or their compiler.
        ample_mb = max(limits.memory_mb, Limits.memory_mb)
        if isinstance(task, Interact):
            return JobLimits(_program_limits(limits).timeout_s + limits.evaluator_timeout_s, ample_mb)
        if self._is_apart(task):
            own_s = limits.evaluator_timeout_s if isinstance(task, ScoreSpeedUp) else 0
            return JobLimits(limits.timeout_s + own_s, ample_mb, crossing_s=limits.evaluator_timeout_s)
        if isinstance(task, RunProgram):
            return _program_limits(limits)
        timeout_s = limits.evaluator_timeout_s if program_of(task) is None else limits.timeout_s
        is_trusted = task.role == "evaluator" or isinstance(task, Build)
        return JobLimits(timeout_s, ample_mb if is_trusted else limits.memory_mb)

    def _is_apart(self, task: Task) -> bool:
        return self.evaluator.isolation == "apart" and calls_program(task)

    def _preload(self, task: Task, code: str | None = None) -> tuple[str, ...]:
        """Returns the modules that a server imports ahead, for the problem's code and that of a program."""
        sources = self.sources
        modules = sources.harness_preload if task.role == "candidate" else sources.evaluator_preload
        modules = max(modules, preload_for(code or ""), key=len)  # The longer holds the shorter.
        return (*modules, *_STAND_INS) if self.evaluator.calls_program else modules

    def _profile(self, preload: tuple[str, ...]) -> Profile:
        return profile_of(self.limits, self.environment, preload)

    def _caller_profile(self, task: Task) -> Profile:
        return self._profile(self._preload(task))._replace(calls_programs=True)


def profile_of(limits: Limits, environment: str | None = None, preload: tuple[str, ...] = ()) -> Profile:
    readable = tuple(str(Path(path).expanduser().absolute()) for path in limits.readable)
    for path in readable:
        if not os.access(path, os.R_OK):
            raise BenchError(f"The granted path {path} is missing or unreadable. Correct `readable`.")
    threads = max(math.ceil(limits.cpus), 1)
    readable += (environment,) if environment else ()
    return Profile(threads, limits.gpus > 0, readable, preload, environment=environment)


def _program_limits(limits: Limits) -> JobLimits:
    if limits.time == "wall":
        return JobLimits(limits.timeout_s, limits.memory_mb)
    # A program that sleeps, or waits for input that never comes, must end too.
    return JobLimits(2 * limits.timeout_s + 1, limits.memory_mb, cpu_s=limits.timeout_s)


def _linked_files(evaluator: Evaluator) -> dict[str, bytes]:
    """Returns the fixed files of a program that is a folder. They are too many to copy for each job."""
    if not evaluator.editable:
        return {}
    copied = named_by_commands(evaluator)
    return {name: data for name, data in program_files(evaluator).items() if name not in copied}


def _granted_variables(limits: Limits, root: Path) -> dict[str, str]:
    names = (*limits.env, *_GPU_VARIABLES) if limits.gpus > 0 else limits.env
    granted = {name: os.environ[name] for name in names if name in os.environ}
    if "PATH" in granted:
        granted["PATH"] = f"{root / WRAPPERS}{os.pathsep}{granted['PATH']}"
    return granted
