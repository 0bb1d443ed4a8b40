"""A framework's Python environment, which holds its requirements."""

import os
import re
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from autoresearch_bench.core import BenchError, digest, sha256_of
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.runtime import InstallError, PythonEnvironment
from autoresearch_bench.samplers import source_hash
from autoresearch_bench.sandbox import library_variable

_NOT_CODE = re.compile(r"^\.\./|\.dist-info/|\.pyc$")
"""What an installer writes, which differs from one machine to the next: launchers, metadata and bytecode."""


class Environment(PythonEnvironment):
    """A framework's cached environment. One without requirements runs in ours, and installs nothing."""

    def __init__(self, command: Command) -> None:
        super().__init__(command.requirements, "frameworks")
        self._command = command

    def install(self) -> None:
        try:
            super().install()
        except InstallError as error:
            advice = "For a machine without a network, see `autoresearch-bench frameworks install`."
            raise BenchError(f"{error}\n{advice}") from error

    def code_hash(self) -> str | None:
        """Hashes the installed files of the requirements, and our adapter. None without requirements.

        Their own dependencies are left out, since an installation may resolve those anew on any day.
        """
        if not self.requirements:
            return None
        site_packages = [str(path) for path in self.folder.glob("lib/python*/site-packages")]
        hashes = {name: source_hash(data) for name, data in adapter_files(self._command).items()}
        for requirement in map(Requirement, self.requirements):
            for package in metadata.distributions(name=requirement.name, path=site_packages):
                hashes |= {
                    str(file): sha256_of(Path(file.locate()))
                    for file in package.files or ()
                    if not _NOT_CODE.search(str(file)) and Path(file.locate()).is_file()
                }
        return digest(hashes)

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
