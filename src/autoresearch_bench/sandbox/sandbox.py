"""Scores a program in confined forks, and keeps the servers that make them."""

from __future__ import annotations

import math
import os
import re
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from autoresearch_bench.core.errors import BenchError, InfrastructureError
from autoresearch_bench.core.evaluators import Evaluator, Limits
from autoresearch_bench.core.records import Evaluation
from autoresearch_bench.sandbox import decoding as answers, retries as tries, toolchain
from autoresearch_bench.sandbox.compilation import Sources, compile_sources, preload_for
from autoresearch_bench.sandbox.dependencies import install_command, require_dependencies
from autoresearch_bench.sandbox.forkserver import ForkServer
from autoresearch_bench.sandbox.inside.protocol import WRAPPERS, Job, PathCall, Profile, Role
from autoresearch_bench.sandbox.inside.results import EvaluatorResult
from autoresearch_bench.sandbox.stages import Stages, Step, program_files

GUARDS = {
    "files": "candidates can read and change all that your user can, the evaluator too (needs Landlock)",
    "network": "candidates may reach the network and local services (needs seccomp)",
    "syscalls": "candidates can change files' modes and times, and use your keyrings (needs seccomp)",
    "signals": "candidates can signal your other processes (needs user namespaces or Linux 6.12)",
    "memory": "a candidate's memory is not limited (needs Linux)",
    "processes": "a candidate can start any number of processes (needs Linux)",
    "cleanup": "a process that leaves its group can outlive the evaluation (needs Linux)",
    "private_shm": "candidates can read, change and leave files in /dev/shm (needs user namespaces)",
}

_REQUIRED_GUARDS = ("files", "network")

_MAX_SERVERS = 6
_GPU_VARIABLES = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")


class Sandbox:
    """Evaluates one program at a time, so threads must not share one.

    It starts a fork server for each profile that it needs, and keeps the latest few. Its processes end
    when it is closed, or with this process. Without the `files` and `network` guards it runs nothing, unless
    `allow_unconfined` is set.
    """

    def __init__(self, *, allow_unconfined: bool = False) -> None:
        self._allow_unconfined = allow_unconfined
        self._servers: dict[Profile, ForkServer] = {}
        self._sources: dict[str, Sources] = {}

    def __enter__(self) -> Sandbox:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        while self._servers:
            self._servers.popitem()[1].close()

    def missing_guards(self) -> dict[str, str]:
        """The guards that this system lacks, each with what that leaves open."""
        with self._server(_profile(Limits())) as server:
            return {name: risk for name, risk in GUARDS.items() if name not in server.guards}

    def require_guards(self) -> None:
        """Raises BenchError now if this sandbox would refuse every program."""
        with self._server(_profile(Limits())) as server:
            self._require_guards(server)

    def _require_guards(self, server: ForkServer) -> None:
        missing = [f"{name}: {GUARDS[name]}" for name in _REQUIRED_GUARDS if name not in server.guards]
        if missing and not self._allow_unconfined:
            raise BenchError(
                f"This machine cannot confine programs, so none was run. It lacks {'; '.join(missing)}. "
                "Use Linux 5.13 or later with Landlock and seccomp enabled. Or, where nothing of value is at "
                "risk, set evaluation.allow_unconfined=true (for `evaluate` and `verify`, "
                "--allow-unconfined; for `evaluate_program`, allow_unconfined=True)."
            )

    def check(self, evaluator: Evaluator, limits: Limits) -> None:
        """Raises BenchError unless the problem's tools are found, and its evaluator and harness load."""
        require_dependencies(evaluator)
        run = partial(self._run, evaluator, limits)
        for command in filter(None, (evaluator.build, evaluator.run)):
            for tool in toolchain.tools_of(command):
                if not isinstance(run("candidate", 0, {}, build=toolchain.probe_for(tool)).value, bytes):
                    raise toolchain.missing(tool, command)
        roles: list[Role] = ["evaluator" if evaluator.format.kind == "output" else "shared"]
        if evaluator.harness:
            roles.append("candidate")
        for role in roles:
            result = run(role, 0, {} if role == "evaluator" else program_files(evaluator)).value
            if isinstance(result, EvaluatorResult):
                prefix = "The harness cannot be loaded: " if role == "candidate" else ""
                raise _load_error(f"{prefix}{result.error}")

    def evaluate(self, evaluator: Evaluator, limits: Limits, code: str, seed: int) -> Evaluation:
        """Whatever the program or its evaluator does is an outcome, and leaves no file or process behind.

        A fault of the sandbox itself raises InfrastructureError, and the call may be repeated.
        """
        return Stages(partial(self._run, evaluator, limits), evaluator, code, seed).evaluate()

    def _run(
        self,
        evaluator: Evaluator,
        limits: Limits,
        role: Role,
        seed: int,
        files: Mapping[str, bytes],
        **fields: Any,
    ) -> Step:
        """Runs one job, as `stages.RunJob` says, and tries again if the machine disturbed it."""
        if evaluator.hash not in self._sources:
            self._sources[evaluator.hash] = compile_sources(evaluator)
        sources = self._sources[evaluator.hash]
        code, convention = fields.get("code"), evaluator.format
        of_problem = sources.harness_preload if role == "candidate" else sources.evaluator_preload
        preload = max(of_problem, preload_for(code or ""), key=len)  # The longer holds the shorter.
        timeout_s = limits.evaluator_timeout_s if code is None else limits.timeout_s
        # A tight limit is meant for candidates, and must not starve their evaluator or their compiler.
        is_ours = role == "evaluator" or "build" in fields
        memory_mb = max(limits.memory_mb, Limits.memory_mb) if is_ours else limits.memory_mb
        with self._server(_profile(limits, preload)) as server:
            self._require_guards(server)
            job = Job(
                role=role,
                takes={"output": "output", "callable": "function"}.get(convention.kind, "path"),
                function_name=evaluator.function_name,
                entrypoint=evaluator.entrypoint,
                parameters=dict(evaluator.parameters),
                env=_granted_variables(limits, server.root),
                seed=seed,
                token=os.urandom(16).hex().encode(),
                folder=str(server.unpack(evaluator) if role == "evaluator" else server.scratch),
                evaluator=None if role == "candidate" else sources.evaluator,
                harness=sources.harness if role == "candidate" else None,
                program_file=evaluator.program_file,
                run=evaluator.run,
                instances=evaluator.instances,
                path_call=PathCall(
                    convention.kind, getattr(convention, "metric", ""), getattr(convention, "thresholds", ())
                ),
                **fields,
            )

            def run_once() -> tries.Try:
                finished = server.run(job, files, timeout_s, memory_mb)
                value = answers.read(finished, job, server.root, timeout_s, memory_mb)
                is_timed = sources.scores_time and job.instance is not None
                return tries.Try(finished, value, timeout_s, limits.cpus, is_timed)

            last = tries.until_undisturbed(run_once)
        finished = last.finished
        return Step(
            value=last.value,
            printed=answers.printed(finished, job, server.root),
            seconds=finished.seconds,
            cpu_s=finished.cpu_s,
            guards=server.guards,
            waited_s=finished.waited_s,
            starved=last.starved,
        )

    @contextmanager
    def _server(self, profile: Profile) -> Iterator[ForkServer]:
        """After any fault or interrupt the server is ended, and the next call starts another."""
        server = self._servers.pop(profile, None)
        try:
            if server is None:
                if len(self._servers) >= _MAX_SERVERS:
                    self._servers.pop(next(iter(self._servers))).close()  # the longest unused
                server = ForkServer(profile)
            self._servers[profile] = server
            yield server
        except BaseException as error:
            if self._servers.pop(profile, None) and server:
                server.close()
            if isinstance(error, ConnectionError):
                raise InfrastructureError("The sandbox's fork server was killed.") from error
            if isinstance(error, OSError | subprocess.TimeoutExpired):
                advice = "Check the machine's memory and the space in its temporary folder (TMPDIR)."
                raise InfrastructureError(f"The sandbox failed: {error}. {advice}") from error
            raise


def _profile(limits: Limits, preload: tuple[str, ...] = ()) -> Profile:
    readable = tuple(str(Path(path).expanduser().absolute()) for path in limits.readable)
    for path in readable:
        if not os.access(path, os.R_OK):
            raise BenchError(f"The granted path {path} is missing or unreadable. Correct `readable`.")
    threads = max(math.ceil(limits.cpus), 1)
    return Profile(threads, gpu=limits.gpus > 0, readable=readable, preload=preload)


def _granted_variables(limits: Limits, root: Path) -> dict[str, str]:
    names = (*limits.env, *_GPU_VARIABLES) if limits.gpus > 0 else limits.env
    granted = {name: os.environ[name] for name in names if name in os.environ}
    if "PATH" in granted:
        granted["PATH"] = f"{root / WRAPPERS}{os.pathsep}{granted['PATH']}"
    return granted


def _load_error(message: str) -> BenchError:
    if missing := re.search(r"No module named '(\w+)", message):
        message += (
            f"\nInstall the package that provides it, perhaps with: {install_command(missing[1])}"
            "\nIf it is installed in editable mode, grant the problem its folder as `readable`."
        )
    return BenchError(message)
