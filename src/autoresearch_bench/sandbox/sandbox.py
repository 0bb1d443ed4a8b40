"""Scores a program in confined forks, and keeps the servers that make them."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from autoresearch_bench.core import BenchError, Evaluation, Evaluator, InfrastructureError, Limits
from autoresearch_bench.runtime import TimeoutExpired
from autoresearch_bench.sandbox import builds, interaction, launch_check, pairing, toolchain
from autoresearch_bench.sandbox.compilation import Sources, compile_sources, preload_for
from autoresearch_bench.sandbox.dependencies import (
    environment_folder,
    missing_module_advice,
    require_dependencies,
)
from autoresearch_bench.sandbox.forkserver import ForkServer, JobLimits
from autoresearch_bench.sandbox.guards import CANDIDATE_RISKS, REQUIRED_GUARDS, refusal
from autoresearch_bench.sandbox.inside import apart
from autoresearch_bench.sandbox.inside.jobs import (
    Build,
    Interact,
    Job,
    LoadHarness,
    RunProgram,
    ScoreSpeedUp,
    ServeProgram,
    Task,
    calls_program,
    program_of,
)
from autoresearch_bench.sandbox.inside.protocol import WRAPPERS, Profile
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.pairing import PlannedJob
from autoresearch_bench.sandbox.program_folder import named_by_commands
from autoresearch_bench.sandbox.retries import JobResult, run_with_retries
from autoresearch_bench.sandbox.stages import Stages, caller_files, caller_seed, evaluator_task, program_files

RECORDED = ".recorded"
"""A file in which a program can hand bytes to the caller of `Sandbox.record`."""

_MAX_SERVERS = 8
_STAND_INS = tuple(f"{apart.__name__}.{name}" for name in ("stand_ins", "spawner", "timed_calls"))
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Sandbox:
    """Evaluates one program at a time, so threads must not share one.

    It starts a fork server for each profile that it needs, and keeps the latest few. Its processes end
    when it is closed, or with this process. Without the `files` and `network` guards it runs nothing, unless
    `allow_unconfined` is set.
    """

    def __init__(self, *, allow_unconfined: bool = False) -> None:
        self.allow_unconfined = allow_unconfined
        self._servers: dict[Profile, ForkServer] = {}
        self._sources: dict[str, Sources] = {}
        self._environments: dict[str, str | None] = {}
        self._in_place: dict[tuple[str, str], list[str]] = {}
        self._with_built_files: dict[str, Evaluator] = {}
        self._is_interrupted = False

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def interrupt(self) -> None:
        """Makes the current evaluation and all later ones raise InfrastructureError, from any thread."""
        self._is_interrupted = True
        for server in list(self._servers.values()):
            server.interrupt()

    def missing_guards(self) -> dict[str, str]:
        """Returns the guards that this system lacks, each with what that leaves open."""
        with self._server(_profile(Limits())) as server:
            return {name: risk for name, risk in CANDIDATE_RISKS.items() if name not in server.guards}

    def _require_guards(self, server: ForkServer) -> None:
        missing = [name for name in REQUIRED_GUARDS if name not in server.guards]
        if missing and not self.allow_unconfined:
            raise refusal(missing)

    def check(self, evaluator: Evaluator, limits: Limits) -> None:
        """Raises BenchError unless the problem's tools are found, and its evaluator and harness load.

        An evaluator that calls the program must also score the initial one apart as it does in its process.
        """
        require_dependencies(evaluator)
        run, sources = partial(self._run, evaluator, limits, None, ""), self._compile(evaluator)
        for command in filter(None, (evaluator.evaluator_build, evaluator.build, evaluator.run)):
            for tool in toolchain.tools_of(command):
                if not isinstance(run(Build(toolchain.probe_for(tool)), 0, {}).value, bytes):
                    raise toolchain.missing(tool, command)
        checks: list[tuple[Task, str]] = [(evaluator_task(evaluator, sources, None), "")]
        if sources.harness:
            checks.append((LoadHarness(sources.harness), "The harness cannot be loaded: "))
        for task, prefix in checks:
            result = run(task, 0, {} if task.role == "evaluator" else caller_files(evaluator)).value
            if isinstance(result, EvaluatorResult):
                advice = missing_module_advice(evaluator, result.error)
                raise BenchError(f"{prefix}{result.error}\n{advice}".strip())
        self._check_isolation(evaluator, limits)

    def evaluate(self, evaluator: Evaluator, limits: Limits, code: str, seed: int) -> Evaluation:
        """Scores a program. Whatever it or its evaluator does is an outcome, and leaves nothing behind.

        A fault of the sandbox itself raises InfrastructureError, and the call may be repeated.
        """
        return self._stages(
            evaluator, limits, code, seed, self._check_isolation(evaluator, limits)
        ).evaluate()

    def record(
        self, evaluator: Evaluator, limits: Limits, code: str, seed: int
    ) -> tuple[Evaluation, list[bytes]]:
        """Scores a program, and returns what it wrote to the file `RECORDED` in each of its jobs."""
        stages = self._stages(
            evaluator, limits, code, seed, self._check_isolation(evaluator, limits), RECORDED
        )
        return stages.evaluate(), stages.kept

    def _stages(
        self,
        evaluator: Evaluator,
        limits: Limits,
        code: str,
        seed: int,
        in_place: list[str] | None,
        keep: str = "",
    ) -> Stages:
        run = partial(self._run, evaluator, limits, in_place, keep)
        return Stages(run, evaluator, self._compile(evaluator), code, seed)

    def _check_isolation(self, evaluator: Evaluator, limits: Limits) -> list[str]:
        """Runs the launch check once, and returns the changes to arguments that are copied back."""
        code = evaluator.initial_program
        if not (code and evaluator.calls_program and evaluator.isolation == "apart"):
            return []

        def separately(seed: int) -> tuple[Evaluation, pairing.Notes]:
            stages = self._stages(evaluator, limits, code, seed, None)
            return stages.evaluate(), stages.notes

        if (evaluator.hash, code) not in self._in_place:
            shared = partial(self.evaluate, replace(evaluator, isolation="shared"), limits, code)
            self._in_place[evaluator.hash, code] = launch_check.check(evaluator, separately, shared)
        return self._in_place[evaluator.hash, code]

    def _environment(self, evaluator: Evaluator) -> str | None:
        if evaluator.hash not in self._environments:
            self._environments[evaluator.hash] = environment_folder(evaluator)
        return self._environments[evaluator.hash]

    def _compile(self, evaluator: Evaluator) -> Sources:
        if evaluator.hash not in self._sources:
            self._sources[evaluator.hash] = compile_sources(evaluator)
        return self._sources[evaluator.hash]

    def _built(self, evaluator: Evaluator, limits: Limits) -> Evaluator:
        """Returns the evaluator with the files that its own build makes."""
        if evaluator.evaluator_build and evaluator.hash not in self._with_built_files:
            run = partial(self._run, evaluator, limits, None, "", Build(evaluator.evaluator_build), 0)
            made = builds.evaluator_files(evaluator, lambda: run(evaluator.files).value)
            self._with_built_files[evaluator.hash] = replace(evaluator, files={**evaluator.files, **made})
        return self._with_built_files.get(evaluator.hash, evaluator)

    def _run(
        self,
        evaluator: Evaluator,
        limits: Limits,
        in_place: list[str] | None,
        keep: str,
        task: Task,
        seed: int,
        files: Mapping[str, bytes],
    ) -> JobResult:
        """Runs one task, and again if the machine disturbed it."""
        if isinstance(task, Build) and task.headers:
            limits = replace(limits, readable=(*limits.readable, task.headers))
        unpacked = self._built(evaluator, limits) if task.role == "evaluator" else evaluator
        sources, code = self._compile(evaluator), program_of(task)
        of_problem = sources.harness_preload if task.role == "candidate" else sources.evaluator_preload
        preload = max(of_problem, preload_for(code or ""), key=len)  # The longer holds the shorter.
        if evaluator.calls_program:
            of_problem, preload = (*of_problem, *_STAND_INS), (*preload, *_STAND_INS)
        is_apart = evaluator.isolation == "apart" and calls_program(task)
        # A tight limit is meant for candidates, and must not starve their evaluator or their compiler.
        is_trusted = task.role == "evaluator" or isinstance(task, Build) or is_apart
        memory_mb = max(limits.memory_mb, Limits.memory_mb) if is_trusted else limits.memory_mb
        allowed = JobLimits(limits.evaluator_timeout_s if code is None else limits.timeout_s, memory_mb)
        if isinstance(task, RunProgram) and not is_apart:
            allowed = _program_limits(limits)
        elif isinstance(task, ScoreSpeedUp) and is_apart:
            task = replace(task, timeout_s=limits.timeout_s)
            allowed = JobLimits(limits.timeout_s + limits.evaluator_timeout_s, memory_mb)
        profile_with = partial(_profile, limits, self._environment(evaluator))
        with ExitStack() as stack:

            def new_job(profile: Profile, task: Task, seed: int, allowed: JobLimits) -> PlannedJob:
                fixed = _linked_files(evaluator)
                profile = profile._replace(fixed=f"{evaluator.hash} {evaluator.isolation}" if fixed else "")
                server = stack.enter_context(self._server(profile, fixed))
                folder = server.unpack(unpacked) if task.role == "evaluator" else server.scratch
                env, token = _granted_variables(limits, server.root), os.urandom(16).hex().encode()
                job = Job(task, seed, str(folder), env, token, is_apart and profile.calls_programs)
                return PlannedJob(server, job, files, allowed)

            run_once: Callable[[], pairing.EndedJob]
            if isinstance(task, Interact):
                first = new_job(profile_with(()), task.program, seed, allowed := _program_limits(limits))
                patience = JobLimits(allowed.timeout_s + limits.evaluator_timeout_s, memory_mb)
                profile = profile_with(of_problem)._replace(calls_programs=True)
                interactor = new_job(profile, task, caller_seed(seed), patience)._replace(files={})
                run_once = partial(interaction.run_interaction, interactor, first, keep)
            elif is_apart:
                profile = profile_with(of_problem)._replace(calls_programs=True)
                allowed = allowed._replace(crossing_s=limits.evaluator_timeout_s)
                first = new_job(profile, task, caller_seed(seed), allowed)
                first = pairing.with_stand_in(first, evaluator, caller_files(evaluator), in_place)
                # The evaluator's job has the time limit, and the program's ends with it.
                longest = JobLimits(2 * (allowed.timeout_s + allowed.crossing_s), limits.memory_mb)
                program = new_job(profile_with(preload), ServeProgram(code or ""), seed, longest)
                self._require_guards(program.server)
                run_once = partial(pairing.run_pair, first, program, keep)
            else:
                first = new_job(profile_with(preload), task, seed, allowed)
                run_once = partial(first.run, keep)
            self._require_guards(first.server)
            is_timed = sources.scores_time and isinstance(task, RunProgram | Interact)
            is_timed |= isinstance(task, ScoreSpeedUp)
            fixed = first.server.guards, allowed.timeout_s, limits.cpus, is_timed

            def result() -> JobResult:
                finished, value, printed, notes, blames_evaluator = run_once()
                return JobResult(finished, value, printed, *fixed, notes, blames_evaluator)

            return run_with_retries(result)

    @contextmanager
    def _server(self, profile: Profile, fixed: Mapping[str, bytes] | None = None) -> Iterator[ForkServer]:
        """Provides the profile's server. A fault or interrupt stops it, and the next call starts another."""
        server = self._servers.pop(profile, None)
        try:
            if server is None:
                if len(self._servers) >= _MAX_SERVERS:
                    self._servers.pop(next(iter(self._servers))).close()  # the longest unused
                server = ForkServer(profile, fixed)
            self._servers[profile] = server
            if self._is_interrupted:
                raise InfrastructureError("The sandbox was interrupted.")
            yield server
        except BaseException as error:
            if self._servers.pop(profile, None) and server:
                server.close()
            if isinstance(error, ConnectionError):
                raise InfrastructureError("The sandbox's fork server was killed.") from error
            if isinstance(error, OSError | TimeoutExpired):
                advice = "Check the machine's memory and the space in its temporary folder (TMPDIR)."
                raise InfrastructureError(f"The sandbox failed: {error}. {advice}") from error
            raise


def _profile(limits: Limits, environment: str | None = None, preload: tuple[str, ...] = ()) -> Profile:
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
