"""Scores a program in confined forks, and keeps the servers that make them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from autoresearch_bench.core import BenchError, Evaluation, Evaluator, InfrastructureError, Limits
from autoresearch_bench.runtime import TimeoutExpired
from autoresearch_bench.sandbox import builds, launch_check, pairing, toolchain
from autoresearch_bench.sandbox.compilation import Sources, compile_sources
from autoresearch_bench.sandbox.dependencies import (
    environment_folder,
    missing_module_advice,
    require_dependencies,
)
from autoresearch_bench.sandbox.forkserver import ForkServer
from autoresearch_bench.sandbox.guards import CANDIDATE_RISKS, REQUIRED_GUARDS, refusal
from autoresearch_bench.sandbox.inside.jobs import (
    Build,
    Interact,
    LoadHarness,
    RunProgram,
    ScoreSpeedUp,
    Task,
)
from autoresearch_bench.sandbox.inside.protocol import Profile
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.job_plans import JobPlanner, profile_of
from autoresearch_bench.sandbox.retries import JobResult, run_with_retries
from autoresearch_bench.sandbox.stages import Stages, caller_files, evaluator_task

RECORDED = ".recorded"
"""A file in which a program can hand bytes to the caller of `Sandbox.record`."""

_MAX_SERVERS = 8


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
        with self._server(profile_of(Limits())) as server:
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
        built = self._built(evaluator, limits) if task.role == "evaluator" else evaluator
        sources, environment = self._compile(evaluator), self._environment(evaluator)
        is_timed = sources.scores_time and isinstance(task, RunProgram | Interact)
        is_timed |= isinstance(task, ScoreSpeedUp)
        with ExitStack() as stack:

            def server_for(profile: Profile, fixed: Mapping[str, bytes]) -> ForkServer:
                server = stack.enter_context(self._server(profile, fixed))
                self._require_guards(server)
                return server

            planner = JobPlanner(evaluator, built, sources, limits, environment, server_for)
            first, run = planner.plan(task, seed, files, in_place)
            terms = first.server.guards, first.limits.timeout_s, limits.cpus, is_timed

            def result() -> JobResult:
                finished, value, printed, notes, blames_evaluator = run(keep)
                return JobResult(finished, value, printed, *terms, notes, blames_evaluator)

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
