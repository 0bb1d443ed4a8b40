"""A framework's Python environment, which holds its requirements."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from autoresearch_bench.core.errors import BenchError
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.runtime.environments import InstallError, PythonEnvironment
from autoresearch_bench.sandbox.inside.linux.paths import library_variable


class Environment(PythonEnvironment):
    """A framework without requirements runs in our own environment, and has nothing to install."""

    def __init__(self, command: Command) -> None:
        super().__init__(command.requirements, "frameworks")
        self._command = command

    def install(self) -> None:
        try:
            super().install()
        except InstallError as error:
            advice = "For a machine without a network, see `autoresearch-bench frameworks install`."
            raise BenchError(f"{error}\n{advice}") from error

    def compile_bytecode(self) -> None:
        """Imports a preset's adapter, which compiles just the modules in use and shows that they load."""
        if not self._command.adapter:
            super().compile_bytecode()
            return
        with tempfile.TemporaryDirectory() as folder:
            for name, data in adapter_files(self._command).items():
                Path(folder, name).write_bytes(data)
            variables = {"HOME": folder, "PATH": os.defpath, **library_variable(), **self._command.env}
            self.run_step([self.python, "-c", "import adapter"], variables, folder)


def adapter_files(command: Command) -> dict[str, bytes]:
    """The Python files of ours that the command finds in its folder."""
    paths = [PACKAGE / "stubs" / "evaluator.py"]
    if command.adapter:
        paths += [PACKAGE / "adapters" / "presets.py", *(PACKAGE / "adapters" / command.adapter).glob("*.py")]
    return {path.name: path.read_bytes() for path in paths}
