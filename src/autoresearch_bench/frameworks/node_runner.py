"""Runs a framework away from its run's folder: as an actor on a cluster's node, or to keep secrets out."""

import asyncio
import os
import tempfile
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.frameworks.environments import Environment
from autoresearch_bench.frameworks.faults import check_disk
from autoresearch_bench.frameworks.forks import fork_path, in_this_cache
from autoresearch_bench.frameworks.mirror import Original, apply_patch, in_thread
from autoresearch_bench.frameworks.runner import CommandRunner, Status
from autoresearch_bench.frameworks.workspace import LOG, WORKSPACE, restore_config
from autoresearch_bench.gateway import Event
from autoresearch_bench.runtime import writing
from autoresearch_bench.sandbox import temporary_root

CHUNK = 2**21


@dataclass(frozen=True)
class Installation:
    """A framework as the driver installed it, which is how each node must have it."""

    command: Command
    code_hash: str | None
    wheels: dict[Path, bytes]
    """Those of its forks, by their paths in the driver's cache."""
    readable: tuple[str, ...]
    """Those of `sampler.readable` that exist."""
    own_hash: str

    @classmethod
    def of(cls, command: Command, code_hash: str | None) -> "Installation":
        """`command` has its forks built."""
        wheels = {wheel: wheel.read_bytes() for wheel in command.forks}
        readable = tuple(path for path in command.readable if Path(path).exists())
        return cls(command, code_hash, wheels, readable, _own_hash())

    def repeat_here(self) -> Command:
        """Installs it on this node, and returns the command to run here. Refuses any difference."""
        if _own_hash() != self.own_hash:
            raise BenchError("Its autoresearch-bench differs from this machine's. Install the same version.")
        if missing := [path for path in self.readable if not Path(path).exists()]:
            raise BenchError(f"It lacks {missing[0]}, which `sampler.readable` names.")
        here = {
            each: in_this_cache(each, self.wheels[wheel])
            for each in self.command.python_requirements
            if (wheel := fork_path(each))
        }
        requirements = tuple(here.get(each, each) for each in self.command.requirements)
        command = self.command.model_copy(update={"requirements": requirements})
        environment = Environment(command)
        environment.install()
        if environment.code_hash() != self.code_hash:
            raise BenchError(
                f"The code in its {', '.join(map(str, environment.folders))} differs from this machine's. "
                "Pin the versions in `sampler.requirements`, or delete the copy that is out of date."
            )
        return command


class NodeRunner(CommandRunner):
    """Runs a command in a temporary folder. Patches to and from that folder pass in chunks."""

    def __init__(self) -> None:
        super().__init__()
        self._owned = ExitStack()
        self._patch: IO[bytes]
        self._folder: Path
        self._original: Original

    async def install(self, installation: Installation) -> Command:
        return await asyncio.to_thread(installation.repeat_here)

    async def make_folder(self, name: str) -> Path:
        """Makes the run's folder, empty. It has the same path on each node, which a replay may depend on."""
        await self.remove_folder()
        with writing(Path(tempfile.gettempdir())):
            self._folder = self._temporary = self._owned.enter_context(temporary_root(name))
            self._patch = self._owned.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
            (self._folder / WORKSPACE).mkdir()
            (self._folder / LOG).touch()
        self._original = Original(self._folder / WORKSPACE)
        return self._folder

    async def remove_folder(self) -> None:
        await asyncio.to_thread(self._owned.close)

    async def write_patch(self, chunk: bytes) -> None:
        with writing(self._folder):
            self._patch.write(chunk)

    async def apply_patch(self, config: dict[str, Any]) -> None:
        """Fills the folder. `config` is `sampler.config`, with its secrets."""
        with writing(self._folder):
            self._patch.seek(0)
            await in_thread(apply_patch, self._patch, self._folder / WORKSPACE)
            restore_config(self._folder / WORKSPACE, config)
            await asyncio.to_thread(self._original.assume_copied)

    async def poll(self) -> tuple[list[Event], Status]:
        check_disk(self._folder)
        return await super().poll()

    async def make_patch(self) -> tuple[int, int, str | None]:
        """Returns the sizes of the new patch and of the log, and an entry that is left out, if any."""
        check_disk(self._folder)
        with writing(self._folder):
            self._patch.seek(0)
            self._patch.truncate()
            await in_thread(self._original.write_patch, self._patch)
            self._patch.flush()
            return self._patch.tell(), (self._folder / LOG).stat().st_size, self._original.left_out

    async def read_patch(self, start: int) -> bytes:
        return os.pread(self._patch.fileno(), CHUNK, start)

    async def read_log(self, start: int) -> bytes:
        with (self._folder / LOG).open("rb") as log:
            return os.pread(log.fileno(), CHUNK, start)


def _own_hash() -> str:
    """Hashes our code that runs or confines a framework on a node."""
    packages = [PACKAGE.with_name(name) for name in ("core", "frameworks", "gateway", "sandbox")]
    return digest([file.read_text("utf-8") for package in packages for file in sorted(package.rglob("*.py"))])
