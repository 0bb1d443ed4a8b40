"""A framework's environment, which holds its requirements."""

import os
import re
import tempfile
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from autoresearch_bench.core import BenchError, digest, sha256_of
from autoresearch_bench.frameworks.command import PACKAGE, Command
from autoresearch_bench.runtime import InstallError, NpmPackages, PythonEnvironment
from autoresearch_bench.samplers import source_hash
from autoresearch_bench.sandbox import library_variable

_NOT_CODE = re.compile(r"^\.\./|\.dist-info/|\.pyc$")
"""What an installer writes, which differs from one machine to the next: launchers, metadata and bytecode."""
_BINARY_ALONE = ("--no-deps", "--only-binary=:all:")
"""An agent's wheel holds all that it needs. A source package would run a script, and lack the binary."""


class Environment(PythonEnvironment):
    """A framework's cached environment. One without requirements runs in ours, and installs nothing."""

    def __init__(self, command: Command) -> None:
        super().__init__(command.python_requirements, "frameworks")
        self._npm = NpmPackages(command.npm_packages, "frameworks")
        self._command = command

    @property
    def node_modules(self) -> Path | None:
        return self._npm.modules if self._command.npm_packages else None

    @property
    def folders(self) -> list[Path]:
        """Where its packages are."""
        return list(filter(None, [self.folder if self.requirements else None, self.node_modules]))

    @property
    def is_installed(self) -> bool:
        return super().is_installed and self._npm.is_installed

    def packages(self) -> dict[str, str]:
        return super().packages() | self._npm.versions()

    def install(self) -> None:
        try:
            self._npm.install()
            super().install()
        except InstallError as error:
            advice = "For a machine without a network, see `autoresearch-bench frameworks install`."
            raise BenchError(f"{error}\n{advice}") from error

    def install_arguments(self) -> list[str | Path]:
        return [*(_BINARY_ALONE if self._command.is_native_agent else ()), *self.requirements]

    def code_hash(self) -> str | None:
        """Hashes the installed files of the requirements, and our adapter. None without requirements.

        Their own dependencies are left out, since an installation may resolve those anew on any day.
        """
        if not self.folders:
            return None
        hashes = {name: source_hash(data) for name, data in adapter_files(self._command).items()}
        for name in self._npm.versions():
            files = filter(Path.is_file, (self._npm.modules / name).rglob("*"))
            hashes |= {str(file.relative_to(self._npm.modules)): sha256_of(file) for file in files}
        for requirement in map(Requirement, self.requirements):
            site_packages = [str(path) for path in self.folder.glob("lib/python*/site-packages")]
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
    if command.is_native_agent:
        paths.append(PACKAGE / "adapters" / "conversation.py")
    return {path.name: path.read_bytes() for path in paths}
