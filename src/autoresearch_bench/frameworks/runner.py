"""The part of a framework's run that is on its node: the confined command, and its gateway's HTTP server."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from autoresearch_bench.core import Lock
from autoresearch_bench.frameworks.command import Command
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.workspace import LOG, WORKSPACE, WRAPPERS
from autoresearch_bench.gateway import Event, Relay
from autoresearch_bench.runtime import LockedEnvironment
from autoresearch_bench.sandbox import SupervisedCommand, paths, supervised

_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_ONE_THREAD = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
_POLL_S = 0.1
_POLLS_FOR_A_STATUS = 5


@dataclass(frozen=True)
class Job:
    """All that a node is told of a run. The model's address and key are not among it."""

    command: Command
    folder: Path
    """On the node. It holds the workspace and the log."""
    model_name: str
    seed: int
    context: int | None
    starts: int
    """How often the run's command has been started before."""
    lock: Lock | None
    """The packages of the problem's own environment, if the command is an agent, which tries programs."""


class Setup(NamedTuple):
    """The guards that work on the node, and the version of each package of the command's there."""

    guards: list[str]
    packages: dict[str, str]


class Status(NamedTuple):
    """The state of a command's process tree, as `SupervisedCommand` has it."""

    cpu_s: float = 0.0
    ended: bool = False
    exit_status: int | None = None
    out_of_memory: bool = False


class CommandRunner:
    """Runs a command: `open`, `start`, then `poll` and `answer`, `stop` and `close`. Then it may open again.

    Its methods are coroutines that take and return plain data, so that it can be an actor on another node.
    """

    def __init__(self) -> None:
        self._exit = AsyncExitStack()
        self._temporary: Path | None = None
        """The command's folder, if it is not the run's own. It may hold secrets, so no kill may leave it."""
        self._job: Job
        self._process: SupervisedCommand
        self._relay: Relay

    async def open(self, job: Job) -> Setup:
        """Prepares the command's confinement."""
        if job.lock:  # This node may have evaluated nothing yet.
            await asyncio.to_thread(LockedEnvironment(job.lock).install)
        confined = supervised(
            job.folder / LOG, is_agent=job.command.agent, starts=job.starts, host_folder=self._temporary
        )
        self._job, self._relay = job, Relay(job.model_name)
        self._process = await self._exit.enter_async_context(confined)
        return Setup(self._process.guards, Environment(job.command).packages())

    async def start(self) -> None:
        from autoresearch_bench.gateway import serving  # Slow to import, and most sweeps need none.

        command = self._job.command
        url, token = await self._exit.enter_async_context(serving(self._relay, self._process.listener))
        of_problem = [LockedEnvironment(self._job.lock).folder] if self._job.lock else []
        own = map(str, [*Environment(command).folders, *of_problem])
        self._process.run(
            {
                "arguments": command.command,
                "folder": str(self._job.folder / WORKSPACE),
                "environment": _variables(self._job, url, token),
                "readable": [*paths.readable(gpu=False), *own, *command.readable],
                "memory_mb": command.max_memory_mb,
            }
        )

    async def poll(self) -> tuple[list[Event], Status]:
        """Returns as soon as the gateway has events or the command has ended, or else in half a second."""
        for _ in range(_POLLS_FOR_A_STATUS):
            if (events := await self._relay.take_events(_POLL_S)) or self._process.ended:
                break
        return events, self._status()

    async def answer(self, number: int, value: object) -> None:
        self._relay.answer(number, value)

    async def stop(self) -> Status:
        """Ends the command. Its connections are still open, or it might save that error in its checkpoint."""
        await self._process.stop()
        return self._status()

    async def close(self) -> None:
        await self._exit.aclose()

    def _status(self) -> Status:
        process = self._process
        return Status(process.cpu_s, process.ended, process.exit_status, process.out_of_memory)


def _variables(job: Job, url: str, token: str) -> dict[str, str]:
    """The framework's variables. It inherits only the library path, so no user's key reaches it."""
    installed, workspace = Environment(job.command), job.folder / WORKSPACE
    ours = Path(sys.executable).parent
    of_command = installed.folder / "bin" if installed.requirements else ours
    of_programs = LockedEnvironment(job.lock).folder / "bin" if job.lock else ours
    # An agent's adapter drops the first entry for its shell, whose `python` is then that of the programs.
    first = [of_command] if of_command != of_programs else []
    search_path = [*first, workspace / WRAPPERS, of_programs, *_SYSTEM_PATH]
    return {
        "PATH": os.pathsep.join(map(str, search_path)),
        "HOME": str(workspace),
        "TMPDIR": str(workspace / ".tmp"),
        "LANG": "C.UTF-8",
        "PYTHONUTF8": "1",
        "PYTHONHASHSEED": "0",
        "PYTHONUNBUFFERED": "1",
        **dict.fromkeys(_ONE_THREAD, "1"),
        **paths.library_variable(),
        **({"NODE_PATH": str(installed.node_modules)} if installed.node_modules else {}),
        **job.command.env,
        "OPENAI_BASE_URL": f"{url}/v1",
        "OPENAI_API_KEY": token,
        "ANTHROPIC_BASE_URL": url,
        "ANTHROPIC_API_KEY": token,
        "AUTORESEARCH_MODEL": job.model_name,
        "AUTORESEARCH_CONTEXT": str(job.context or ""),
        "AUTORESEARCH_SEED": str(job.seed),
        "AUTORESEARCH_EVALUATE_URL": f"{url}/evaluate",
    }
