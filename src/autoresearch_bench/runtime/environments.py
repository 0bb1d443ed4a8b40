"""Cached Python environments, one for each set of requirements, built with uv on first use."""

import json
import logging
import shutil
import sys
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from uv import find_uv_bin

from autoresearch_bench.core import BenchError, digest
from autoresearch_bench.runtime.cache import cache_folder, cache_lock
from autoresearch_bench.runtime.files import replace_file
from autoresearch_bench.runtime.package_index import index_settings
from autoresearch_bench.runtime.processes import run_process
from autoresearch_bench.runtime.secrets import redact_urls

logger = logging.getLogger(__name__)

_PACKAGES = "packages.json"
"""Written last, so an environment without it is one whose installation was interrupted."""
_ERROR_LINES = 12

UV = (find_uv_bin(), "--color=never")
INTERPRETER = sys.base_prefix, sys.version_info[:2]
"""An environment is bound to the interpreter that made it."""


class InstallError(BenchError):
    """An environment could not be built. The message has uv's own words."""


def run_step(command: Sequence[str | Path], env: Mapping[str, str], cwd: str | Path, failure: str) -> str:
    """Runs one command of an installation, and returns its output. Raises InstallError if it fails."""
    result = run_process(command, env=env, cwd=cwd)
    if result.returncode:
        last_lines = "\n".join(result.stderr.splitlines()[-_ERROR_LINES:])
        raise InstallError(redact_urls(f"{failure}:\n{last_lines}"))
    return result.stdout


class PythonEnvironment:
    """A virtual environment in the cache's subfolder `group`. Without requirements, it is never built."""

    def __init__(self, requirements: Sequence[str], group: str) -> None:
        self.requirements = requirements
        self._group = group

    @property
    def name(self) -> str:
        return Requirement(self.requirements[0]).name

    @property
    def folder(self) -> Path:
        return cache_folder() / self._group / f"{self.name}-{digest(sorted(self.requirements), *INTERPRETER)}"

    @property
    def python(self) -> Path:
        return self.folder / "bin" / "python"

    @property
    def is_installed(self) -> bool:
        return not self.requirements or (self.folder / _PACKAGES).exists()

    def packages(self) -> dict[str, str]:
        """Returns the version of each installed package, by name."""
        return json.loads((self.folder / _PACKAGES).read_bytes()) if self.requirements else {}

    def install(self) -> None:
        """Builds the environment unless it is installed. Any number of processes may call this at once."""
        if self.is_installed:
            return
        try:
            with cache_lock(self.folder, f"installing {self}"):
                if not self.is_installed:
                    self._build()
        except OSError as error:
            raise InstallError(f"Cannot install {self} into {self.folder}: {error}.") from error

    def compile_bytecode(self) -> None:
        """Compiles the installed modules, which a confined program cannot do. Faulty ones are skipped."""
        run_process([self.python, "-I", "-m", "compileall", "-qq", "-j0", self.folder / "lib"])

    def run_step(self, command: Sequence[str | Path], env: Mapping[str, str], cwd: str | Path) -> None:
        run_step(command, env, cwd, f"Cannot install {self}")

    def install_arguments(self) -> list[str | Path]:
        """Returns what `uv pip install` is to install, once the empty environment is made."""
        return [*self.requirements]

    def __str__(self) -> str:
        return redact_urls(" ".join(self.requirements))

    def _build(self) -> None:
        logger.info("Installing %s into %s. This happens once.", self, self.folder)
        shutil.rmtree(self.folder, ignore_errors=True)
        options, variables = index_settings()
        # The user's own link mode may be symlinks into uv's cache, which a confined program cannot read.
        options.append("--link-mode=hardlink")
        # Not in the working folder, where a project's settings for uv would change what is installed.
        cwd = self.folder.parent
        self.run_step([*UV, "venv", "--no-project", "--python", sys.executable, self.folder], variables, cwd)
        install: list[str | Path] = [*UV, "pip", "install", "--python", self.python, *options]
        self.run_step([*install, *self.install_arguments()], variables, cwd)
        self.compile_bytecode()
        site_packages = [str(path) for path in self.folder.glob("lib/python*/site-packages")]
        versions = {package.name: package.version for package in metadata.distributions(path=site_packages)}
        replace_file(self.folder / _PACKAGES, [json.dumps(versions, indent=1, sort_keys=True)])
